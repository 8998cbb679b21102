"""A fit's coefficients in the user's units, with standard errors and tests. Read inference.py first.

uncertainty.py has the covariance, which is saved with the model, and text.py the words and the layout.
"""
