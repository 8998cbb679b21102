"""Figures. Read choice.py first: it says which figures a run or a row gets.

Each figure is a plain function that returns a matplotlib `Figure`. canvas.py has what they share,
and writes them.
"""
