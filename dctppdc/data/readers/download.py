"""Checksummed downloads, by pooch."""

from dataclasses import dataclass
from pathlib import Path

from dctppdc.data.chunk import Reading
from dctppdc.errors import InputError

CONNECT_SECONDS, READ_SECONDS = 3, 15
_BLOCK_BYTES = 1 << 16


class UnavailableError(InputError):
    """The source is neither on disk nor downloadable, so a fallback may stand in."""


@dataclass(frozen=True)
class Download:
    mirrors: tuple[str, ...]
    sha256: dict[str, str]


@dataclass
class _Bar:
    """The progress bar that pooch expects."""

    what: str
    reading: Reading
    total: int = 0
    done: int = 0

    def update(self, count: int) -> None:
        self.done += count
        if self.total:
            self.reading.report(self.what, min(self.done, self.total), self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        self.reading.report(self.what, self.total, self.total)


def download(name: str, files: Download, folder: Path, reading: Reading) -> None:
    """Completes `folder`. A file gets its name only once its checksum is right."""
    import pooch  # these are slow to import, and seldom needed
    import requests

    cause, timeout = "no server answered", (CONNECT_SECONDS, READ_SECONDS)
    logger = pooch.get_logger()
    silenced, logger.disabled = logger.disabled, True
    try:
        for mirror in files.mirrors:
            try:
                for file, sha256 in files.sha256.items():
                    bar = _Bar(f"Downloading {file}", reading)
                    getter = pooch.HTTPDownloader(bar, _BLOCK_BYTES, timeout=timeout)
                    pooch.retrieve(mirror + file, sha256, file, folder, None, getter)
                return
            except ValueError:
                cause = f"{mirror}{file} has the wrong checksum"
            except (requests.ConnectionError, requests.Timeout):
                continue
            except OSError as error:
                cause = f"{file}: {error}"
    finally:
        logger.disabled = silenced
    raise UnavailableError(
        f"{name} is not on disk and could not be downloaded ({cause}); connect to the network, "
        f"or put its files in $DCTPPDC_DATA/{name}."
    )
