"""The optimum under a penalty, and the proof of it. Read solve.py first, then descent.py and gap.py."""
