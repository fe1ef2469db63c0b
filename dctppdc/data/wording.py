"""Text as messages show it."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from dctppdc.errors import InputError


def tidy(text: object) -> str:
    """Spells accents and spaces one way, and escapes what is not Unicode, as in a file's name."""
    valid = str(text).encode(errors="backslashreplace").decode()
    return " ".join(unicodedata.normalize("NFC", valid).split())


def listed(items: Iterable[object], most: int = 6) -> str:
    shown = [repr(item) if len(repr(item)) <= 60 else f"{item!r:.57}..." for item in items]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


@contextmanager
def read_errors(origin: object, remedy: str = "repair or replace it") -> Iterator[None]:
    """Readers raise all manner of exceptions on a damaged file; each becomes one message."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except Exception as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0][:300].rstrip(".")
        raise InputError(f"{origin} cannot be read ({cause}); {remedy}.") from error
