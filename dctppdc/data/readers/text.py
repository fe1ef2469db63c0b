"""Text files in any usual encoding, plain or gzipped."""

import gzip
from pathlib import Path
from typing import IO

from dctppdc.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 1 << 20


def open_text(path: Path) -> IO[str]:
    """Its lines keep their endings."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as binary:
        encoding = _encoding(binary.read(_HEAD_BYTES), path)
    return opener(path, "rt", encoding=encoding, newline="")


def _encoding(head: bytes, path: Path) -> str:
    if head.isascii() and b"\0" not in head:
        return "utf_8_sig"
    import charset_normalizer

    if len(head) == _HEAD_BYTES and b"\0" not in head:  # end at a whole character
        head = head[: head.rfind(b"\n") + 1] or head
    found = charset_normalizer.from_bytes(head, threshold=10, cp_isolation=_ENCODINGS)
    best = min(found, key=lambda each: each.encoding == "cp1252", default=None)  # it fits anything
    if best is None or "\0\0" in str(best):
        raise InputError(
            f"{path} is neither text nor data in a known format; save a table as CSV UTF-8. "
            "Archives must be unpacked, and pickles are never read."
        )
    return "utf_8_sig" if best.encoding == "utf_8" else best.encoding
