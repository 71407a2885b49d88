"""Masks, depth maps and thumbnails, which go with an image and are no examples themselves."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

from tellapart.formats.folders.folder_roles import HOLDER_FOLDERS, Way
from tellapart.formats.folders.patterns import literal
from tellapart.formats.folders.walking import Found
from tellapart.formats.parts import part_meant, part_named, part_within

_KINDS = (
    r"(mask|trimap|matte|seg(map|ment(ation(class|object)?)?)?|ground[ _-]?truth|gt|label(id|map)?"
    r"|ann(ot(ation)?)?|depth|superpixel|overlay|thumb(nail)?|preview)s?"
)
_KIND = re.compile(rf"(?<![a-z]){_KINDS}(?![a-z])")
# What may differ between the names of an image and its companion: img_7.jpg and 7_mask_1.png.
_AFFIX = re.compile(rf"^({_KINDS}|img|image)[ _.-]+|[ _.-]+(img|image|rgb|colou?r|{_KINDS}([ _-]?\d)?)$")
_LAST_WORD = re.compile(r"[\W_]?[a-zA-Z]+$")  # of 7_outline or 7GT
_FEWEST_TWINS = 3
_TWIN_SHARE = 0.4  # if every image has one companion, those are half of the files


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


def suspected_companions(images: Sequence[Found], classes: Collection[str]) -> str | None:
    """A glob for files that may go with the others: `*.png`, `*_outline.png`, or a folder's name."""
    for way in sorted({image.folders for image in images}):
        for above, folder in pairwise(way):
            if above in classes and folder not in classes and is_companion_folder(folder, way):
                return literal(folder)
    for folder in sorted(filter(is_companion_folder, classes)):
        if _is_no_class(folder, images, classes):
            return literal(folder)
    # A name counts once, since an archive may hold it twice.
    names = {(image.folders, image.node.name): image.stem for image in images}
    counts = Counter((way, stem) for (way, _), stem in names.items())
    globs: Counter[str] = Counter()
    for (way, name), stem in names.items():
        if counts[way, stem] > 1:
            globs["*" + literal(name[len(stem) :])] += 1
        elif stem[-1].isalpha() and (way, bare := _LAST_WORD.sub("", stem)) in counts:
            globs["*" + literal(name[len(bare) :])] += 1
        elif way and way[-1] not in classes and (way[:-1], stem) in counts and part_meant(way[-1]) is None:
            globs[literal(way[-1])] += 1
    likely = [glob for glob, count in globs.items() if count >= max(_FEWEST_TWINS, _TWIN_SHARE * len(images))]
    return max(likely, key=lambda glob: not glob.lower().endswith(("jpg", "jpeg")), default=None)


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
