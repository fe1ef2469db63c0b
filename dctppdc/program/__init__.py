"""A model as plain operations, which are scored, stored, costed, run and exported. NumPy only."""

# Each operation is known by its name once its file is imported.
from dctppdc.program import layers, operations, transforms

__all__ = ["layers", "operations", "transforms"]
