"""Carrying a large value through Ray Tune or Optuna, which copy and keep what they are given."""

from typing import Any


class Parcel:
    def __init__(self, content: Any) -> None:
        self.content = content

    def __deepcopy__(self, memo: dict) -> "Parcel":
        return self

    def __repr__(self) -> str:
        return "parcel"

    def take(self) -> Any:
        """The content, which the library then no longer holds on to."""
        content, self.content = self.content, None
        return content
