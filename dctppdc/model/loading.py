"""Opening a model folder, which a sweep or `export` may replace at any moment."""

from pathlib import Path

from dctppdc import files
from dctppdc.model.inference import Model


def load(folder: str | Path) -> Model:
    """Open an exported model. One made with a model of your own runs the code stored in it."""
    with files.locked(Path(folder)):
        return Model(Path(folder))
