"""The rows of the table of formats for arrays and records."""

from tellapart.formats.format import ZIP_START, Format, matches
from tellapart.formats.storage.stores import is_record_header

TFRECORD = Format("TFRecord", "records.tfrecord", is_record_header, r"\.tfrecords?(\.gz)?$|\.tfrec$", True)
IDX = Format(
    "IDX", "records.idx", matches(rb"\0\0[\x08\x09\x0b-\x0e][\1-\4]"), r"(\.idx\d?|[-.]ubyte)(\.gz)?$", True
)
NPZ = Format("npz", "records.npz", matches(ZIP_START + rb"[\w .-]+\.npy|\x93NUMPY"), r"\.npz$", True)

# A TFRecord starts with a length, which can look like an image's signature. Its checksum is the surer sign.
BEFORE_IMAGES = (TFRECORD,)
AFTER_IMAGES = (IDX, NPZ)
