"""Masks, depth maps and thumbnails, which go with an image and are no examples themselves."""

import re
from collections.abc import Sequence
from functools import cache

from tellapart.formats.folders.folder_roles import HOLDER_FOLDERS
from tellapart.formats.folders.walking import Found
from tellapart.formats.parts import part_named

_KINDS = (
    r"mask|trimap|matte|seg(ment(ation)?|map)?|ground[ _-]?truth|gt|label(id|map)?|annot(ation)?|ann|depth"
    r"|superpixel|overlay|thumb(nail)?|preview"
)
_KIND = re.compile(rf"(?<![a-z])({_KINDS})s?(?![a-z])", re.IGNORECASE)
# What may differ between the names of an image and its companion: img_7.jpg and 7_mask_1.png.
_AFFIX = re.compile(
    rf"^({_KINDS}|img|image)[ _.-]+|[ _.-]+(img|image|rgb|({_KINDS})s?([ _-]?\d)?)$", re.IGNORECASE
)


def names_companions(text: str) -> bool:
    return _KIND.search(text) is not None


@cache
def is_companion_folder(name: str) -> bool:
    """True for `masks` and `train_masks`, but not for a class such as `with_mask`."""
    return names_companions(name) and _only_holds_files(_KIND.sub("", name))


def companions_among(images: Sequence[Found]) -> set[Found]:
    """The images that are named as companions, and whose original is there too."""
    marked = {image for image in images if _is_marked(image)}
    if not marked:
        return marked
    originals = {_key(image) for image in images if image not in marked}
    return {image for image in marked if _key(image) in originals}


def _is_marked(image: Found) -> bool:
    return names_companions(image.node.name) or any(map(is_companion_folder, image.folders))


@cache
def _only_holds_files(name: str) -> bool:
    name = name.strip(" _-.").lower()
    return name in ("", "rgb", "class", "object", *HOLDER_FOLDERS) or part_named(name) is not None


def _key(image: Found) -> tuple[str, ...]:
    """What an image shares with its companions: the folders that mean something, and its bare name."""
    folders = (name for name in image.folders if not (is_companion_folder(name) or _only_holds_files(name)))
    return (*folders, _AFFIX.sub("", image.stem))
