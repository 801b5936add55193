"""Studies of the adversarial spheres: phase transitions, their estimates, finite networks and eigenfunctions.

This folder may import what `studies` may, but nothing of another paper.
"""
