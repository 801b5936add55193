"""Training and examining any torch module that classifies into two classes."""
