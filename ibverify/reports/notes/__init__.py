"""The `explain` command: a verdict as a page in LaTeX and Markdown, with one figure and a script that rechecks it.

The words come from `verify.explanation`. This folder chooses the figure, writes the script and lays out the page.
"""
