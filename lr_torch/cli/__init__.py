"""What the commands share. Read command.py first: it has the exit statuses.

flags.py has their flags, and outputs.py keeps them from replacing other files. This is the only code that
changes the process's settings: signals, warning filters and the garbage collector.
"""
