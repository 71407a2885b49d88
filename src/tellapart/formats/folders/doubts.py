"""Signs that a folder's subfolders are not its classes, and the options that would read it rightly."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from tellapart.core.dataset import Part
from tellapart.formats.ambiguity import BY_FOLDER, AmbiguousDataError, Remedy, repeated
from tellapart.formats.folders.companions import suspected_companions
from tellapart.formats.folders.folder_roles import HOLDER_FOLDERS, Place, Way, is_storage_folder
from tellapart.formats.folders.patterns import Pattern, literal
from tellapart.formats.folders.walking import Found
from tellapart.formats.labels import quoted
from tellapart.formats.parts import family, part_meant

Tree = dict[str, set[str]]  # the subfolders of each class folder

_FEWEST_GROUPS = 5  # so many numbered folders, each with the classes inside, are patients or the like
_FEWEST_NAMESAKES = 3  # files for each class, on average, if the classes are to come from their names
_TIMES_MORE = 3  # images in one folder than in all the rest, if those are to be strays
_BATCH = re.compile(r"\D\d|\d{4}")  # cat/2023 and cat/visit_1 are likelier to be batches than classes
_CAMERA_WORDS = re.compile(r"(?i)(.*[\W_])?(img|image|dsc.?|pxl|pic(ture)?|photo|screen ?shot|scan|frame)s?")


def doubt_folders(
    where: str, images: Sequence[Found], places: Mapping[Way, Place]
) -> AmbiguousDataError | None:
    """The refusal for these class folders, if they deserve one."""
    trees: dict[Way, Tree] = defaultdict(dict)  # by the way to the class folders, such as train/
    innermost: Tree = defaultdict(set)  # the folders further down that hold each class's images
    for way, (label, _) in places.items():
        if label:
            depth = len(way) - way[::-1].index(label) - 1
            trees[way[:depth]].setdefault(label, set()).update(way[depth + 1 : depth + 2])
            innermost[label].update(name for name in way[depth + 2 :][-1:] if not re.search(r"\d", name))
    classes = {label for label, _ in places.values() if label}
    trained = [image for image in images if places[image.folders].part == Part.TRAIN] or images
    if len(classes) < 2 and _name_pattern(trained):
        cause = f"{where} has no class folders, but names such as {trained[0].path} seem to hold the classes."
        return AmbiguousDataError(cause, [_by_names(images), BY_FOLDER])
    if len(classes) > 1 and (globs := suspected_companions(images, classes)):
        cause = f"The images that fit {' or '.join(globs)} in {where} may be masks or copies of the others."
        return AmbiguousDataError(cause, [Remedy("leave them out", repeated("--exclude", globs)), BY_FOLDER])
    if cause := next(filter(None, (_cause_for_doubt(tree, where) for tree in trees.values())), ""):
        return AmbiguousDataError(cause, _other_readings(trees, images, places))
    sizes = Counter(places[image.folders].label for image in images)
    for way, tree in trees.items():
        if copies := [top for top, subfolders in tree.items() if len(subfolders & tree.keys() - {top}) > 1]:
            cause = f"In {where}, the folder {copies[0]} holds folders with the names of those beside it."
            leave_out = Remedy("leave it out", ["--exclude", _start(way) + literal(copies[0])])
            return AmbiguousDataError(cause, [leave_out, BY_FOLDER])
        if top := _holder_beside_strays(tree, sizes):
            cause = f"In {where}, most images are in the subfolders of {top}, which may be the classes."
            pattern = _start((*way, top)) + "{label}/**"
            return AmbiguousDataError(cause, [Remedy("go by those", ["--pattern", pattern]), BY_FOLDER])
    if cause := _cause_for_doubt(innermost, where):
        return AmbiguousDataError(cause, [Remedy("go by those", ["--pattern", "**/{label}/*"]), BY_FOLDER])
    return None


def _holder_beside_strays(tree: Tree, sizes: Counter[str]) -> str | None:
    """`photos`, for photos/cat and photos/dog beside docs/, which has fewer images than those have."""
    top, *others = sorted(tree, key=lambda name: -sizes[name])
    if not others or len(tree[top]) < 2 or all(map(_BATCH.search, tree[top])):
        return None
    strays = [sizes[name] for name in others]
    return top if strays[0] * len(tree[top]) < sizes[top] >= _TIMES_MORE * sum(strays) else None


def _cause_for_doubt(tree: Tree, where: str = "") -> str:
    if storage := sorted(filter(is_storage_folder, tree)):
        return f"Folders such as {quoted(storage[:3])} in {where} look like storage, not like classes."
    indexed = [len(top) == 1 and name[0] == top and name[1:2].isalpha() for top in tree for name in tree[top]]
    if len(indexed) > len(tree) and all(indexed):
        return f"Folders such as {quoted(list(tree)[:3])} in {where} only sort their subfolders by initial."
    # Parts and batches inside a class are no cause for doubt.
    counts = Counter(name for names in tree.values() for name in names if part_meant(name) is None)
    shared = sorted(name for name, count in counts.items() if count > 1)
    mostly_shared = 2 * sum(counts[name] for name in shared) > counts.total()
    if mostly_shared and len(counts) > 1 and not all(map(is_storage_folder, counts)):
        tops = quoted(list(tree)[:3])
        return f"Folders such as {tops} in {where} hold the same subfolders: {quoted(shared[:3])}."
    return ""


def _other_readings(
    trees: dict[Way, Tree], images: Sequence[Found], places: Mapping[Way, Place]
) -> list[Remedy]:
    """The likeliest first."""
    tops = {name for tree in trees.values() for name in tree}
    subfolders = {name for tree in trees.values() for names in tree.values() for name in names}
    storage = sorted(map(literal, filter(is_storage_folder, tops)))
    remedies = []
    if storage and len(tops) - len(storage) > 1:
        remedies.append(Remedy("leave those folders out", repeated("--exclude", storage)))
    if subfolders:
        patterns = [_start(way) + _deeper_pattern(tree) for way, tree in trees.items()]
        patterns += [_start(way) + "*" for way, (label, part) in places.items() if part and not label]
        remedies.append(Remedy("go by the subfolders", repeated("--pattern", patterns)))
    if not storage and len(subfolders) == 2:  # one of them may hold companions of the other's images
        for name in sorted(subfolders):
            remedies.append(Remedy(f"go by the top folders, without {name}/", ["--exclude", literal(name)]))
    if _name_pattern(images):
        remedies.append(_by_names(images))
    dated = all(map(_BATCH.search, subfolders)) and not re.search(r"\d", "".join(tops))
    return [BY_FOLDER, *remedies] if dated and not storage else [*remedies, BY_FOLDER]


def _start(way: Way) -> str:
    return literal("".join(f"{step}/" for step in way))


def _deeper_pattern(tree: Tree) -> str:
    """How to read these folders if they are no classes, or if only a subfolder of each holds its images."""
    if not _cause_for_doubt(tree):
        return "{label}/**"
    for top, subfolders in tree.items():
        if subfolders and top.lower() in HOLDER_FOLDERS:
            return top + "/{label}/**"
    for name in set().union(*tree.values()):
        if name.lower() in HOLDER_FOLDERS:
            return "{label}/" + name + "/**"
    numbered = len(tree) >= _FEWEST_GROUPS and len(set(map(family, tree))) == 1
    return "{group}/{label}/**" if numbered and not any(map(is_storage_folder, tree)) else "*/{label}/**"


def _by_names(images: Sequence[Found]) -> Remedy:
    """One pattern for all, or else one for each folder, since test images may be named by numbers alone."""
    by_folder: dict[Way, list[Found]] = defaultdict(list)
    for image in images:
        by_folder[image.folders].append(image)
    if len(by_folder) > 1 and (pattern := _name_pattern(images)):
        patterns = [f"**/{pattern}"]
    else:
        patterns = [_start(way) + (_name_pattern(inside, 1) or "*") for way, inside in by_folder.items()]
    return Remedy("go by the files' names", repeated("--pattern", patterns))


def _name_pattern(images: Sequence[Found], fewest: int = _FEWEST_NAMESAKES) -> str | None:
    """The pattern that finds a few words in all these names, as in cat.1.jpg, 001_cat.jpg or cat1.jpg."""
    ends = [f"{gap}*" * count for gap in "_.- " for count in range(1, 5)]
    for text in [*("{label}" + end for end in ends), *(end[::-1] + "{label}.*" for end in ends), "{label}*"]:
        pattern, labels = Pattern(text), set()
        for image in images:
            fields = pattern.match(image.node.name)
            if not fields or not re.fullmatch(r"[^\W\d_]\D*[^\W\d_]", fields.label):
                break
            labels.add(fields.label)
        else:
            are_classes = None in map(part_meant, labels) and not any(map(_CAMERA_WORDS.fullmatch, labels))
            if are_classes and 1 < len(labels) <= len(images) / fewest:
                return text
    return None
