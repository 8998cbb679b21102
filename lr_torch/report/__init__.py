"""Results as people see them. Read terminal.py for messages, spreadsheet.py for CSV files, or figures/."""
