"""Rows of channels x time, from files, arrays, tables and long recordings."""
