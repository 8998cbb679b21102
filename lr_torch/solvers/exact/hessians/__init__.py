"""Estimates of the Hessian that are cheap to solve with. Read estimate.py first, then choose.py."""
