"""The settings of a run, from a YAML file and flags. Imports no torch."""
