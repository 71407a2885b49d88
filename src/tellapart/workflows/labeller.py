"""The labeller, as Python programs see it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Skipped
from tellapart.core.errors import DataError, UsageError
from tellapart.core.events import Listener, Note, Progress, ignore
from tellapart.core.wording import counted, listed
from tellapart.imaging.preparation import Levels
from tellapart.labelling.adding import Adder, Batch
from tellapart.labelling.answers import class_name
from tellapart.labelling.collection import read_folder
from tellapart.labelling.estimating import Estimate
from tellapart.labelling.exporting import COLUMNS, export_labels
from tellapart.labelling.likeness import find_likeness
from tellapart.labelling.session import Session
from tellapart.labelling.store import NAME, AnswerLog, existing_place, usual_place
from tellapart.recipes.contract import Run, checked_effort
from tellapart.recipes.settings import parse_settings
from tellapart.recipes.table import FEATURE_RECIPE, recipe_named
from tellapart.training.few_labels.describing import Description, describe
from tellapart.training.few_labels.refreshing import describe_again
from tellapart.training.fitting import Choice
from tellapart.workflows.guards import Inputs, OutputKind
from tellapart.workflows.learning import Outcome, learn
from tellapart.workflows.model import Model
from tellapart.workflows.suspects import Suspect, find_suspects

Place = str | os.PathLike[str]

LABEL_LIST = OutputKind(None, ",".join(COLUMNS).encode())


class Labeller:
    """Asks about the images of a folder, and learns from the answers. See docs/labelling.md.

    Args:
        folder: Images, unsorted or partly labelled. It may be empty.
        answers: The file that keeps the answers. By default it is a hidden one in the folder.
        ignore_labels: Take no labels from subfolders or lists. The first answer makes this choice last.
        effort: How closely to look at each image: "fast", "normal" or "best".
        settings: For the `transfer` recipe, whose features the images are compared by, such as `backbone`.
        listener: A function that is called with each `Progress` and `Note`.
        prepare: If False, only the quick checks are made, and the caller must call `prepare` next.
    """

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
        self._effort, self._listener = checked_effort(effort), listener
        self.folder = Path(os.path.abspath(Path(folder).expanduser()))  # noqa: PTH100 (links keep their names)
        recipe = recipe_named(FEATURE_RECIPE)
        self._choice = Choice(
            FEATURE_RECIPE, recipe, parse_settings(recipe.Settings, settings or {}, FEATURE_RECIPE)
        )
        self._ignore_labels = ignore_labels
        store = existing_place(self.folder) if answers is None else Path(answers).absolute()
        dataset = read_folder(self.folder, ignore_labels, store)
        self._unprepared: Dataset | None = dataset
        self._store = AnswerLog(store or usual_place(self.folder))
        self._inputs = Inputs(self.folder, self._store.path, (settings or {}).get("backbone"))
        self._inputs.add(dataset)
        self._adder = Adder(self.folder, dataset, self._store, session=None)
        self._prepared: tuple[Description, Session] | None = None
        self._drawn: set[str] = set()
        if answers is not None and self._store.path != self.folder / NAME:
            listener(Note(f"Answers are kept in {self._store.path}. Other commands need their export."))
        elif self._store.path != self.folder / NAME:
            listener(Note(f"Answers are kept in {self._store.path}."))
        if prepare:
            self.prepare(listener)

    def prepare(self, listener: Listener = ignore) -> None:
        """Read and compare the images, which is the slow part. Call it again to take in new files."""
        dataset, self._unprepared = self._unprepared, None
        if dataset is None:
            dataset = self._read_folder()
        session = None
        if len(dataset):
            described = self._describe(dataset, Run(effort=self._effort, listener=listener))
            session = self._session_for(described, listener)
            _note_labels(session, listener)
        self._prepared = (described, session) if session else None
        self._adder = Adder(self.folder, dataset, self._store, session)

    @property
    def has_images(self) -> bool:
        """Whether `prepare` has found any."""
        return self._prepared is not None

    @property
    def session(self) -> Session:
        """The images and answers by row. Each `prepare` makes a new one, in which the rows differ."""
        return self._ready[1]

    @property
    def levels(self) -> Levels | None:
        """What the folder's 16-bit images are scaled by."""
        return self._ready[0].survey.levels

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        """The files that cannot be read."""
        return self.session.images.skipped if self.has_images else ()

    @property
    def labels(self) -> dict[str, str]:
        """What a person has said, by path. No guess is among them."""
        if not self.has_images:
            return {}
        session = self.session
        session.images.follow_renames()
        answers = session.answers()
        labels = {}
        for path, key in session.images.files.items():
            label = answers.labels[session.images.rows[key]]
            if label != UNLABELLED:
                labels[path] = answers.classes[label]
        return labels

    def adding(self, label: object = None, *, together: bool = False) -> Batch:
        """For a `with` block that adds images to the folder. `prepare` then takes them in.

        Args:
            label: Their class, or None to leave them unsorted.
            together: Whether they show one scene, as a burst of photos does.
        """
        return Batch(self._adder, "" if label is None else class_name(label), together)

    def ask(self, count: int = 1) -> list[str]:
        """The paths of the `count` images most worth a label, best first. Fewer if few are left."""
        return self.session.images.paths(self.session.choose(_counted(count)))

    def draw(self, count: int = 1) -> list[str]:
        """`count` paths drawn at random. Their answers teach less than `ask`'s do, but measure accuracy."""
        return self.session.images.paths(self.session.draw(_counted(count)))

    def answer(self, labels: Mapping[Place, object]) -> None:
        """Label images, or change their labels, as `{path: label}`. They are on disk when this returns."""
        self.session.answer(
            {self.session.images.row_of(path): class_name(label) for path, label in labels.items()}
        )

    def skip(self, paths: Place | Iterable[Place]) -> None:
        """Never ask about the images at these `paths`, nor learn from a guess at them."""
        if isinstance(paths, str | os.PathLike):
            paths = [paths]
        self.session.skip(map(self.session.images.row_of, paths))

    def rename(self, old: object, new: object) -> None:
        """Rename the class `old`. If `new` is a class already, the two merge."""
        self.session.rename(class_name(old), class_name(new))

    def undo(self) -> None:
        """Take back the latest `answer`, `skip` or `rename`, if there is one."""
        steps = self.session.answers().steps
        if steps:
            self.session.undo(steps[-1])

    def estimate(self) -> Estimate | None:
        """How often a guess is right, going by the answers to `draw`. None until there are some."""
        return self.session.estimate()

    def model(
        self,
        *,
        small: bool = False,
        seed: int = 0,
        accept_rate: float = 0.95,
        listener: Listener | None = None,
    ) -> Model:
        """Learn from the answers so far, and from the other images.

        Args:
            small: Give the best model that is under 10 MB, as `train` does.
            seed: For everything random in training.
            accept_rate: How often the answers with the verdict `accept` must be right.
            listener: Takes the place of the labeller's own for this call.
        """
        return self.learn(small=small, seed=seed, accept_rate=accept_rate, listener=listener).model

    def learn(
        self,
        *,
        small: bool = False,
        seed: int = 0,
        accept_rate: float = 0.95,
        listener: Listener | None = None,
    ) -> Outcome:
        """As `model`, together with the labelled images that it gets wrong."""
        run = Run(seed, self._effort, listener or self._listener, resumable=False)
        return learn(*self._ready, self._inputs, run, accept_rate, small)

    def suspects(self, listener: Listener = ignore) -> list[Suspect]:
        """The labels that are probably wrong, worst first, as in `inspect`. `listener` hears the progress."""

        def report(event: Progress | Note) -> None:
            if isinstance(event, Progress):  # its notes are about `inspect`'s options
                listener(event)

        session = self.session
        session.images.follow_renames()
        dataset, rows = session.images.labelled(session.answers())
        return find_suspects(dataset, np.arange(len(rows)), rows, report)[0]

    def export(self, path: Place) -> None:
        """Write a CSV file to `path`. `train` learns from its column `label`, and passes over `guess`."""
        path = Path(path)
        self._inputs.check(path, LABEL_LIST)
        export_labels(self.session, path)

    @property
    def _ready(self) -> tuple[Description, Session]:
        if self._prepared is None:
            raise DataError(f"{self.folder} holds no images. Add some first.")
        return self._prepared

    def _read_folder(self) -> Dataset:
        return read_folder(self.folder, self._ignore_labels, self._store.path)

    def _describe(self, dataset: Dataset, run: Run) -> Description:
        if self._prepared:
            described = describe_again(self._prepared[0], dataset, run)
        else:
            described = describe(self.folder, dataset, self._choice, run)
        described.images.index(dataset, self._read_folder)
        return described

    def _session_for(self, described: Description, listener: Listener) -> Session:
        emphasis = described.extractor.emphasis if described.extractor else None
        likeness = find_likeness(described.features, emphasis, listener)
        if self._prepared:
            ignored = self.session.unsaved_ignored
        else:
            ignored = described.images.filing.classes if self._ignore_labels else ()
        return Session(described.images, likeness, self._store, ignored, self._drawn)


def _note_labels(session: Session, listener: Listener) -> None:
    """Say what was made of the labels that the folder itself gives."""
    images, answers = session.images, session.answers()
    if tests := len(images.dataset.rows(Part.TEST)):
        listener(Note(f"The {tests:,} images of the test part are left out, so that they stay a fair test."))
    ignored = [label for label in images.filing.classes if not answers.history.class_for(label)]
    if ignored:
        listener(Note(f"Not taken for classes: {listed(ignored)}."))
    if taken := [label for label in images.filing.classes if label not in ignored]:
        listener(Note(f"The folder gives the classes {listed(taken)}."))
    if answers.disputed:
        row, classes = next(iter(answers.disputed.items()))
        listener(
            Note(
                f"Warning: {counted(len(answers.disputed), 'image')} with copies in several classes, such as "
                f"{images.names([row])[0]} in {listed(classes)}. They have no label until Review gives one."
            )
        )


def _counted(count: int) -> int:
    if not isinstance(count, int | np.integer) or count < 0:
        raise UsageError(f"The number of images must be a whole number from 0 up, not {count!r}.")
    return int(count)
