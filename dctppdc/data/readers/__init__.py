"""From files and built-in names to chunks of raw rows."""
