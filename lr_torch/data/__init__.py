"""Sources of data. Each turns files into the same small `Dataset`."""
