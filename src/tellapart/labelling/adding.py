"""Putting new images into a folder. No file that is there is ever changed."""

import threading
from pathlib import Path, PurePosixPath

from tellapart.core.dataset import UNLABELLED, Dataset
from tellapart.core.errors import DataError
from tellapart.core.files import NewName, unwritable, write_output
from tellapart.formats.writing.file_names import safe_name
from tellapart.imaging.decoding import check_readable
from tellapart.imaging.signatures import SUFFIXES, image_kind
from tellapart.labelling.collection import key_of
from tellapart.labelling.placing import Layout
from tellapart.labelling.session import Session
from tellapart.labelling.store import AnswerLog, Step


class Batch:
    """Images that are added with one label, or with none. Leaving the `with` block saves that label.

    A labelled image goes into its class's subfolder where the folder's layout allows one. Its label is also
    kept as a step, so it holds wherever the file lies.
    """

    def __init__(self, adder: Adder, label: str, together: bool) -> None:
        self._adder, self._label, self._together = adder, label, together
        self._keys: list[str] = []

    def __enter__(self) -> Batch:
        return self

    def __exit__(self, *error: object) -> None:
        scene = self._keys if self._together else []
        labels = dict.fromkeys(self._keys, self._label) if self._label else {}
        if labels or scene:
            self._adder.save(labels, scene)

    def add(self, name: str, content: bytes) -> Path:
        """Write one image, and tell where. A `DataError` gives the reason for leaving it out."""
        check_readable(content)
        key = key_of(content)
        path = self._adder.write(key, _file_name(name, content), content, self._label)
        self._keys.append(key)
        return path


class Adder:
    """Adds to a folder that was read as `dataset`. It has no `session` while the folder has no images."""

    def __init__(self, folder: Path, dataset: Dataset, store: AnswerLog, session: Session | None) -> None:
        self._folder, self._dataset, self._store, self._session = folder, dataset, store, session
        self._layout: Layout | None = None
        self._written: dict[str, tuple[Path, str]] = {}  # each new image's path and label, by key
        self._new_class_folders: set[str] = set()
        self._lock = threading.Lock()

    def write(self, key: str, name: PurePosixPath, content: bytes, label: str) -> Path:
        """An image that the folder has is not written again. It may get a label, if it has none."""
        with self._lock:
            path, earlier_label = self._find(key)
            if path and (earlier_label or not label):
                its_label = f", as {earlier_label}" if earlier_label else ""
                raise DataError(f"it is in the folder already{its_label}")
            if path is None:
                path = write_output(NewName(str(self._subfolder(label) / name.stem), name.suffix), content)
            self._written[key] = path, label
            return path

    def save(self, labels: dict[str, str], scene: list[str]) -> None:
        """Keep the new images' labels, by key. No image of the `scene` may be scored by another."""
        new_classes = self._new_class_folders.intersection(labels.values())
        ignored = dict.fromkeys(new_classes, False)
        self._store.add(Step(labels, fair=list(labels), added=True, scene=scene, ignored=ignored))

    def _find(self, key: str) -> tuple[Path | None, str]:
        """Where the folder has this image, and its label."""
        if key in self._written and self._written[key][0].exists():
            return self._written[key]
        if self._session is None or key not in self._session.images.rows:
            return None, ""
        images, answers = self._session.images, self._session.answers()
        row = images.rows[key]
        images.follow_renames([row])
        if not images.present[row]:
            return None, ""
        label = answers.labels[row]
        return Path(*images.paths([row])), "" if label == UNLABELLED else answers.classes[label]

    def _subfolder(self, label: str) -> Path:
        if self._layout is None:
            self._layout = Layout(self._folder, self._dataset)
            if self._session:
                self._session.save_assumptions()  # new files could change them
        way = None
        if label:
            way = self._class_folder(self._layout, label)
        subfolder = self._folder.joinpath(*way or self._layout.unsorted_folder())
        try:
            subfolder.mkdir(exist_ok=True)
        except OSError as error:
            raise unwritable(subfolder, error) from error
        return subfolder

    def _class_folder(self, layout: Layout, label: str) -> tuple[str, ...] | None:
        history = self._session.answers().history if self._session else None
        for own in layout.labels:
            if label == (history.class_for(own) if history else own):
                return layout.class_folder(own)
        way = layout.new_class_folder(label)
        if way:
            self._new_class_folders.add(label)
        return way


def _file_name(name: str, content: bytes) -> PurePosixPath:
    """The last step of the name, made safe, with a suffix that fits the content."""
    given = PurePosixPath(name.replace("\\", "/"))
    suffixes = SUFFIXES[image_kind(content) or "PNG"]
    suffix = given.suffix if given.suffix.lower() in suffixes else suffixes[0]
    return PurePosixPath(safe_name(given.stem or "image") + suffix)
