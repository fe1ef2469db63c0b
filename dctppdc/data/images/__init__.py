"""From image files and arrays to rows of pixels."""
