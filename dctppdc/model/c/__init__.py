"""A model as one C99 header: writing it, and running it compiled."""
