"""A ``cached_property`` that lets threads work on different objects at once."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:
    # That of Python 3.11 has one lock for all instances.
    from boltons.cacheutils import cachedproperty as cached_property

__all__ = ["cached_property"]
