"""Files to and from `Dataset`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tellapart.formats.options import ReadOptions

if TYPE_CHECKING:
    from tellapart.formats.groups import with_groups
    from tellapart.formats.memory import from_memory
    from tellapart.formats.reading import is_image_file, read

__all__ = ["ReadOptions", "from_memory", "is_image_file", "read", "with_groups"]

# Imported on use, so that `--help` needs no NumPy.
_HOMES = {"from_memory": "memory", "is_image_file": "reading", "read": "reading", "with_groups": "groups"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
