"""Ray Tune: the process that drives it, and what runs in its workers."""
