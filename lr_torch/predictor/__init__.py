"""A model with its preparation. Read predictor.py first.

training.py fits one to a `Dataset`. predictions.py and contributions.py make the tables of
`predict` and `explain`.
"""
