"""The labeller, as Python programs see it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast, get_args

import numpy as np

from tellapart.core.dataset import UNLABELLED, Skipped
from tellapart.core.errors import UsageError
from tellapart.core.events import Listener, Note, Progress, ignore
from tellapart.core.files import protect_inputs
from tellapart.formats.class_names import keep_spellings
from tellapart.formats.tables.spreadsheet import write_table
from tellapart.imaging.preparation import Levels
from tellapart.labelling.answers import class_name
from tellapart.labelling.collection import read_folder
from tellapart.labelling.likeness import find_likeness
from tellapart.labelling.session import Estimate, Session
from tellapart.labelling.store import NAME, Store, usual_place
from tellapart.recipes import transfer
from tellapart.recipes.contract import Effort, Run
from tellapart.recipes.settings import parse_settings
from tellapart.workflows.labeller.describing import describe

if TYPE_CHECKING:
    from tellapart.workflows.model import Model
    from tellapart.workflows.suspects import Suspect

Place = str | os.PathLike[str]

# `confidence` in the header also tells `train` to pass over this list if it lies among the images.
COLUMNS = ("file", "label", "guess", "confidence")


class Labeller:
    """Asks about the images of a folder, and learns from the answers. See docs/labelling.md."""

    def __init__(
        self,
        folder: Place,
        *,
        answers: Place | None = None,
        ignore_labels: bool = False,
        effort: str = "normal",
        settings: Mapping[str, object] | None = None,
        listener: Listener = ignore,
        prepare: bool = True,
    ) -> None:
        """Without `prepare`, only the quick checks are made, and the caller must call `prepare` next."""
        if effort not in get_args(Effort):
            raise UsageError(f"There is no effort {effort!r}. Choose from: {', '.join(get_args(Effort))}.")
        self._effort, self._listener = cast(Effort, effort), listener
        self.folder = Path(os.path.abspath(Path(folder).expanduser()))  # noqa: PTH100 (links keep their names)
        self._settings = parse_settings(transfer.Settings, settings or {}, "transfer")
        self._dataset = read_folder(self.folder, ignore_labels, listener)
        self._store = Store(usual_place(self.folder) if answers is None else Path(answers).absolute())
        if self._store.path != self.folder / NAME:
            listener(Note(f"Answers are kept in {self._store.path}."))
        if prepare:
            self.prepare(listener)

    def prepare(self, listener: Listener) -> Session:
        """Read and compare the images, which is the slow part."""
        self._described = found = describe(self.folder, self._dataset, self._settings, self._effort, listener)
        emphasis = found.extractor.emphasis if found.extractor else None
        self._images, likeness = found.images, find_likeness(found.features, emphasis, listener)
        self.session = Session(self._images, found.earlier, likeness, self._store)
        return self.session

    @property
    def levels(self) -> Levels | None:
        """What the folder's 16-bit images are scaled by."""
        return self._described.form.levels

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        """The files that cannot be read."""
        return self._images.skipped

    @property
    def labels(self) -> dict[str, str]:
        """What a person has said, by path. No guess is among them."""
        self._images.follow_renames()
        answers = self.session.answers()
        rows = ((path, self._images.rows[key]) for path, key in self._images.files.items())
        return {path: answers.classes[answers.labels[row]] for path, row in rows if answers.labels[row] >= 0}

    def ask(self, count: int = 1) -> list[str]:
        """The paths of the images most worth a label, best first. Fewer if few are left."""
        return self._images.paths(self.session.choose(_counted(count)))

    def draw(self, count: int = 1) -> list[str]:
        """Paths drawn at random. Their answers teach less than those to `ask`, but measure accuracy."""
        return self._images.paths(self.session.draw(_counted(count)))

    def answer(self, labels: Mapping[Place, object]) -> None:
        """Label images, or change their labels. They are on disk when this returns."""
        self.session.answer({self._images.row_of(path): class_name(label) for path, label in labels.items()})

    def skip(self, paths: Place | Iterable[Place]) -> None:
        """Never ask about these, nor learn from a guess at them."""
        self.session.skip(
            map(self._images.row_of, [paths] if isinstance(paths, str | os.PathLike) else paths)
        )

    def rename(self, old: object, new: object) -> None:
        """Rename a class. If `new` is a class already, the two merge."""
        self.session.rename(class_name(old), class_name(new))

    def undo(self) -> None:
        """Take back the latest `answer`, `skip` or `rename`, if there is one."""
        for step in self.session.answers().steps[-1:]:
            self.session.undo(step)

    def estimate(self) -> Estimate | None:
        """How often a guess is right, going by the answers to `draw`. None until there are some."""
        return self.session.estimate()

    def model(self, *, seed: int = 0, accept_rate: float = 0.95, listener: Listener | None = None) -> "Model":
        """Learn from the answers so far, and from the other images."""
        from tellapart.workflows.labeller.teaching import teach

        self._images.follow_renames()
        run = Run(seed, self._effort, listener or self._listener, resumable=False)
        return teach(self._described, self.session.likeness, self.session.answers(), run, accept_rate)

    def suspects(self, listener: Listener = ignore) -> "list[Suspect]":
        """The labels that are probably wrong, worst first, as `inspect` finds them."""
        from tellapart.workflows.suspects import find_suspects

        def report(event: Progress | Note) -> None:
            if isinstance(event, Progress):  # its notes are about `inspect`'s options
                listener(event)

        self._images.follow_renames()
        dataset, rows = self._images.labelled(self.session.answers())
        return find_suspects(dataset, np.arange(len(rows)), rows, report)[0]

    def export(self, path: Place) -> None:
        """Write a list for `train`, which learns from its column `label` and passes over `guess`."""
        path = Path(path)
        protect_inputs(path, [self.folder, self._store.path], ",".join(COLUMNS).encode())
        self._images.follow_renames()
        answers, guesses, shares = self.session.guesses()
        names, home = (*answers.classes, ""), path.absolute().parent.resolve()

        def cells(file: str, row: int) -> tuple[object, ...]:
            guessed = answers.labels[row] == UNLABELLED and guesses[row] != UNLABELLED
            guess = (names[guesses[row]], round(float(shares[row]), 3)) if guessed else ("", "")
            return (
                (start / Path(file).relative_to(self.folder)).as_posix(),
                names[answers.labels[row]],
                *guess,
            )

        start = self.folder.resolve()
        if start.drive == home.drive:
            start = Path(os.path.relpath(start, home))
        write_table(
            path, COLUMNS, [cells(file, self._images.rows[key]) for file, key in self._images.files.items()]
        )
        keep_spellings(path, answers.classes)


def _counted(count: int) -> int:
    if not isinstance(count, int | np.integer) or count < 0:
        raise UsageError(f"The number of images must be a whole number from 0 up, not {count!r}.")
    return int(count)
