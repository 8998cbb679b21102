"""The coefficients of a fitted model in the user's units, with standard errors and tests where they apply."""
