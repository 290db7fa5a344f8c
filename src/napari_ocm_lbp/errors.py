"""The errors and notices that are meant for users."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A mistake that the user can correct. The message names the file and the cause."""


class Cancelled(Exception):  # noqa: N818
    """Raised by a progress listener to stop the work that reports to it."""


class Notice(UserWarning):
    """Something that the user should know about a result."""


@contextmanager
def reading_from(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into one line that names the file."""
    try:
        yield
    except Cancelled:
        raise
    except InputError as error:
        raise InputError(f"{path}: {str(error).rstrip('.')}.") from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror or 'cannot be opened'}.") from error
    except MemoryError as error:
        raise InputError(f"{path}: there is not enough memory to read it.") from error
    except Exception as error:  # Decoders raise every type there is on a damaged file.
        cause = " ".join(_without_folder(str(error), path).split())[:200] or type(error).__name__
        raise InputError(f"{path}: damaged, cut off or not supported ({cause}).") from error


def _without_folder(text: str, path: Path) -> str:
    """Exports cannot shorten a path that is cut off, or whose backslashes ``repr`` has doubled."""
    whole = str(path.absolute())
    return text.replace(repr(whole)[1:-1], path.name).replace(whole, path.name)


def check_version(version: int, newest: int) -> None:
    """Refuse one of our own files that a later release wrote."""
    if version > newest:
        raise InputError(
            f"has format version {version}, and this release reads up to {newest}. "
            "Update napari-ocm-lbp."
        )
