"""Opening a model file, and getting its answers for prepared images."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Pixels
from tellapart.core.errors import ModelError
from tellapart.model.card import FORMAT, KEY, Card
from tellapart.model.runner import Runner

LIMIT_BYTES = 1 << 31  # protobuf's own


@dataclass(frozen=True, eq=False)
class Answers:
    """A row for each image."""

    probabilities: Floats  # N x classes
    unfamiliarity: Floats
    labels: Labels
    confidence: Floats
    verdicts: NDArray[np.str_]


class ModelFile:
    def __init__(self, content: bytes, name: str = "The model") -> None:
        self.content = content
        try:
            self._runner = Runner(content)
            metadata = self._runner.session.get_modelmeta().custom_metadata_map
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(
                f"{name} is damaged or is not an ONNX model. Give a whole file from `tellapart train`."
            ) from error
        if KEY not in metadata:
            raise ModelError(f"{name} is an ONNX file, but not tellapart's. Make one with `tellapart train`.")
        self.card = _read_card(metadata[KEY], content, self._runner.session.get_outputs()[0].shape[-1], name)

    @classmethod
    def open(cls, path: Path) -> "ModelFile":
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
        if len(pixels):
            probabilities, unfamiliarity = self._runner(pixels)
        else:
            probabilities = np.empty((0, len(self.card.classes)), np.float32)
            unfamiliarity = np.empty(0, np.float32)
        confidence = probabilities.max(axis=1)
        verdicts = self.card.thresholds.verdicts(confidence, unfamiliarity)
        return Answers(probabilities, unfamiliarity, probabilities.argmax(axis=1), confidence, verdicts)


def checksum(graph: bytes | memoryview) -> str:
    return xxhash.xxh3_64_hexdigest(graph)


def _read_card(text: str, content: bytes, classes: int, name: str) -> Card:
    damaged = f"{name} is damaged, or was changed after training. Copy it again, or train it again."
    try:
        facts = json.loads(text)
        if facts["format"] > FORMAT:
            raise ModelError(
                f"{name} has model format {facts['format']}, and this tellapart reads up to {FORMAT}. "
                "Upgrade to a newer tellapart."
            )
        whole = checksum(memoryview(content)[: facts["checksum"]["bytes"]]) == facts["checksum"]["xxh3"]
        if not whole or len(facts["classes"]) != classes:
            raise ModelError(damaged)
        return Card.from_json(facts)
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(damaged) from error
