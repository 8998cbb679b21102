"""What the commands share. Read command.py first: messages and exit statuses. flags.py has their flags.

This is the only code that changes the process's settings: signals, warning filters and the garbage collector.
"""
