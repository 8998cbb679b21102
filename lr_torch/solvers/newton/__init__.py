"""The one second-order loop, which every exact fit runs. Read minimise.py first."""
