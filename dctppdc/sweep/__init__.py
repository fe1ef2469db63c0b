"""One launch of a sweep, from its plan to its published results."""
