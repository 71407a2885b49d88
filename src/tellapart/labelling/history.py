"""Playing a person's steps in order, to find what stands. Images are known by their keys."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tellapart.core.dataset import Rows
from tellapart.imaging.neighbours import merge
from tellapart.labelling.filing import Filing
from tellapart.labelling.store import Step


def standing(steps: Mapping[int, Step]) -> dict[int, Step]:
    """The steps that have not been undone."""
    undone = {step.undoes for step in steps.values()}
    return {number: step for number, step in steps.items() if not (step.undoes or number in undone)}


def recorded_classes(steps: Mapping[int, Step]) -> list[str]:
    """The classes that the folder itself gave when that was last recorded."""
    records = [step.folder_classes for step in steps.values() if step.folder_classes is not None]
    return records[-1] if records else []


class History:
    """What stands after all the `steps`, in a folder that is now sorted as in `filing`.

    `ignored` are labels of the folder's to pass over, whatever the steps say.
    A step may name an image that has left the folder. It counts again if the image comes back.
    """

    def __init__(self, steps: Mapping[int, Step], filing: Filing, ignored: Iterable[str] = ()) -> None:
        self.answers: dict[str, str] = {}  # each image's latest; "" takes the folder's label away
        self.fair: set[str] = set()  # answered without having been picked for their looks
        self.added: set[str] = set()  # came into the folder with their label
        self.together: dict[str, int] = {}  # the step in which an image was answered with its look-alikes
        self.scenes: dict[str, int] = {}  # the step in which an image was added with the rest of its burst
        self.revised: dict[str, str] = {}  # the first label of a fair image that was given another
        self.odd: dict[str, set[str]] = {}  # the classes that an image is not in
        self.skipped: set[str] = set()
        self.confirmed: set[str] = set()  # answered when they had a label already
        self.overruled: set[str] = set()  # moved on disk since their answer, to another class than it gave
        self.ignored: dict[str, bool] = {}  # whether a label that the folder gives is to be passed over
        self._filing = filing
        self._renamed: dict[str, str] = {}  # from a label that the folder gives, to the class that it is now
        self._places: dict[str, list[str]] = {}  # where each answered image was last seen
        self._folder_classes: list[str] | None = None  # as last seen

        for number, step in standing(steps).items():
            self._follow_moves(step)
            self._play(number, step)
        self.ignored |= dict.fromkeys(ignored, True)
        self.unrecorded = self._changes_on_disk()
        self.is_up_to_date = not self.unrecorded.places and self._folder_classes == list(filing.classes)
        self._follow_moves(self.unrecorded)

    def class_for(self, label: str) -> str:
        """The class that one of the folder's own labels stands for now, or "" for none."""
        if self.ignored.get(label, label == self._filing.lone):
            return ""
        return self._renamed.get(label, label)

    def folder_labels(self, key: str) -> list[str]:
        """The classes that the folder gives an image: none, one, or several if its copies disagree."""
        return sorted({self.class_for(label) for label in self._filing.labels.get(key, ())} - {""})

    def groups(self, keys: Sequence[str]) -> Rows:
        """A number for each image. Those of one scene share it, as do look-alikes with one answer."""
        together = _grouped_by_step(keys, self.together)
        return merge(together, _grouped_by_step(keys, self.scenes)) if self.scenes else together

    def _fair_label(self, key: str) -> str:
        """An image's label if a score may rest on it, or else ""."""
        if key in self.answers:
            return self.answers[key] if key in self.fair else ""
        labels = self.folder_labels(key)
        return labels[0] if len(labels) == 1 else ""

    def _play(self, number: int, step: Step) -> None:
        self.ignored |= step.ignored
        self.scenes |= dict.fromkeys(step.scene, number)
        for key, label in step.labels.items():
            earlier = self._fair_label(key)
            if earlier and earlier != label:
                self.revised.setdefault(key, earlier)
            if not (step.together or step.added) and (self.answers.get(key) or self.folder_labels(key)):
                self.confirmed.add(key)
            self._forget(key)
        self.answers |= step.labels
        self.fair.update(step.fair)
        self.skipped.update(step.skipped)
        if step.added:
            self.added.update(step.labels)
        if step.together:
            self.together |= dict.fromkeys(step.labels, number)
        if len(step.labels) > 1:  # whoever names one image alone has not judged those beside it
            for key, label in step.odd.items():
                self.odd.setdefault(key, set()).add(label)
        for old, new in step.renamed.items():
            self._rename(old, new)

    def _forget(self, key: str) -> None:
        """Drop all that was said about an image."""
        self.answers.pop(key, None)
        self.together.pop(key, None)
        self.odd.pop(key, None)
        self.fair.discard(key)
        self.skipped.discard(key)
        self.overruled.discard(key)

    def _rename(self, old: str, new: str) -> None:
        folder_classes = self._filing.classes if self._folder_classes is None else self._folder_classes
        merges = new in self.answers.values() or new in map(self.class_for, folder_classes)
        for key, classes in self.odd.items():
            if merges and not {old, new} <= classes:  # an image that is not in one half may be in the other
                classes.difference_update((old, new))
            self.odd[key] = {new if name == old else name for name in classes}
        self.answers = {key: new if label == old else label for key, label in self.answers.items()}
        self.revised = {key: new if label == old else label for key, label in self.revised.items()}
        self._renamed |= {label: new for label in folder_classes if self._renamed.get(label, label) == old}

    def _changes_on_disk(self) -> Step:
        """A step that records how the folder differs from what the steps so far say of it."""
        filing = self._filing
        places = {key: filing.place(key) for key in self.answers if key in filing}
        return Step(
            places={key: place for key, place in places.items() if place != self._places.get(key)},
            folder_classes=list(filing.classes),
        )

    def _follow_moves(self, step: Step) -> None:
        """An image that was sorted into another class since its answer loses that answer."""
        before = set(self._folder_classes or ())
        if step.folder_classes is not None:
            self._folder_classes = step.folder_classes
        now = set(self._folder_classes or ())
        gone, new = before - now, now - before

        for key, place in step.places.items():
            earlier, self._places[key] = self._places.get(key, place), place
            is_one_class = len(place) == 1 and place[0] in now and self.class_for(place[0])
            if place == earlier or not is_one_class:
                continue
            subfolder_was_renamed = len(gone) == len(new) and earlier[0] in gone and place[0] in new
            was_corrected = self.answers.get(key) != self.class_for(earlier[0])
            if key not in self.answers or (subfolder_was_renamed and was_corrected):
                continue
            is_contradicted = self.answers[key] != self.class_for(place[0])
            if is_contradicted:
                self._forget(key)
                self.overruled.add(key)
        self._renamed = {label: name for label, name in self._renamed.items() if label not in gone}


def _grouped_by_step(keys: Sequence[str], steps: Mapping[str, int]) -> Rows:
    """A number for each key. Only keys with the same entry in `steps` share one."""
    numbers = [len(keys) + steps[key] if key in steps else place for place, key in enumerate(keys)]
    return np.array(numbers, np.intp)
