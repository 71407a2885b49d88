"""Labelling under way: the answers so far, the guesses that follow from them, and what to ask next."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Floats, Labels, Rows
from tellapart.core.errors import UsageError
from tellapart.core.intervals import interval
from tellapart.labelling.answers import Answers, add_up
from tellapart.labelling.collection import Collection
from tellapart.labelling.likeness import Likeness
from tellapart.labelling.questions import Chooser, doubts
from tellapart.labelling.spreading import Spreader
from tellapart.labelling.store import AnswerLog, Step


@dataclass(frozen=True)
class Estimate:
    """How often the guesses are right: `accuracy`, with its 95% interval, from `checks` spot checks."""

    accuracy: float
    low: float  # the 95% interval
    high: float
    checks: int  # the random questions that it rests on


class Session:
    """Images are known by their rows. Safe to call from several threads, and beside other processes."""

    def __init__(
        self, images: Collection, earlier: dict[str, str], likeness: Likeness, store: AnswerLog
    ) -> None:
        self.images, self.likeness, self.store = images, likeness, store
        self._earlier, self._lock = earlier, threading.RLock()
        self._chooser = Chooser(likeness)
        self._spreader, self._blind_spreader = Spreader(likeness), Spreader(likeness)
        self._steps = store.since(0)
        self._answers = add_up(self._steps, images.rows, earlier)
        self._shares: Floats | None = None
        self._blind: Floats | None = None
        self._drawn: set[int] = set()

    def answers(self) -> Answers:
        """The answers so far, including any that another process has just added."""
        with self._lock:
            latest = next(reversed(self._steps), 0)
            if new := self.store.since(latest):
                self._steps |= new
                self._answers = add_up(self._steps, self.images.rows, self._earlier)
                self._shares = self._blind = None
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
            doubt = doubts(shares, questions)
            return self._pick(answers, lambda open_: self._chooser.choose(count, open_, asked, doubt))

    def draw(self, count: int) -> Rows:
        """Rows for spot checks. The rows are in random order, so the first open ones will do."""
        rows = self._pick(self.answers(), lambda open_: np.flatnonzero(open_)[:count])
        self._drawn.update(rows.tolist())
        return rows

    def look_alikes(self, row: int, count: int) -> Rows:
        """The nearest images that have no answer, nearest first."""
        order = np.argsort(-(self.likeness.points @ self.likeness.smoothed[row]))
        return self._pick(self.answers(), lambda open_: order[open_[order] & (order != row)][:count])

    def estimate(self) -> Estimate | None:
        """The share of spot checks that are guessed right without their answers. None if there are none."""
        answers, shares = self._blind_shares()
        if not answers.drawn.any():
            return None
        shares = shares[:, answers.drawn]
        right = int(np.sum((shares.argmax(axis=0) == answers.labels[answers.drawn]) & shares.any(axis=0)))
        checks = shares.shape[1]
        return Estimate(right / checks, *interval(right, checks), checks)

    def answer(self, labels: Mapping[int, str]) -> int | None:
        """Label rows. This and the methods below give their step's id, once it is on disk."""
        if not labels:
            return None
        keys, fair = self.images.keys, self.answers().fair
        drawn_at_random = [keys[row] for row in labels if row in self._drawn or fair[row]]
        return self.store.add(Step({keys[row]: label for row, label in labels.items()}, drawn_at_random))

    def answer_together(self, rows: Sequence[int], label: str, odd: Sequence[int]) -> int:
        """One label for look-alikes, which the `odd` ones among them do not have."""
        given = {self.images.keys[row]: label for row in rows}
        denied = {self.images.keys[row]: label for row in odd}
        return self.store.add(Step(given, together=True, odd=denied))

    def skip(self, rows: Iterable[int]) -> int:
        return self.store.add(Step(skipped=[self.images.keys[row] for row in rows]))

    def rename(self, old: str, new: str) -> int:
        if old not in self.answers().classes:
            raise UsageError(f"There is no class {old!r} to rename.")
        return self.store.add(Step(renamed={old: new}))

    def undo(self, step: int) -> None:
        if step not in self.answers().steps:
            raise UsageError("That step has been undone already.")
        self.store.add(Step(undoes=step))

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
