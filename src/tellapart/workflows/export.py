"""From a model to a plain graph for other runtimes."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, cast, get_args

import onnx
from onnx.shape_inference import InferenceError

from tellapart.core.errors import ModelError, UsageError, cause_of
from tellapart.core.files import has_mark, write_output
from tellapart.exporting.checking import Agreement, compare, drawn_images
from tellapart.exporting.instructions import ExportInput, describe_input, instructions
from tellapart.exporting.rewriting import PRODUCER, InputType, plain_model, rounds_to_integers
from tellapart.model.card import EXPORT_KEY
from tellapart.model.file import ModelFile
from tellapart.workflows.guards import Inputs, OutputKind
from tellapart.workflows.model import Model, load

EXPORT = OutputKind(".onnx", b"\x12%c%s" % (len(PRODUCER), PRODUCER.encode()))  # ONNX's producer_name field

# How far an export's usual answer may be from its model's.
FLOAT_TOLERANCE = 0.001
INTEGER_TOLERANCE = 0.25  # 8-bit layers round, and odd images such as the drawn ones feel that most


@dataclass(frozen=True)
class Export:
    """What `export` wrote, and what another program must know to use it.

    Attributes:
        output: The file's path.
        input: The tensor that it takes, and how to make one from an image.
        classes: The class names, in the order of the probabilities.
        thresholds: The model's thresholds for the verdicts.
        multi_label: Whether an image may have several labels.
        class_thresholds: The probability from which a class is answered, for each that has such a threshold.
        instructions: All of that as lines of text.
        check: How closely it answers as the model does.
    """

    output: str
    input: ExportInput
    classes: tuple[str, ...]
    thresholds: dict[str, Any]
    multi_label: bool
    class_thresholds: dict[str, float]
    instructions: tuple[str, ...]
    check: Agreement


def export(
    model: Model | str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    input_type: str = "float32",
    overwrite: bool = False,
) -> Export:
    """Write a model as a plain ONNX graph, for runtimes such as OpenCV, OpenVINO and a browser's.

    The graph takes one image at the model's own size, and works in floats. Its answers are checked against
    the model's before it is written.

    Args:
        model: A `Model`, the path of one, or "digits" for the built-in model.
        output: Where to write it. An earlier export there is replaced.
        input_type: "float32" for 1 x C x H x W, or "uint8" for 1 x H x W x C. Both run from 0 to 255.
        overwrite: Whether to replace another ONNX file too. The model itself is never replaced.

    Raises:
        UsageError: If `output` is the model, or a file that should be kept.
        ModelError: If the model cannot be opened, or its export would answer differently.
        OutputError: If `output` cannot be written.
    """
    if input_type not in get_args(InputType):
        raise UsageError(f"The input type must be {' or '.join(get_args(InputType))}, not {input_type!r}.")
    input_type = cast(InputType, input_type)
    model = model if isinstance(model, Model) else load(model)
    path = Path(output)
    Inputs(model.path).check(path, EXPORT)
    if path.exists() and not (overwrite or has_mark(path, EXPORT.mark)):
        raise UsageError(f"{path} exists, and is not an export. Choose another name, or add --overwrite.")

    card = model.card
    given, thresholds = describe_input(card.preparation, input_type), asdict(card.thresholds)
    multi_label, by_class = card.decision.multi_label, card.class_thresholds
    facts = {
        "input": asdict(given),
        "classes": card.classes,
        "thresholds": thresholds,
        "multi_label": multi_label,
        "class_thresholds": by_class,
    }
    try:
        content, check = _checked_export(model.file, input_type, facts | {"backbone": card.backbone})
    except (ValueError, InferenceError) as error:
        raise ModelError(
            f"{model.path or 'The model'} cannot be exported: {cause_of(error)}. "
            "Run it in onnxruntime as it is, or train it with another recipe."
        ) from error
    write_output(path, content)
    lines = tuple(instructions(given, card))
    return Export(str(path), given, card.classes, thresholds, multi_label, by_class, lines, check)


def _checked_export(file: ModelFile, input_type: InputType, facts: dict[str, Any]) -> tuple[bytes, Agreement]:
    """The export's bytes, with `facts` as its metadata. Raises `ValueError` if it answers differently."""
    original, form = onnx.load_from_string(file.content), file.card.preparation
    plain = plain_model(original, form, input_type)
    plain.metadata_props.add(key=EXPORT_KEY, value=json.dumps(facts))
    content = plain.SerializeToString()
    check = compare(file, content, drawn_images(form))
    tolerance = INTEGER_TOLERANCE if rounds_to_integers(original.graph) else FLOAT_TOLERANCE
    if not (check.usual_difference <= tolerance and check.unfamiliarity_difference <= tolerance):
        raise ValueError("as a plain graph it gives other answers")
    return content, check
