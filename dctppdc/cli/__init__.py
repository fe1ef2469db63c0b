"""Parsing the command line, and printing."""

from dctppdc.cli.commands import main

__all__ = ["main"]
