"""Lists, counts and times in sentences."""

from collections.abc import Iterable

_SHOWN = 8


def listing(names: Iterable[str], separator: str = ", ") -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return separator.join(names[:_SHOWN]) + more


def counted(count: int, noun: str) -> str:
    """Such as "1 specimen" or "1,320 regions"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clock_text(seconds: float) -> str:
    """Such as "1:07.5"."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
