"""Parsing the command line, and printing."""
