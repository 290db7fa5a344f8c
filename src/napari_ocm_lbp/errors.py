"""The errors and notices that are meant for users."""


class InputError(ValueError):
    """A mistake that the user can correct. The message names the file and the cause."""


class Cancelled(Exception):  # noqa: N818
    """Raised by a progress listener to stop the work that reports to it."""


class Notice(UserWarning):
    """Something that the user should know about a result."""
