"""DICOM files, through pydicom: the first frame, as a viewer would show it.

Grey values go through the standard's three steps: to the modality's units, through the file's window, and
inverted if low means white. Deep ones come out as 16 bits, for `levels` to scale like those of a PNG.
"""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tellapart.core.errors import DataError, MissingExtraError
from tellapart.core.limits import MAX_PIXELS

_CT_RANGE = (-1024, 3071)  # Hounsfield units, from air to dense bone
_PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


class DicomImage:
    """A parsed file, whose pixels are not yet decoded. Raises DataError if it holds no readable image."""

    def __init__(self, data: bytes) -> None:
        try:
            import pydicom
        except ImportError as error:
            raise DataError(str(MissingExtraError("Reading DICOM", "dicom"))) from error

        file = pydicom.dcmread(io.BytesIO(data), force=True)  # `force` allows a file without the preamble
        if "TransferSyntaxUID" not in file.file_meta:
            is_implicit, _ = file.original_encoding
            uid = pydicom.uid
            file.file_meta.TransferSyntaxUID = (
                uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
            )
        if "Rows" not in file or not any(tag in file for tag in _PIXEL_TAGS):
            raise DataError("a DICOM file without pixels, such as a report, an index or a file cut short")
        if "PixelData" not in file:
            raise DataError("a DICOM map of floats, which tellapart does not read. Export it as PNG")
        if file.Rows * file.Columns > MAX_PIXELS:
            raise DataError(
                f"{file.Columns} x {file.Rows} is over the limit of {MAX_PIXELS // 10**6} megapixels"
            )

        self._file = file
        self.height: int = file.Rows
        self.width: int = file.Columns
        self.is_grey: bool = file.PhotometricInterpretation.startswith("MONOCHROME")
        self.is_deep: bool = self.is_grey and file.BitsAllocated > 8

    def decode(self) -> Image.Image:
        """An RGB, L or 16-bit grey image."""
        from pydicom.pixels.processing import apply_color_lut

        file, stored = self._file, _first_frame(self._file)
        if self.is_grey:
            brightness = _brightness(stored, file)
        elif file.PhotometricInterpretation == "PALETTE COLOR":
            colours = apply_color_lut(stored, file)[..., :3]
            brightness = colours / (255 if colours.max() <= 255 else 65535)
        else:
            brightness = stored / (2**file.BitsStored - 1)
        kind = np.uint16 if self.is_deep else np.uint8
        return Image.fromarray(np.rint(brightness * np.iinfo(kind).max).astype(kind))


def _first_frame(file: Any) -> NDArray[Any]:
    from pydicom.pixels.utils import pixel_array

    try:
        return pixel_array(file, index=0)
    except (NotImplementedError, RuntimeError) as error:  # no decoder, or none that takes this file
        raise DataError(
            f"no installed decoder can read this DICOM file's {file.file_meta.TransferSyntaxUID.name}. "
            "For more decoders, run: pip install python-gdcm"
        ) from error


def _brightness(stored: NDArray[Any], file: Any) -> NDArray[Any]:
    """Each pixel from 0, for black, to 1. The scale comes from the file's tags, never from its pixels."""
    from pydicom.pixels.processing import apply_modality_lut, apply_windowing

    values = apply_modality_lut(stored, file)
    if file.get("VOILUTSequence"):
        values, black, white = _looked_up(values, file.VOILUTSequence[0])
    elif _has_window(file):
        values = apply_windowing(values, file)
        black, white = apply_windowing(np.array([-np.inf, np.inf]), file)
    elif file.get("Modality") == "CT":
        black, white = _CT_RANGE
    else:
        lowest = -(2 ** (file.BitsStored - 1)) if file.PixelRepresentation else 0
        black, white = sorted(apply_modality_lut(np.array([lowest, lowest + 2**file.BitsStored - 1]), file))

    brightness = np.clip((values - np.float64(black)) / (float(white) - float(black)), 0, 1)
    return 1 - brightness if file.PhotometricInterpretation == "MONOCHROME1" else brightness


def _has_window(file: Any) -> bool:
    """Some scanners leave these tags empty, or write a width of 0."""
    centre, width = file.get("WindowCenter"), file.get("WindowWidth")
    return centre is not None and width is not None and bool(np.ravel(width)[0] > 0)


def _looked_up(values: NDArray[Any], table: Any) -> tuple[NDArray[Any], float, float]:
    """The values through a VOI table, and its black and white. pydicom's own wraps around in a long table."""
    _, first_value, bits = table.LUTDescriptor
    data = table.LUTData
    entries = np.frombuffer(data, "<u2") if isinstance(data, bytes) else np.array(data)
    return np.interp(values, first_value + np.arange(len(entries)), entries), 0, 2**bits - 1
