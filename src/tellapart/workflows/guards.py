"""Keeping a command's outputs off the files that it reads."""

# os.path is several times quicker than pathlib, which shows on a list of many thousands of files.
# ruff: noqa: PTH112, PTH114, PTH118, PTH120

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tellapart.core.dataset import Dataset
from tellapart.core.errors import DataError
from tellapart.core.files import NewName, check_writable, has_mark, protect_inputs, protect_other_kinds
from tellapart.formats.options import DEFAULTS, ReadOptions
from tellapart.formats.registry import labels_file_of
from tellapart.formats.storage.nodes import DiskNode, reasons
from tellapart.formats.storage.stores import OnDemand
from tellapart.workflows.inputs import is_path


@dataclass(frozen=True)
class OutputKind:
    suffix: str | None  # an existing file with another suffix is kept, unless it has the mark
    mark: bytes  # found near the start of every output of this kind


MODEL = OutputKind(".onnx", b"\x12\x09tellapart")  # ONNX's producer_name field


class Inputs:
    """The files and folders that a command reads."""

    def __init__(self, *given: object, options: ReadOptions = DEFAULTS) -> None:
        """`given` is what the user passed. Whatever is not a path, such as an array, is passed over."""
        self._given = [_as_read(os.fspath(each)) for each in given if is_path(each)]
        if is_path(options.classes):
            self._given.append(Path(options.classes))
        if options.images and not os.path.isdir(options.images):  # an archive
            self._given.append(Path(options.images))
        self._options = options
        self._images: list[str] = []
        self._start = Path.cwd()  # a program may change its folder between training and saving

    def add(self, *datasets: Dataset) -> None:
        """Count the image files of opened data as inputs too, since a list or a link may lead anywhere."""
        for dataset in set(datasets):
            if isinstance(dataset.originals, OnDemand):
                self._images += [
                    item.source for item in dataset.originals.items if isinstance(item, DiskNode)
                ]

    def check(self, output: str | os.PathLike[str] | NewName, kind: OutputKind) -> None:
        """Refuse an output that cannot be written, or would replace an input or a file of another kind."""
        if isinstance(output, NewName):  # which replaces nothing
            check_writable(output.first_free())
            return
        path = Path(output)
        check_writable(path)
        self.protect(path, kind.mark)
        if kind.suffix:
            protect_other_kinds(path, kind.suffix, kind.mark)

    def protect(self, output: Path, mark: bytes | None = None) -> None:
        """Refuse an output that is an input or holds one. An earlier output, known by `mark`, may go."""
        if not os.path.lexists(output):
            return
        given = [self._start / path for path in self._given]
        protect_inputs(output, given, mark)
        if not has_mark(output, mark):
            protect_inputs(output, self._label_files(given))
            protect_inputs(output, [self._start / path for path in self._images_near(output)])

    def _label_files(self, given: list[Path]) -> list[str]:
        """The files that hold the labels of given files, as in MNIST's pairs."""
        found = []
        for path in filter(os.path.isfile, given):
            with suppress(DataError), reasons():  # reading the data reports what is wrong with it
                if labels := labels_file_of(DiskNode(str(path)), self._options):
                    found.append(labels.source)
        return found

    def _images_near(self, output: Path) -> list[str]:
        """The images that `output` could be or hold: those of its name, links, and one of each folder.

        Checking every image would be slow.
        """
        names = (output.name.lower(), output.resolve().name.lower())
        one_of_each_folder = {os.path.dirname(image): image for image in self._images}
        namesakes = [image for image in self._images if image.lower().endswith(names)]
        links = [image for image in self._images if os.path.islink(os.path.join(self._start, image))]
        return [*one_of_each_folder.values(), *namesakes, *links]


def _as_read(path: str) -> Path:
    """The path that the readers will open. They expand a `~` that no shell did."""
    return Path(path if os.path.lexists(path) else os.path.expanduser(path))  # noqa: PTH111
