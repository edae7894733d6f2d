"""Failures that a user can act on. Their messages are shown as they are, without a traceback."""


class WganError(Exception):
    """The work could not be done."""


class InputError(WganError):
    """A setting, a file or the data is wrong."""


class Interrupted(WganError):
    """Training was told to stop, and saved its state."""
