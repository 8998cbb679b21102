"""What surrounds the loop in sgd.py. Read epochs.py first."""
