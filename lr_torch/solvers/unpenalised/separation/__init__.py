"""Whether a finite maximum-likelihood fit exists, and if not, which terms are responsible.

A pair is a row i and a class c that is not its own. Moving theta in a direction v changes the row's log-odds
of its own class against c by a margin, a_ic . v. The classes are separated if some v has a positive margin
on some pair and a negative one on none: along it the loss falls for ever (Albert and Anderson's condition).
"""
