"""The settings of a run. Read settings.py first; values.py reads YAML and gives each value its type.

Nothing here imports torch, so that a mistake is named at once.
"""
