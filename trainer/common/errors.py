"""Failures that a user can act on. Their messages are shown as they are, without a traceback."""


class WganError(Exception):
    """Signals that the work could not be done."""


class InputError(WganError):
    """Signals that a setting, a file or the data is wrong."""


class Interrupted(WganError):
    """Signals that the work was told to stop. Training saves its state first."""
