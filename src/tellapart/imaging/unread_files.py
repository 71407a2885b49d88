"""Sound files that tellapart does not read. Each is called by its name, with a way out."""

import io
import re

from PIL import TiffImagePlugin as tiff

from tellapart.imaging.signatures import image_kind

_UNPACK = "Unpack it, with 7-Zip for example, and give the folder"
_EXPORT = "Export it as PNG or JPEG"
_SLICES = "Save the slices that you want as PNG, in a folder for each class"
_AS_NPZ = "If you trust it, load it in Python and save it with numpy.savez(file, images=..., labels=...)"
_FRAMES = "Save its frames first, as in: ffmpeg -i VIDEO -vf fps=1 frames/%05d.jpg"
_IN_ZIP = rb"PK\x03\x04.{26}"  # the first member's name follows

# What the file is, how it starts, and the way out. The first that matches is taken.
_KINDS = (
    ("a PDF", rb"%PDF-", "Save its pages as PNG or JPEG"),
    ("a 7z archive", rb"7z\xbc\xaf\x27\x1c", _UNPACK),
    ("a RAR archive", rb"Rar!\x1a\x07", _UNPACK),
    ("a Zstandard file", rb"\x28\xb5\x2f\xfd", _UNPACK),
    ("an LZ4 file", rb"\x04\x22\x4d\x18", "Unpack it with lz4 -d, and give the result"),
    ("a .Z file", rb"\x1f\x9d[\x89-\x90]", _UNPACK),
    (
        "a pickle of CIFAR's Python version",
        rb"\x80[\x02-\x05].{0,32}(batch_label|filenames|label_names|num_cases_per_batch|U\x04data)",
        f"Unpickling can run any code, so download CIFAR's binary version. {_AS_NPZ}",
    ),
    ("a PyTorch file", _IN_ZIP + rb"[^/]+/data\.pkl|\x80\x02\x8a\x0al\xfc\x9cF", _AS_NPZ),
    (
        "a Python pickle",
        rb"\x80[\x02-\x05][\x95}\](c]|\([dl]p[01]\n",
        f"Unpickling can run any code. {_AS_NPZ}",
    ),
    ("an R data file", rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]", "Write it from R as a CSV or Parquet file"),
    ("an Arrow file", rb"ARROW1|\xff{4}..\0\0\x10\0\0\0", "Save it as Parquet, with to_parquet()"),
    ("an SQLite database", rb"SQLite format 3\0", "Export its images as files, and its labels as a CSV"),
    ("an LMDB database", rb".{16}\xde\xc0\xef\xbe", "Export its images as files, in a folder for each class"),
    ("an MXNet record file", rb"\x0a\x23\xd7\xce", "Export its images as files, in a folder for each class"),
    ("a NetCDF 3 file", rb"CDF[\x01\x02\x05]", "Save its arrays as npz or HDF5"),
    ("a NIfTI volume", rb".{344}n[+i]1\0|.{4}n[+i]2\0\r\n", _SLICES),
    ("an NRRD volume", rb"NRRD000", _SLICES),
    ("a MetaImage volume", rb"ObjectType = Image", _SLICES),
    ("a microscope's CZI file", rb"ZISRAWFILE", _EXPORT),
    ("a FITS image", rb"SIMPLE  = ", _EXPORT),
    ("a camera's raw file", rb"FUJIFILMCCD-RAW|II(RO|RS|U\0)..\0\0|.{4}ftypcrx ", _EXPORT),
    ("a JPEG XL image", rb"\xff\x0a|\0\0\0\x0cJXL ", _EXPORT),
    ("an OpenEXR image", rb"\x76\x2f\x31\x01", _EXPORT),
    ("a Radiance HDR image", rb"#\?(RADIANCE|RGBE)\n", _EXPORT),
    ("a Photoshop file", rb"8BPS\0", _EXPORT),
    ("a GIMP file", rb"gimp xcf ", _EXPORT),
    ("a PostScript drawing", rb"%!PS|\xc5\xd0\xd3\xc6", _EXPORT),
    ("an SVG drawing", rb"(\xef\xbb\xbf)?\s*(<(\?xml|!--|!DOCTYPE svg)[^>]*>\s*)*<svg", _EXPORT),
    ("a sound file", rb"RIFF....WAVE|fLaC\0|ID3[\x02-\x04]\0|.{4}ftypM4A", "Save its spectrogram as PNG"),
    ("a video", rb".{4}(ftyp|moov|mdat)|RIFF....AVI |\x1a\x45\xdf\xa3|FLV\x01|\0\0\x01\xba|0&\xb2u", _FRAMES),
)

_TIFF_HEADER_BYTES = 8
_BIG_TIFF_HEADER_BYTES = 16
_TIFF_COLOURS = {2: 3, 5: 4, 6: 3, 8: 3}  # by colour model: RGB, CMYK, YCbCr and Lab. Grey has one
_TIFF_NUMBERS = {1: "integers", 2: "signed integers", 3: "floats"}
_TIFF_WAY_OUT = "Save one band, or three as RGB, in 8 or 16 bits, with GDAL or ImageJ for example"


def unread_kind(head: bytes) -> str | None:
    """What a file with these first bytes is, and what to do about it, if it is of a kind that is not read."""
    if image_kind(head):
        return None
    for name, start, way_out in _KINDS:
        if re.match(start, head, re.DOTALL):
            return f"{name}, which tellapart does not read. {way_out}"
    return None


def unread_tiff(data: bytes, failed: bool = False) -> str | None:
    """As `unread_kind`, for a TIFF with more bands than colours and alpha, of which Pillow may drop the rest.

    If Pillow has `failed` to open the file, any TIFF whose tags are whole is described.
    """
    tags = _tiff_tags(data)
    bands = tags.get(tiff.SAMPLESPERPIXEL, 1)
    colours = _TIFF_COLOURS.get(tags.get(tiff.PHOTOMETRIC_INTERPRETATION, 0), 1)
    if tiff.BITSPERSAMPLE not in tags or not (failed or bands > colours + 1):
        return None
    numbers = _TIFF_NUMBERS.get(tags.get(tiff.SAMPLEFORMAT, (1,))[0], "numbers")
    layout = f"{bands} band{'s' if bands > 1 else ''} of {tags[tiff.BITSPERSAMPLE][0]}-bit {numbers}"
    return f"a TIFF with {layout}, which tellapart does not read. {_TIFF_WAY_OUT}"


def _tiff_tags(data: bytes) -> tiff.ImageFileDirectory_v2:
    """The tags of a TIFF's first image, which Pillow can read even where it cannot open the image."""
    is_big_tiff = b"+" in data[2:4]
    header_bytes = _BIG_TIFF_HEADER_BYTES if is_big_tiff else _TIFF_HEADER_BYTES
    tags = tiff.ImageFileDirectory_v2(data[:header_bytes])
    file = io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags
