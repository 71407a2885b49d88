"""A row in the table of formats. Each names a module, imported only when it is needed, with some of these:

read(node, options) -> Dataset      for a file that starts as `starts` says
unpack(node, options) -> Unpacked   instead of `read`, for an archive: its top folder, and notes
holds_pixels(node, options)         false for a file that is no dataset in itself, such as one of labels
labels_file(node, options)          the file beside it that holds its labels
write(export, path)                 for an output whose name matches `written_as`
companions(path)                    what `write` may put beside the output
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType


@dataclass(frozen=True)
class Format:
    name: str
    module_name: str
    starts: Callable[[bytes], object]  # true for the first bytes of such a file, once decompressed
    written_as: str | None = None
    one_shape: bool = False  # all the images that are written to it must have one size

    @property
    def module(self) -> ModuleType:
        return import_module(f"tellapart.formats.{self.module_name}")


def matches(pattern: bytes) -> Callable[[bytes], object]:
    return re.compile(pattern, re.DOTALL).match


ZIP_START = rb"PK\x03\x04.{26}"  # the first member's name follows
