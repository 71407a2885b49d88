"""Labelling under way: the answers so far, the guesses that follow from them, and what to ask next."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Floats, Labels, Rows
from tellapart.core.errors import OutputError, UsageError
from tellapart.labelling.answers import Answers, add_up
from tellapart.labelling.collection import Collection
from tellapart.labelling.estimating import Estimate, Estimator
from tellapart.labelling.likeness import Likeness
from tellapart.labelling.questions import Chooser, doubts
from tellapart.labelling.spreading import Spreader
from tellapart.labelling.store import AnswerLog, Step


class Session:
    """Images are known by their rows. Safe to call from several threads, and beside other processes.

    Args:
        images: The folder.
        likeness: How its images compare.
        store: Where steps are kept.
        ignored: The folder's own labels to pass over. This choice is saved with the first step.
        drawn: The keys of the images that have been drawn as spot checks. It is added to.
    """

    def __init__(
        self,
        images: Collection,
        likeness: Likeness,
        store: AnswerLog,
        ignored: Iterable[str],
        drawn: set[str],
    ) -> None:
        self.images, self.likeness, self.store = images, likeness, store
        self._drawn, self._lock = drawn, threading.RLock()
        self._chooser, self._estimator = Chooser(likeness), Estimator(likeness)
        self._spreader, self._blind_spreader = Spreader(likeness), Spreader(likeness)
        self.unsaved_ignored = tuple(ignored)
        self.steps = store.since(0)  # by id; replaced, never changed
        self._shares: Floats | None = None
        self._blind: Floats | None = None
        self._add_up()
        if self._answers.history.unrecorded.places:
            with suppress(OutputError):  # answers that cannot be added to can still be read
                store.add(self._answers.history.unrecorded)

    def answers(self) -> Answers:
        """The answers so far, including any that another process has just added."""
        with self._lock:
            new = self.store.since(next(reversed(self.steps), 0))
            if new or self._filing is not self.images.filing:
                self.steps = self.steps | new
                self._add_up()
            return self._answers

    def shares(self) -> tuple[Answers, Floats]:
        """The answers, and classes x N: how much of what flows to each image is from each class."""
        with self._lock:
            answers = self.answers()
            if self._shares is None:
                self._shares = self._spreader.shares(answers.labels, len(answers.classes), answers.ruled_out)
            return answers, self._shares

    def guesses(self) -> tuple[Answers, Labels, Floats]:
        """The answers, and each row's guess with its share. A row that is skipped or ruled out has none."""
        answers, shares = self.shares()
        most = shares.max(axis=0)
        no_guess = answers.skipped | (most == 0)
        return answers, np.where(no_guess, UNLABELLED, shares.argmax(axis=0)), most

    def choose(self, count: int) -> Rows:
        """The rows most worth a label, best first.

        Spot checks play no part, or questions would shun their surroundings and the estimate run low.
        """
        with self._lock:
            answers, shares = self._blind_shares()
            asked = ~answers.open & ~answers.drawn
            answered = asked & (answers.labels != UNLABELLED)
            questions = len(np.unique(answers.groups[answered]))
            labels = np.where(answered, answers.labels, UNLABELLED)
            doubt = doubts(self.likeness, labels, shares, questions)
            return self._pick(answers, lambda open_: self._chooser.choose(count, open_, asked, doubt))

    def draw(self, count: int) -> Rows:
        """Rows for spot checks. The rows are in random order, so the first open ones will do."""
        rows = self._pick(self.answers(), lambda open_: np.flatnonzero(open_)[:count])
        self._drawn.update(self._keys(rows))
        return rows

    def look_alikes(self, row: int, count: int) -> Rows:
        """The nearest images that have no answer, nearest first."""
        order = np.argsort(-(self.likeness.points @ self.likeness.smoothed[row]))
        return self._pick(self.answers(), lambda open_: order[open_[order] & (order != row)][:count])

    def estimate(self) -> Estimate | None:
        """The share of spot checks that are guessed right without their answers. None if there are none."""
        return self._estimator.estimate(self.answers())

    def answer(self, labels: Mapping[int, str], request: str = "") -> None:
        """Label rows. This and the methods below return once their step is on disk."""
        if not labels:
            return
        keys, fair = self.images.keys, self.answers().fair
        drawn_at_random = [keys[row] for row in labels if keys[row] in self._drawn or fair[row]]
        self._save(Step({keys[row]: label for row, label in labels.items()}, drawn_at_random), request)

    def answer_together(self, rows: Sequence[int], label: str, odd: Sequence[int], request: str = "") -> None:
        """One label for look-alikes, which the `odd` ones among them do not have."""
        given, denied = (dict.fromkeys(self._keys(some), label) for some in (rows, odd))
        self._save(Step(given, together=True, odd=denied), request)

    def skip(self, rows: Iterable[int], request: str = "") -> None:
        """Neither ask about these rows nor guess at them."""
        self._save(Step(skipped=self._keys(rows)), request)

    def leave_out(self, rows: Iterable[int], request: str = "") -> None:
        """Skip rows, and take away any labels that they have."""
        keys = self._keys(rows)
        self._save(Step(dict.fromkeys(keys, ""), skipped=keys), request)

    def rename(self, old: str, new: str, request: str = "") -> None:
        if old not in self.answers().classes:
            raise UsageError(f"There is no class {old!r} to rename.")
        self._save(Step(renamed={old: new}), request)

    def ignore_folder_labels(self, ignore: bool, request: str = "") -> None:
        """Pass over the labels that the folder itself gives, or take them again."""
        self._save(Step(ignored=dict.fromkeys(self.images.filing.classes, ignore)), request)

    def undo(self, step: int, request: str = "") -> None:
        if step not in self.answers().steps:
            raise UsageError("That step has been undone already.")
        self.store.add(Step(undoes=step, request=request))

    def save_assumptions(self) -> None:
        """Record how the folder is sorted and which of its labels are ignored, for later readers."""
        with self._lock:
            # Another process may have recorded moves that this one has not seen, and must not take back.
            self.images.follow_renames(self._rows(self.answers().history.unrecorded.places))
            history = self.answers().history
            ignored = dict.fromkeys(self.unsaved_ignored, True)
            if self._filing.lone and self._filing.lone not in history.ignored:
                ignored[self._filing.lone] = True
            if ignored or not history.is_up_to_date:
                self.store.add(replace(history.unrecorded, ignored=ignored))
            self.unsaved_ignored = ()

    def _save(self, step: Step, request: str) -> None:
        self.images.follow_renames(self._rows(step.labels))  # a move so far is older than this step
        self.save_assumptions()
        filing = self.images.filing
        places = {key: filing.place(key) for key in step.labels if key in filing}
        self.store.add(replace(step, places=places, request=request))

    def _add_up(self) -> None:
        self._filing = self.images.filing
        self._answers = add_up(self.steps, self.images.rows, self._filing, self.unsaved_ignored)
        self._shares = self._blind = None

    def _rows(self, keys: Iterable[str]) -> list[int]:
        return [self.images.rows[key] for key in keys]

    def _keys(self, rows: Iterable[int]) -> list[str]:
        return [self.images.keys[row] for row in rows]

    def _pick(self, answers: Answers, among: Callable[[NDArray[np.bool_]], Rows]) -> Rows:
        """The rows that `among` picks from the open ones. It picks again if any of their files has moved."""
        rows = among(answers.open & self.images.present)
        if self.images.follow_renames(rows):
            rows = among(answers.open & self.images.present)
        return rows

    def _blind_shares(self) -> tuple[Answers, Floats]:
        """As `shares`, without the answers to spot checks."""
        with self._lock:
            answers = self.answers()
            if not answers.drawn.any():
                return self.shares()
            if self._blind is None:
                others = np.where(answers.drawn, UNLABELLED, answers.labels)
                self._blind = self._blind_spreader.shares(others, len(answers.classes), answers.ruled_out)
            return answers, self._blind
