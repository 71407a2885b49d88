"""The table of formats, and recognising a file by its first bytes."""

import re
from contextlib import closing

from tellapart.formats.format import ZIP_START, Format, matches
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.formats import AFTER_IMAGES, BEFORE_IMAGES
from tellapart.formats.storage.formats import ARCHIVES
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import pieces
from tellapart.imaging.signatures import image_kind, is_web_page

_HEAD_BYTES = 4096


def _is_text(head: bytes) -> bool:
    # UTF-16 holds control bytes, so it is known by its mark, or by a zero in every other place.
    wide = re.match(rb"\xff\xfe|\xfe\xff|([^\0]\0){3}|(\0[^\0]){3}", head)
    return bool(head) and not is_web_page(head) and bool(wide or not re.search(rb"[\0-\x08]", head))


_EXCEL = rb"\[Content_Types\]|_rels/|docProps/|xl/(work|_rels|theme|style|shared|draw|media)"
_WORKBOOK = ZIP_START + rb"(%s|mimetypeapplication/vnd.oasis)|\xd0\xcf\x11\xe0" % _EXCEL

IMAGE = Format("image", "single_image", image_kind)
PARQUET = Format("Parquet", "tables.parquet", matches(rb"PAR1[\0-\x1f]"), r"\.parquet$")
WORKBOOK = Format("workbook", "tables.workbook", matches(_WORKBOOK))
CVAT = Format("CVAT", "tables.cvat", matches(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<annotations[\s>]"))
TEXT = Format("text", "tables.text_file", _is_text)
# These two are read through TEXT, which tells them apart by their cells.
PIXEL_TABLE = Format("pixel table", "writing.pixel_csv", lambda head: False, r"\.csv(\.gz)?$", True)
LABEL_LIST = Format("label list", "writing.label_list", lambda head: False, r"\.txt$")
FOLDER = Format("class folders", "folders.class_folders", lambda head: False, r"^[^.]*$|\.\d+$")

# The first that matches is taken.
FORMATS = (
    *BEFORE_IMAGES,
    IMAGE,
    *AFTER_IMAGES,
    PARQUET,
    WORKBOOK,
    *ARCHIVES,
    CVAT,
    TEXT,
    PIXEL_TABLE,
    LABEL_LIST,
    FOLDER,
)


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
