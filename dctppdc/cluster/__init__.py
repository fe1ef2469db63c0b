"""Setting up the machines of `ray up`, and running a sweep on them from elsewhere."""
