"""The exact fit without a penalty. Read solve.py first."""
