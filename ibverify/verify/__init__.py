"""Where theory meets numerics, and the verdict on one claim is given.

`engine/` judges a claim, `lemmas/` and `conjectures/` find the instances of those that are typed as text, and
`explanation/` puts a verdict into words. `cnn/` and `spheres/` hold each paper's measuring functions.
`numerical/` evaluates terms in floating point.
"""
