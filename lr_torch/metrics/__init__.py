"""Scores of a model on labelled rows. Read scores.py first. ranking.py has AUC and its curves."""
