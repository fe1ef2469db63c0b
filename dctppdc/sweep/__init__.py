"""Choosing trials, running them on Ray Tune, and keeping their record."""
