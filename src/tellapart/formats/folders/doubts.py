"""Signs that a folder's subfolders are not its classes, and the options that would read it rightly."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from string import ascii_letters

from tellapart.core.dataset import Part
from tellapart.formats.ambiguity import BY_FOLDER, AmbiguousDataError, Remedy, repeated
from tellapart.formats.folders.companions import is_companion_folder
from tellapart.formats.folders.folder_roles import HOLDER_FOLDERS, Place, Way, is_storage_folder
from tellapart.formats.folders.patterns import Pattern, literal
from tellapart.formats.folders.walking import Found
from tellapart.formats.labels import quoted
from tellapart.formats.parts import family, part_meant

Subfolders = dict[str, set[str]]  # of each class folder

_FEWEST_GROUPS = 5  # so many numbered folders, each with the classes inside, are patients or the like
_FEWEST_NAMESAKES = 3  # files for each class, on average, if the classes are to come from their names
_CAMERA_WORDS = re.compile(
    r"(.*[\W_])?(img|image|dsc.?|pxl|pic(ture)?|photo|screen ?shot|scan|frame|copy)s?", re.I
)


def doubt_folders(
    where: str, images: Sequence[Found], places: Mapping[Way, Place]
) -> AmbiguousDataError | None:
    """The refusal for these class folders, if they deserve one."""
    trees: dict[Way, Subfolders] = defaultdict(dict)  # by the way to the class folders, such as train/
    for way, (label, _) in places.items():
        if label:
            depth = len(way) - way[::-1].index(label) - 1
            trees[way[:depth]].setdefault(label, set()).update(way[depth + 1 : depth + 2])
    if not trees:
        return _doubt_names(where, images, places)
    for tree in trees.values():
        if storage := sorted(filter(is_storage_folder, tree)):
            cause = f"Folders such as {quoted(storage[:3])} in {where} look like storage, not like classes."
        elif shared := _shared_subfolders(tree):
            tops = quoted(list(tree)[:3])
            cause = f"Folders such as {tops} in {where} hold the same subfolders: {quoted(shared[:3])}."
        else:
            continue
        return AmbiguousDataError(cause, [*_other_readings(trees, images, places), BY_FOLDER])
    return _doubt_twins(where, images, trees)


def _shared_subfolders(tree: Subfolders) -> list[str]:
    """The subfolders that recur, if most do. Parts and batches inside a class are no cause for doubt."""
    counts = Counter(name for names in tree.values() for name in names if part_meant(name) is None)
    shared = sorted(name for name, count in counts.items() if count > 1)
    telling = [name for name in counts if not is_storage_folder(name)]
    return (
        shared
        if telling and len(counts) > 1 and 2 * sum(map(counts.__getitem__, shared)) > counts.total()
        else []
    )


def _other_readings(
    trees: dict[Way, Subfolders], images: Sequence[Found], places: Mapping[Way, Place]
) -> list[Remedy]:
    remedies = []
    tests = sorted({_start(way) + "*" for way, (label, part) in places.items() if part and not label})
    patterns = [_start(way) + _deeper_pattern(tree) for way, tree in trees.items()]
    if any(names for tree in trees.values() for names in tree.values()):
        remedies.append(Remedy("go by the subfolders", repeated("--pattern", patterns + tests)))
    if pattern := _name_pattern(images):
        remedies.append(Remedy("go by the files' names", ["--pattern", f"**/{pattern}"]))
    names = {name for tree in trees.values() for name in tree}
    storage = sorted(filter(is_storage_folder, names))
    if storage and len(names) - len(storage) > 1:
        remedies.insert(
            0, Remedy("leave those folders out", repeated("--exclude", list(map(literal, storage))))
        )
    return remedies


def _start(way: Way) -> str:
    return literal("".join(f"{step}/" for step in way))


def _deeper_pattern(tree: Subfolders) -> str:
    """How to read these folders if they are no classes, or if only a subfolder of each holds its images."""
    if not (any(map(is_storage_folder, tree)) or _shared_subfolders(tree)):
        return "{label}/**"
    if holders := sorted(
        {name for names in tree.values() for name in names if name.lower() in HOLDER_FOLDERS}
    ):
        return f"{{label}}/{holders[0]}/**"
    if holders := [name for name, names in tree.items() if names and name.lower() in HOLDER_FOLDERS]:
        return f"{holders[0]}/{{label}}/**"
    numbered = len(tree) >= _FEWEST_GROUPS and len(set(map(family, tree))) == 1
    return "{group}/{label}/**" if numbered and not any(map(is_storage_folder, tree)) else "*/{label}/**"


def _doubt_twins(
    where: str, images: Sequence[Found], trees: dict[Way, Subfolders]
) -> AmbiguousDataError | None:
    """Images that come in pairs, such as 1.jpg and 1.png, or 1.png and 1_outline.png."""
    stems = [image.stem for image in images]
    classes = {name for tree in trees.values() for name in tree}
    glob = None
    for folder in filter(is_companion_folder, classes):  # but beside no_mask/, mask/ is a class
        inside = {stem for stem, image in zip(stems, images, strict=True) if folder in image.folders}
        outside = {stem for stem, image in zip(stems, images, strict=True) if folder not in image.folders}
        if inside <= outside and sum(folder.lower().rstrip("s") in name.lower() for name in classes) == 1:
            glob = folder
    originals: dict[tuple[Way, str], Found] = {}
    endings: Counter[str] = Counter()
    for stem, image in sorted(zip(stems, images, strict=True), key=lambda pair: len(pair[0])):
        bare = stem.rstrip(ascii_letters)[:-1] if stem[-1:].isalpha() else stem
        if originals.setdefault((image.folders, stem), image) is not image:
            endings[image.node.name[len(stem) :]] += 1
        elif bare != stem and (image.folders, bare) in originals:
            endings[image.node.name[len(bare) :]] += 1
    for ending, count in endings.most_common(1):
        if ending and count >= max(_FEWEST_NAMESAKES, 0.4 * len(images)):
            glob = f"*{literal(ending)}"
    if glob is None:
        return None
    cause = f"The files {glob} in {where} are named after other images there, so they may be masks or copies."
    return AmbiguousDataError(cause, [Remedy("leave them out", ["--exclude", glob]), BY_FOLDER])


def _doubt_names(
    where: str, images: Sequence[Found], places: Mapping[Way, Place]
) -> AmbiguousDataError | None:
    """For images without class folders: whether their names seem to hold the classes."""
    by_folder: dict[Way, list[Found]] = defaultdict(list)
    for image in images:
        by_folder[image.folders].append(image)
    trained = [image for image in images if places[image.folders].part == Part.TRAIN]
    if _name_pattern(trained or images) is None:
        return None
    patterns = []
    for way, inside in by_folder.items():
        patterns.append(_start(way) + (_name_pattern(inside, fewest=1) or "*"))
    example = (trained or images)[0].path
    cause = f"{where} has no class folders, but names such as {example} seem to hold the classes."
    unlabelled = Remedy("read the images without labels", ["--by-folder"])
    return AmbiguousDataError(cause, [Remedy("go by the names", repeated("--pattern", patterns)), unlabelled])


def _name_pattern(images: Sequence[Found], fewest: int = _FEWEST_NAMESAKES) -> str | None:
    """The pattern that finds a few words in all these names, as in cat.1.jpg or 001_cat.jpg."""
    for gap in "_.- ":
        ends = [f"{gap}*" * count for count in range(1, 5)]
        for text in [*(f"{{label}}{end}" for end in ends), *(f"{end[::-1]}{{label}}.*" for end in ends)]:
            pattern, labels = Pattern(text), set()
            for image in images:
                label = fields.label if (fields := pattern.match(image.node.name)) else ""
                if not re.fullmatch(r"[^\W\d_][^\d]*", label) or _CAMERA_WORDS.fullmatch(label):
                    break
                labels.add(label)
            else:
                if 1 < len(labels) <= len(images) / fewest and None in map(part_meant, labels):
                    return text
    return None
