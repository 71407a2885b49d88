"""The table of formats, and recognising a file by its first bytes.

Each row names a module, imported only when it is needed, with some of these functions:

read(node, options) -> Dataset      for a file that starts as `starts` says
arrays(node, options)               instead of `read`, for `records/named_arrays.py` to find the images in
unpack(node, options)               instead of `read`, for an archive: its top folder, and notes
list_table(node, options) -> Table  for a file that may name the images around it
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
from typing import Any

from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import is_record_header, pieces
from tellapart.imaging.signatures import image_kind, is_web_page
from tellapart.imaging.unread_files import unread_kind

_HEAD_BYTES = 4096


@dataclass(frozen=True)
class Format:
    name: str
    module: str | None
    starts: Callable[[bytes], object] | None  # true for the first bytes of such a file, once decompressed
    written_as: str | None = None
    one_shape: bool = False  # all the images that are written to it must have one size
    multi_label: bool = False  # it can be written with several labels for an image

    def function(self, name: str) -> Any:
        """The format's function of this name, or None if it has none."""
        if self.module is None:
            return None
        module = import_module(f"tellapart.formats.{self.module}")
        if hasattr(module, "arrays") and not hasattr(module, name):
            module = import_module("tellapart.formats.records.named_arrays")
        return getattr(module, name, None)


def _matches(pattern: bytes) -> Callable[[bytes], object]:
    return re.compile(pattern, re.DOTALL).match


def _is_text(head: bytes) -> bool:
    # UTF-16 holds control bytes, so it is known by its mark, or by a zero in every other place.
    wide = re.match(rb"\xff\xfe|\xfe\xff|([^\0]\0){3}|(\0[^\0]){3}", head)
    return bool(head) and not is_web_page(head) and bool(wide or not re.search(rb"[\0-\x08]", head))


def _may_be_cifar(head: bytes) -> bool:
    """CIFAR has no signature. Each record is a label below 10, or two below 20 and 100, and then pixels."""
    is_text = not re.search(rb"[\0-\x08\x0e-\x19]", head) or re.match(rb"([^\0]\0){8}|(\0[^\0]){8}", head)
    records = rb"[\0-\x09].{3072}([\0-\x09]|\Z)|[\0-\x13][\0-\x63].{3072}([\0-\x13][\0-\x63]|\Z)"
    return not is_text and re.match(records, head, re.DOTALL) is not None


_ZIP = rb"PK\x03\x04.{26}"  # the first member's name follows
_EXCEL = rb"\[Content_Types\]|_rels/|docProps/|xl/(work|_rels|theme|style|shared|draw|media)"
_WORKBOOK = _ZIP + rb"(%s|mimetypeapplication/vnd.oasis)|\xd0\xcf\x11\xe0" % _EXCEL
_IDX = rb"\0\0[\x08\x09\x0b-\x0e][\1-\4]"
is_cvat = _matches(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<annotations[\s>]")

# The first that matches is taken. A TFRecord starts with a length, which can look like an image's signature.
FORMATS = (
    TFRECORD := Format("TFRecord", "records.tfrecord", is_record_header, r"\.tfrec(ords?(\.gz)?)?$", True),
    IMAGE := Format("image", None, image_kind),
    IDX := Format("IDX", "records.idx", _matches(_IDX), r"(\.idx\d?|[-.]ubyte)(\.gz)?$", True),
    Format("npz", "records.npz", _matches(_ZIP + rb"[\w .-]+\.npy|\x93NUMPY"), r"\.npz$", True, True),
    MATLAB := Format("MATLAB", "records.matlab", _matches(rb"MATLAB \d\.\d MAT-file")),
    Format("HDF5", "records.hdf5", _matches(rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n\x1a\n")),
    UNREAD := Format("unread", None, unread_kind),  # a sound file of another kind, such as a video
    Format("CIFAR", "records.cifar", _may_be_cifar),
    PARQUET := Format(
        "Parquet", "tables.parquet", _matches(rb"PAR1[\0-\x1f]"), r"\.parquet$", multi_label=True
    ),
    Format("workbook", "tables.workbook", _matches(_WORKBOOK)),
    Format("zip", "storage.zip_archive", _matches(rb"PK(\x03\x04|\x05\x06|\x07\x08)"), r"\.zip$"),
    Format("tar", "storage.tar_archive", _matches(rb".{257}ustar"), r"\.(tar|tar\.gz|tgz)$"),
    Format("CVAT", "tables.text_file", is_cvat),
    TEXT := Format("text", "tables.text_file", _is_text),
    # These rows are for writing. The first two are read as TEXT, which tells them apart by their cells.
    PIXEL_TABLE := Format("pixel table", "writing.pixel_csv", None, r"\.csv(\.gz)?$", True),
    LABEL_LIST := Format("label list", "writing.label_list", None, r"\.txt$"),
    FOLDER := Format("class folders", "writing.folder_files", None, r"^[^.]*$|\.\d+$"),
)


def head_of(node: Node, size: int = _HEAD_BYTES) -> bytes:
    head = b""
    with closing(pieces(node, size)) as stream:
        while len(head) < size and (piece := next(stream, b"")):
            head += piece
    return head


def recognise(head: bytes) -> Format | None:
    return next((format for format in FORMATS if format.starts and format.starts(head)), None)


def format_of(node: Node) -> Format:
    return recognise(head_of(node)) or UNREAD


def labels_file_of(node: Node, options: ReadOptions) -> Node | None:
    find = format_of(node).function("labels_file")
    return find(node, options) if find else None
