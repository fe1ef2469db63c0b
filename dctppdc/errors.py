"""The two ways in which a command fails without a traceback."""


class InputError(ValueError):
    """Bad input. The message names the file, the key, the value and the remedy. Exit status 2."""


class SweepError(RuntimeError):
    """A failure that the input did not cause, or a sweep with no complete trial. Exit status 1."""
