"""Masks, depth maps and thumbnails, which go with an image and are no examples themselves."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from tellapart.core.errors import DataError
from tellapart.formats.folders.folder_roles import HOLDER_FOLDERS, Way
from tellapart.formats.folders.patterns import literal
from tellapart.formats.folders.walking import Found
from tellapart.formats.parts import part_meant, part_named, part_within
from tellapart.imaging.decoding import decode_image, measure

_KINDS = (
    r"(mask|trimap|matte|seg(map|ment(ation(class|object)?)?)?|ground[ _-]?truth|gt|label(id|map)?"
    r"|ann(ot(ation)?)?|depth|superpixel|overlay|thumb(nail)?|preview)s?"
)
_KIND = re.compile(rf"(?<![a-z]){_KINDS}(?![a-z])")
# What may differ between the names of an image and its companion: img_7.jpg and 7_mask_1.png.
_AFFIX = re.compile(rf"^({_KINDS}|img|image)[ _.-]+|[ _.-]+(img|image|rgb|colou?r|{_KINDS}([ _-]?\d)?)$")
_KIND_START = re.compile(rf"([\W_]?){_KINDS}")
_WORD = re.compile(r"[\W_]?[a-zA-Z]+")
_TAIL = re.compile(r"(?<=\d)\D+$")  # what follows the last number
_UNIQUE_ID = re.compile(r"[1-9]\d{4}|[1-9][\da-f]{7}")  # a long number or a hash, as no counter gives
_FEWEST_TWINS, _SHARED_NAMES = 3, 0.9  # pairs of images, and their share of the smaller folder
_TWIN_SHARE, _KIND_SHARE = 0.4, 0.1  # of the files: all companions together, and those of one kind
_SMALL = (64, 64)
_MOST_KINDS = 4  # more folders than this, side by side, are classes
_MASK_SHADES, _PHOTO_SHADES = 8, 32  # different values in a mask at most, and in a photo at least


def names_companions(text: str) -> bool:
    return _KIND.search(text.lower()) is not None


def is_companion_folder(name: str, above: Way = ()) -> bool:
    """True for `masks`, `train_masks` and `cat/cat GT`, but not for a class such as `with_mask`."""
    return names_companions(name) and _says_nothing(_KIND.sub("", name.lower()), above)


def companions_among(images: Sequence[Found]) -> set[Found]:
    """The images that are named as companions, and whose original is there too."""
    ways = {image.folders for image in images}
    marked_ways = {
        way for way in ways if any(is_companion_folder(name, way[:at]) for at, name in enumerate(way))
    }
    words = set(re.findall("[a-z_]+", " ".join(image.node.name for image in images).lower()))
    if not marked_ways and not any(map(names_companions, words)):  # as is usual
        return set()
    marked = {image for image in images if image.folders in marked_ways or names_companions(image.node.name)}
    # Beside other classes, thumb/ is a class too, whatever the loose images are called.
    above_classes = {way[:-1] for way in ways - marked_ways if way}
    telling = {way: _telling_folders(way) for way in ways}
    parts = {way: part_within("/".join(way)) for way in ways}
    originals = defaultdict(list)  # the folders of each
    for image in images:
        if image not in marked:
            originals[telling[image.folders], _bare_name(image)].append(image.folders)

    def has_original(image: Found) -> bool:
        own = image.folders
        found = originals.get((telling[own], _bare_name(image)), ())
        return any(
            way == own or (parts[own] in (None, parts[way]) and way not in above_classes) for way in found
        )

    return set(filter(has_original, marked))


def suspected_companions(images: Sequence[Found], classes: Collection[str]) -> list[str]:
    """Globs for files that may go with the others: `*.png`, `*_outline.png`, or a folder's name."""
    for way in sorted({image.folders for image in images}):
        for above, folder in pairwise(way):
            if above in classes and folder not in classes and is_companion_folder(folder, way):
                return [literal(folder)]
    for folder in sorted(filter(is_companion_folder, classes)):
        if _is_no_class(folder, images, classes):
            return [literal(folder)]
    stems: dict[Way, dict[str, Found]] = defaultdict(dict)  # of each folder's images; a JPEG comes first
    for image in sorted(images, key=lambda image: not image.node.name.lower().endswith(("jpg", "jpeg"))):
        stems[image.folders].setdefault(image.stem, image)
    globs = Counter(filter(None, (_twin_glob(image, stems, classes) for image in images)))
    likely = [glob for glob, count in globs.items() if count >= max(_FEWEST_TWINS, _KIND_SHARE * len(images))]
    if sum(globs[glob] for glob in likely) >= _TWIN_SHARE * len(images):
        return sorted(likely)
    return _twin_folders(stems)


def _twin_glob(image: Found, stems: Mapping[Way, dict[str, Found]], classes: Collection[str]) -> str | None:
    """A glob for this image, if its name is that of another with something added or another suffix."""
    way, name, stem = image.folders, image.node.name, image.stem
    beside = stems[way]
    if beside[stem].node.name != name:
        return "*" + literal(name[len(stem) :])
    for word in _WORD.finditer(stem):
        before, after = stem[: word.start()], stem[word.end() :]
        kind = before and _KIND_START.match(word[0])  # 7_depthcrop goes with 7_crop, as 7_outline does with 7
        if before in beside or (kind and before + kind[1] + word[0][kind.end() :] + after in beside):
            return "*" + literal(name[word.start() :])
        if not before and after[1:] in beside and not _says_nothing(word[0].lower(), way):  # edge_7
            return literal(stem[: word.end() + 1]) + "*"
    if way and way[-1] not in classes and stem in stems.get(way[:-1], ()) and part_meant(way[-1]) is None:
        return literal(way[-1])
    return None


def _twin_folders(stems: Mapping[Way, dict[str, Found]]) -> list[str]:
    """The folders whose images seem made from those of the same names in a folder beside them."""
    siblings: dict[tuple[Way, Way], dict[str, Way]] = defaultdict(dict)  # ways that differ in one step
    for way in stems:
        for at, name in enumerate(way):
            if part_meant(name) is None:
                siblings[way[:at], way[at + 1 :]][name] = way
    examples = {frozenset(ways): ways for ways in siblings.values() if 1 < len(ways) <= _MOST_KINDS}
    for ways in examples.values():
        folders = [{_TAIL.sub("", stem): each for stem, each in stems[way].items()} for way in ways.values()]
        shared = sorted(set.intersection(*map(set, folders)))
        if len(shared) < max(_FEWEST_TWINS, _SHARED_NAMES * min(map(len, folders))):
            continue
        with suppress(DataError):  # a damaged image is named when it is decoded
            looks = {name: _look(folder, shared) for name, folder in zip(ways, folders, strict=True)}
            *others, original = sorted(looks, key=looks.__getitem__)
            # Classes are often numbered alike, so the names must be unmistakable, or the pixels must agree.
            unmistakable = all(map(_UNIQUE_ID.search, shared))
            if twins := [name for name in others if unmistakable or looks[name].follows(looks[original])]:
                return list(map(literal, twins))
    return []


class _Look(NamedTuple):
    """A few images of a folder. Plainer ones sort first."""

    channels: int
    shades: int  # the most different values in one of them
    sizes: list[tuple[int, int]]

    def follows(self, original: _Look) -> bool:
        is_mask = 1 < self.shades <= _MASK_SHADES and original.shades > _PHOTO_SHADES
        sizes_vary = len(set(self.sizes)) > 1 and 1 < self.shades <= original.shades / 2
        return self.sizes == original.sizes and (is_mask or sizes_vary or self.channels < original.channels)


def _look(folder: Mapping[str, Found], names: Sequence[str]) -> _Look:
    files = [folder[name].node.read() for name in names[:_FEWEST_TWINS]]
    small = [decode_image(file, _SMALL) for file in files]
    shades = max(sum(map(bool, image.convert("L").histogram())) for image in small)
    return _Look(max(len(image.getbands()) for image in small), shades, [measure(each)[:2] for each in files])


def _is_no_class(folder: str, images: Sequence[Found], classes: Collection[str]) -> bool:
    """For a folder with a companion's name. `thumb` is a class, unless it repeats the others' names."""
    if sum(folder.lower().rstrip("s") in name.lower() for name in classes) > 1:  # mask/ beside no_mask/
        return False
    others = set(classes) - {folder}
    inside = {image.stem for image in images if folder in image.folders}
    outside = {image.stem for image in images if not others.isdisjoint(image.folders)}
    return folder.lower() == "masks" or inside <= outside


def _bare_name(image: Found) -> str:
    return _AFFIX.sub("", image.stem.lower())


def _telling_folders(way: Way) -> Way:
    """The folders that an image shares with its companions."""
    return tuple(
        name for at, name in enumerate(way) if not _says_nothing(_KIND.sub("", name.lower()), way[:at])
    )


def _says_nothing(name: str, above: Way) -> bool:
    name = name.strip(" _-.")
    return name in ("", "rgb", *HOLDER_FOLDERS, *map(str.lower, above)) or part_named(name) is not None
