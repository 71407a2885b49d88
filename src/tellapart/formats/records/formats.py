"""The rows of the table of formats for arrays and records."""

import re

from tellapart.formats.format import ZIP_START, Format, matches
from tellapart.formats.storage.stores import is_record_header
from tellapart.imaging.unread_files import unread_kind

# CIFAR has no signature. Each record is a label below 10, or two below 20 and 100, and then its pixels.
_CIFAR_10 = matches(rb"[\0-\x09].{3072}([\0-\x09]|\Z)")
_CIFAR_100 = matches(rb"[\0-\x13][\0-\x63].{3072}([\0-\x13][\0-\x63]|\Z)")


def _may_be_cifar(head: bytes) -> bool:
    is_text = not re.search(rb"[\0-\x08\x0e-\x19]", head) or re.match(rb"([^\0]\0){8}|(\0[^\0]){8}", head)
    return bool(_CIFAR_10(head) or _CIFAR_100(head)) and not is_text


TFRECORD = Format("TFRecord", "records.tfrecord", is_record_header, r"\.tfrecords?(\.gz)?$|\.tfrec$", True)
IDX = Format(
    "IDX", "records.idx", matches(rb"\0\0[\x08\x09\x0b-\x0e][\1-\4]"), r"(\.idx\d?|[-.]ubyte)(\.gz)?$", True
)
NPZ = Format("npz", "records.npz", matches(ZIP_START + rb"[\w .-]+\.npy|\x93NUMPY"), r"\.npz$", True)
MATLAB = Format("MATLAB", "records.matlab", matches(rb"MATLAB \d\.\d MAT-file"))
HDF5 = Format("HDF5", "records.hdf5", matches(rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n\x1a\n"))
UNREAD = Format("unread", "records.unread", unread_kind)
CIFAR = Format("CIFAR", "records.cifar", _may_be_cifar)

# A TFRecord starts with a length, which can look like an image's signature. Its checksum is the surer sign.
BEFORE_IMAGES = (TFRECORD,)
AFTER_IMAGES = (IDX, NPZ, MATLAB, HDF5, UNREAD, CIFAR)
