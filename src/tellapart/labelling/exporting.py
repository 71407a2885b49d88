"""The list of a folder's labels and guesses."""

import os
from pathlib import Path

from tellapart.core.dataset import UNLABELLED, Part
from tellapart.formats.building import label_texts
from tellapart.formats.class_names import keep_spellings
from tellapart.formats.parts import PART_NAMES
from tellapart.formats.tables.spreadsheet import write_table
from tellapart.labelling.session import Session

# `confidence` in the header also tells `train` to pass over this list if it lies among the images.
COLUMNS = ("file", "label", "guess", "confidence")


def export_labels(session: Session, path: Path) -> None:
    """Write a row for each file. If the folder has parts or groups, further columns keep them."""
    images = session.images
    images.follow_renames()
    dataset, (answers, guesses, confidences) = images.dataset, session.guesses()
    further: dict[str, list[object]] = {}
    if dataset.parts.any():
        further["split"] = [PART_NAMES[part] for part in dataset.parts.tolist()]
    if dataset.groups is not None:
        further["group_id"] = dataset.groups.tolist()

    folder = _as_seen_from(path.absolute().parent, images.folder)
    classes = dict.fromkeys(answers.classes)
    lines = []
    for place, (source, own_label) in enumerate(zip(dataset.sources, label_texts(dataset), strict=True)):
        label, guess, confidence = "", "", None
        if dataset.parts[place] == Part.TEST:
            label = answers.history.class_for(own_label)
            classes[label] = None
        elif source in images.files:
            row = images.rows[images.files[source]]
            if answers.labels[row] != UNLABELLED:
                label = answers.classes[answers.labels[row]]
            elif guesses[row] != UNLABELLED:
                guess, confidence = answers.classes[guesses[row]], round(float(confidences[row]), 3)
        else:  # it cannot be read
            continue
        name = (folder / Path(source).relative_to(images.folder)).as_posix()
        lines.append((name, label, guess, confidence, *(cells[place] for cells in further.values())))
    write_table(path, (*COLUMNS, *further), lines)
    keep_spellings(path, list(filter(None, classes)))


def _as_seen_from(start: Path, folder: Path) -> Path:
    """The folder's path relative to `start`, or its whole path if it is on another drive."""
    start, folder = start.resolve(), folder.resolve()
    return Path(os.path.relpath(folder, start)) if folder.drive == start.drive else folder
