"""The record of a sweep, its front and its recommendation."""
