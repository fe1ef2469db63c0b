"""Measurements of speed and memory. Each module's `measure` returns the rows of one table."""
