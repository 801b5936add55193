"""The operators of statements, one class each, in one file for each family. `language.formula` has them all by name.

A statement is a sympy tree that stays exactly as it was written. sympy's own operators simplify while they build:
`Eq(x/x, 1)` is True before anyone has asked whether x can be zero. These nodes never simplify.

An operator's class holds its notation, the shapes that it takes and gives, where it is defined, and its derivative. A
`Derived` operator also holds its definition by other operators. `base.Operator` describes each of these.
"""
