"""The labeller, as Python programs see it."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from tellapart.core.dataset import UNLABELLED, Skipped
from tellapart.core.errors import UsageError
from tellapart.core.events import Listener, Note, Progress, ignore, keeping_notes
from tellapart.formats.class_names import keep_spellings
from tellapart.formats.tables.spreadsheet import write_table
from tellapart.imaging.preparation import Levels
from tellapart.labelling.answers import class_name
from tellapart.labelling.collection import read_folder
from tellapart.labelling.likeness import find_likeness
from tellapart.labelling.session import Estimate, Session
from tellapart.labelling.store import NAME, AnswerLog, usual_place
from tellapart.recipes.contract import Run, checked_effort
from tellapart.recipes.settings import parse_settings
from tellapart.recipes.table import FEATURE_RECIPE, recipe_named
from tellapart.training.few_labels.choosing import train_on_answers
from tellapart.training.few_labels.describing import describe
from tellapart.training.finishing import finish
from tellapart.training.fitting import Choice
from tellapart.workflows.guards import Inputs, OutputKind
from tellapart.workflows.model import Model
from tellapart.workflows.summary import Summary
from tellapart.workflows.suspects import Suspect, find_suspects

Place = str | os.PathLike[str]

# `confidence` in the header also tells `train` to pass over this list if it lies among the images.
COLUMNS = ("file", "label", "guess", "confidence")
LABEL_LIST = OutputKind(None, ",".join(COLUMNS).encode())


class Labeller:
    """Asks about the images of a folder, and learns from the answers. See docs/labelling.md.

    Args:
        folder: Images, unsorted or partly labelled.
        answers: The file that keeps the answers. By default it is a hidden one in the folder.
        ignore_labels: Take no labels from subfolders or lists.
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
        self._dataset = read_folder(self.folder, ignore_labels, listener)
        self._store = AnswerLog(usual_place(self.folder) if answers is None else Path(answers).absolute())
        self._inputs = Inputs(self.folder, self._store.path, (settings or {}).get("backbone"))
        self._inputs.add(self._dataset)
        if self._store.path != self.folder / NAME:
            listener(Note(f"Answers are kept in {self._store.path}."))
        if prepare:
            self.prepare(listener)

    def prepare(self, listener: Listener) -> Session:
        """Read and compare the images, which is the slow part. `listener` hears of the progress."""
        described = describe(
            self.folder, self._dataset, self._choice, Run(effort=self._effort, listener=listener)
        )
        emphasis = described.extractor.emphasis if described.extractor else None
        likeness = find_likeness(described.features, emphasis, listener)
        self._described, self._images = described, described.images
        self.session = Session(self._images, described.earlier, likeness, self._store)
        return self.session

    @property
    def levels(self) -> Levels | None:
        """What the folder's 16-bit images are scaled by."""
        return self._described.survey.levels

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        """The files that cannot be read."""
        return self._images.skipped

    @property
    def labels(self) -> dict[str, str]:
        """What a person has said, by path. No guess is among them."""
        self._images.follow_renames()
        answers = self.session.answers()
        labels = {}
        for path, key in self._images.files.items():
            label = answers.labels[self._images.rows[key]]
            if label != UNLABELLED:
                labels[path] = answers.classes[label]
        return labels

    def ask(self, count: int = 1) -> list[str]:
        """The paths of the `count` images most worth a label, best first. Fewer if few are left."""
        return self._images.paths(self.session.choose(_counted(count)))

    def draw(self, count: int = 1) -> list[str]:
        """`count` paths drawn at random. Their answers teach less than `ask`'s do, but measure accuracy."""
        return self._images.paths(self.session.draw(_counted(count)))

    def answer(self, labels: Mapping[Place, object]) -> None:
        """Label images, or change their labels, as `{path: label}`. They are on disk when this returns."""
        self.session.answer({self._images.row_of(path): class_name(label) for path, label in labels.items()})

    def skip(self, paths: Place | Iterable[Place]) -> None:
        """Never ask about the images at these `paths`, nor learn from a guess at them."""
        if isinstance(paths, str | os.PathLike):
            paths = [paths]
        self.session.skip(map(self._images.row_of, paths))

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

    def model(self, *, seed: int = 0, accept_rate: float = 0.95, listener: Listener | None = None) -> Model:
        """Learn from the answers so far, and from the other images.

        Args:
            seed: For everything random in training.
            accept_rate: How often the answers with the verdict `accept` must be right.
            listener: Takes the place of the labeller's own for this call.
        """
        self._images.follow_renames()
        notes: list[str] = []
        report = keeping_notes(listener or self._listener, notes)
        run, began = Run(seed, self._effort, report, resumable=False), time.perf_counter()
        trained, answered = train_on_answers(
            self._described, self.session.likeness, self.session.answers(), run
        )
        fit_seconds = time.perf_counter() - began - trained.data.reading_seconds

        # The usual advice on a missing threshold is to hold out more, and here that would not help.
        finished = finish(trained, replace(run, listener=ignore), accept_rate, fair=answered.fair)
        if finished.file.card.thresholds.accept is None:
            checks = finished.validation.images if finished.validation else 0
            report(
                Note(
                    "This model never says `accept`. That takes enough spot checks to show that its surest "
                    f"answers are right {accept_rate:.0%} of the time; it has {checks:,}."
                )
            )
        model = Model(finished.file, inputs=self._inputs)
        model.summary = Summary(
            recipe=trained.recipe,
            reason=trained.reason,
            classes=trained.data.classes,
            images=len(trained.examples.labels),
            input_size=trained.input_size,
            skipped=(*self.skipped, *trained.data.skipped),
            validation=finished.validation,
            test=None,
            fit_seconds=fit_seconds,
            settings=asdict(trained.fitted.settings),
            notes=tuple(notes),
            backbone_unavailable=trained.backbone_unavailable,
        )
        return model

    def suspects(self, listener: Listener = ignore) -> list[Suspect]:
        """The labels that are probably wrong, worst first, as in `inspect`. `listener` hears the progress."""

        def report(event: Progress | Note) -> None:
            if isinstance(event, Progress):  # its notes are about `inspect`'s options
                listener(event)

        self._images.follow_renames()
        dataset, rows = self._images.labelled(self.session.answers())
        return find_suspects(dataset, np.arange(len(rows)), rows, report)[0]

    def export(self, path: Place) -> None:
        """Write a CSV file to `path`. `train` learns from its column `label`, and passes over `guess`."""
        path = Path(path)
        self._inputs.check(path, LABEL_LIST)
        self._images.follow_renames()
        answers, guesses, confidences = self.session.guesses()
        folder = _as_seen_from(path.absolute().parent, self.folder)
        lines: list[tuple[object, ...]] = []
        for file, key in self._images.files.items():
            row, name = self._images.rows[key], (folder / Path(file).relative_to(self.folder)).as_posix()
            if answers.labels[row] != UNLABELLED:
                lines.append((name, answers.classes[answers.labels[row]], "", ""))
            elif guesses[row] != UNLABELLED:
                lines.append((name, "", answers.classes[guesses[row]], round(float(confidences[row]), 3)))
            else:
                lines.append((name, "", "", ""))
        write_table(path, COLUMNS, lines)
        keep_spellings(path, answers.classes)


def _as_seen_from(start: Path, folder: Path) -> Path:
    """The folder's path relative to `start`, or its whole path if it is on another drive."""
    start, folder = start.resolve(), folder.resolve()
    return Path(os.path.relpath(folder, start)) if folder.drive == start.drive else folder


def _counted(count: int) -> int:
    if not isinstance(count, int | np.integer) or count < 0:
        raise UsageError(f"The number of images must be a whole number from 0 up, not {count!r}.")
    return int(count)
