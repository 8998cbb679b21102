"""Figures. `choice` picks them and prepares their data; the rest draw plain arrays and import no torch."""
