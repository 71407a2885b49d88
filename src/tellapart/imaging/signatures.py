"""The kinds of image file, known by their first bytes."""

import re

SIGNATURE_BYTES = 132  # enough for `image_kind`

# Pillow's name for each kind: how it starts, and its suffixes with the usual one first.
_KINDS = {
    # First, since its preamble may be a TIFF header. An old file has no preamble, and starts with a tag.
    "DICOM": (rb".{128}DICM|\x02\0\0\0UL\x04\0|\x08\0[\x05\x08]\0(CS..|.\0\0\0)(ISO|ORI|DER)", "dcm dicom"),
    "PNG": (rb"\x89PNG\r\n\x1a\n", "png apng"),
    "JPEG": (rb"\xff\xd8\xff", "jpg jpeg jpe jfif mpo"),
    "PPM": (rb"P[1-6]\s+(#|\d+\s+\d)", "ppm pgm pbm pnm"),
    "BMP": (rb"BM.{12}[\x0c-\x7c]\0\0\0", "bmp"),
    "GIF": (rb"GIF8[79]a", "gif"),
    "WEBP": (rb"RIFF....WEBP", "webp"),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", "tif tiff"),
    "AVIF": (rb"....ftyp(....){0,6}avi[fs]", "avif"),
    "HEIF": (rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)", "heic heif hif"),
    "JPEG2000": (rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", "jp2 j2k"),
}
_STARTS = re.compile(
    b"|".join(b"(?P<%s>%s)" % (kind.encode(), start) for kind, (start, _) in _KINDS.items()), re.DOTALL
)

SUFFIXES = {kind: tuple(f".{end}" for end in ends.split()) for kind, (_, ends) in _KINDS.items()}
IMAGE_SUFFIXES = tuple(suffix for suffixes in SUFFIXES.values() for suffix in suffixes)


def image_kind(head: bytes) -> str | None:
    """Pillow's name for the kind of file that starts with these bytes, if it is an image."""
    match = _STARTS.match(head)
    return match.lastgroup if match else None


def is_web_page(head: bytes) -> bool:
    """Whether this is what a failed download leaves in place of the file."""
    start = rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|html|head|body|meta|title|script|h1|\?xml(?!.*<svg))"
    return re.match(start, head[:1024], re.IGNORECASE | re.DOTALL) is not None
