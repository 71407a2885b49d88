"""Opening a model file, and getting its answers for prepared images."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, MultiHot, Pixels
from tellapart.core.errors import ModelError
from tellapart.model.card import EXPORT_KEY, FORMAT, KEY, Card
from tellapart.model.runner import Runner, Stream

LIMIT_BYTES = 2**31  # protobuf's own

_CARD_START = b"\n%c%s\x12" % (len(KEY), KEY.encode())  # how protobuf frames the metadata's key
_STATED_FORMAT = re.compile(rb'"format"\s*:\s*(\d{1,9})')


@dataclass(frozen=True, eq=False)
class Answers:
    """A row for each image."""

    probabilities: Floats  # N x classes
    unfamiliarity: Floats
    labels: Labels | MultiHot  # the second if an image may have several
    confidence: Floats
    verdicts: NDArray[np.str_]


class ModelFile:
    """A checked model, ready to run. `content` is the file's bytes, and `name` is what errors call it."""

    def __init__(self, content: bytes, name: str = "The model") -> None:
        self.content = content
        _check_format(content, name)
        try:
            self._runner = Runner(content)
            metadata = self._runner.session.get_modelmeta().custom_metadata_map
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(
                f"{name} is damaged or is not an ONNX model. Give a whole file from `tellapart train`."
            ) from error
        if EXPORT_KEY in metadata:
            raise ModelError(
                f"{name} is from `tellapart export`, for other runtimes. Give the model it came from."
            )
        if KEY not in metadata:
            raise ModelError(f"{name} is an ONNX file, but not tellapart's. Make one with `tellapart train`.")
        classes = self._runner.session.get_outputs()[0].shape[-1]
        self.card = _read_card(metadata[KEY], content, classes, name)

    @classmethod
    def open(cls, path: Path) -> ModelFile:
        try:
            if path.stat().st_size >= LIMIT_BYTES:
                raise ModelError(
                    f"{path} is over 2 GB, so it is not a model. The model comes before the images."
                )
            return cls(path.read_bytes(), str(path))
        except OSError as error:
            raise ModelError(
                f"Cannot open the model {path}: {error.strerror}. Give a file from `tellapart train`."
            ) from error

    def answer(self, pixels: Pixels) -> Answers:
        """The answers for N x H x W x C prepared images."""
        (answers,) = self.answer_each([pixels])
        return answers

    def answer_each(self, chunks: Iterable[Pixels], stream: Stream | None = None) -> Iterator[Answers]:
        """The answers for each chunk of images. The next chunk is fetched while one is being answered.

        `stream` is another way to get the graph's outputs, such as from cached features.
        """
        no_outputs = [np.empty((0, len(self.card.classes)), np.float32), np.empty(0, np.float32)]
        for outputs in (stream or self._runner.stream)(chunks):
            probabilities, unfamiliarity, *_ = outputs or no_outputs
            labels = self.card.decision.answers(probabilities)
            confidence = self.card.decision.confidence(probabilities, labels)
            verdicts = self.card.thresholds.verdicts(confidence, unfamiliarity)
            yield Answers(probabilities, unfamiliarity, labels, confidence, verdicts)


def checksum(covered: bytes | memoryview) -> str:
    return xxhash.xxh3_64_hexdigest(covered)


def unsealed_text(card: Card) -> str:
    """The card as JSON, with room at its end for `sealed` to fill."""
    return json.dumps(card.to_json(), allow_nan=False).removesuffix("}") + " " * len(_seal(b""))


def sealed(content: bytes) -> bytes:
    """A file that ends in `unsealed_text`, with a checksum there of all that comes before it."""
    covered = content[: -len(_seal(b""))]
    return covered + _seal(covered)


def _seal(covered: bytes) -> bytes:
    return f', "checksum": {{"bytes": {len(covered):10}, "xxh3": "{checksum(covered)}"}}}}'.encode()


def _check_format(content: bytes, name: str) -> None:
    """Refuse a newer format. This searches the bytes, since onnxruntime may not open such a graph."""
    start = content.rfind(_CARD_START)
    stated = _STATED_FORMAT.search(content, start) if start >= 0 else None
    if stated and int(stated[1]) > FORMAT:
        raise ModelError(
            f"{name} has model format {int(stated[1])}, and this tellapart reads up to {FORMAT}. "
            "Upgrade to a newer tellapart."
        )


def _read_card(text: str, content: bytes, classes: int, name: str) -> Card:
    damaged = f"{name} is damaged, or was changed after training. Copy it again, or train it again."
    try:
        facts = json.loads(text)
        covered = memoryview(content)[: facts["checksum"]["bytes"]]
        whole = checksum(covered) == facts["checksum"]["xxh3"]
        if not whole or len(facts["classes"]) != classes:
            raise ModelError(damaged)
        return Card.from_json(facts)
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(damaged) from error
