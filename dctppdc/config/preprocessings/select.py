"""A choice among the original inputs."""

from dctppdc.config.declarations import Preprocessing

ENTRIES: dict[str, Preprocessing] = {}
