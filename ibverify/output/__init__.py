"""What every result is made of: tables, figures, JSON, and the safe writing of a folder of results.

This folder may import matplotlib. It imports no other folder of ibverify.
"""
