"""The table of formats. Each has a module, imported only when it is needed, with some of these:

read(node, options) -> Dataset      for a file that starts as `starts` says
unpack(node, options) -> Unpacked   instead of `read`, for an archive: its top folder, and notes
holds_pixels(node, options)         false for a file that is no dataset in itself, such as one of labels
labels_file(node, options)          the file beside it that holds its labels
write(export, path)                 for an output whose name matches `written_as`
companions(path)                    what `write` may put beside the output
"""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from tellapart.formats.nodes import Node
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage import is_record_header, pieces
from tellapart.imaging.signatures import image_kind, is_web_page

_HEAD_BYTES = 4096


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


def _matches(pattern: bytes) -> Callable[[bytes], object]:
    return re.compile(pattern, re.DOTALL).match


def _is_text(head: bytes) -> bool:
    # UTF-16 holds control bytes, so it is known by its mark, or by a zero in every other place.
    wide = re.match(rb"\xff\xfe|\xfe\xff|([^\0]\0){3}|(\0[^\0]){3}", head)
    return bool(head) and not is_web_page(head) and bool(wide or not re.search(rb"[\0-\x08]", head))


_ZIP = rb"PK\x03\x04.{26}"  # the first member's name follows
_EXCEL = rb"\[Content_Types\]|_rels/|docProps/|xl/(work|_rels|theme|style|shared|draw|media)"
_WORKBOOK = _ZIP + rb"(%s|mimetypeapplication/vnd.oasis)|\xd0\xcf\x11\xe0" % _EXCEL

# The first that matches is taken.
IMAGE = Format("image", "single_image", image_kind)
TFRECORD = Format("TFRecord", "tfrecord", is_record_header, r"\.tfrecords?(\.gz)?$|\.tfrec$", True)
IDX = Format(
    "IDX", "idx", _matches(rb"\0\0[\x08\x09\x0b-\x0e][\1-\4]"), r"(\.idx\d?|[-.]ubyte)(\.gz)?$", True
)
NPZ = Format("npz", "npz", _matches(_ZIP + rb"[\w .-]+\.npy|\x93NUMPY"), r"\.npz$", True)
PARQUET = Format("Parquet", "parquet", _matches(rb"PAR1[\0-\x1f]"), r"\.parquet$")
WORKBOOK = Format("workbook", "workbook", _matches(_WORKBOOK))
ZIP = Format("zip", "zip_archive", _matches(rb"PK(\x03\x04|\x05\x06|\x07\x08)"), r"\.zip$")
TAR = Format("tar", "tar_archive", _matches(rb".{257}ustar"), r"\.(tar|tar\.gz|tgz)$")
TEXT = Format("text", "text_file", _is_text)
# These two are read through TEXT, which tells them apart by their cells.
PIXEL_TABLE = Format("pixel table", "pixel_writing", lambda head: False, r"\.csv(\.gz)?$", True)
LABEL_LIST = Format("label list", "label_list", lambda head: False, r"\.txt$")
FOLDER = Format("class folders", "class_folders", lambda head: False, r"^[^.]*$|\.\d+$")

FORMATS = (TFRECORD, IMAGE, IDX, NPZ, PARQUET, WORKBOOK, ZIP, TAR, TEXT, PIXEL_TABLE, LABEL_LIST, FOLDER)


def head_of(node: Node, size: int = _HEAD_BYTES) -> bytes:
    head = b""
    with closing(pieces(node, size)) as stream:
        while len(head) < size and (piece := next(stream, b"")):
            head += piece
    return head


def recognise(head: bytes) -> Format | None:
    return next((format for format in FORMATS if format.starts(head)), None)


def labels_file_of(node: Node, options: ReadOptions) -> Node | None:
    format = recognise(head_of(node))
    find = getattr(format and format.module, "labels_file", None)
    return find(node, options) if find else None
