"""What a program must do around an export: prepare its input, and read its outputs."""

from dataclasses import dataclass
from typing import Any

from tellapart.exporting.rewriting import INPUT, InputType
from tellapart.imaging.levels import FULL_RANGE
from tellapart.imaging.preparation import PADDING_LEVEL, Ink, Levels, Preparation
from tellapart.model.card import Card


@dataclass(frozen=True)
class ExportInput:
    """The tensor that an export takes. Its values run from 0 to 255.

    Attributes:
        name: The input's name in the graph.
        type: "float32" or "uint8".
        layout: "NCHW" or "NHWC", the order of the sides in `shape`.
        colour: "grey", or "RGB" for three channels in that order.
        levels: The values in a 16-bit image that become 0 and 255.
        ink: If the model learnt pen strokes, how they looked: their usual measures, as shares of the frame.
        padding: If images keep their shape and are not stretched, the level of the ground around them.
    """

    name: str
    type: InputType
    layout: str
    shape: tuple[int, int, int, int]
    height: int
    width: int
    colour: str
    levels: Levels
    ink: dict[str, Any] | None
    padding: int | None


def describe_input(form: Preparation, input_type: InputType) -> ExportInput:
    layout, shape = "NCHW", (1, form.channels, form.height, form.width)
    if input_type == "uint8":
        layout, shape = "NHWC", (1, form.height, form.width, form.channels)
    colour = "grey" if form.channels == 1 else "RGB"
    ink = _usual_measures(form.ink) if form.ink else None
    levels = form.levels or FULL_RANGE
    padding = PADDING_LEVEL if form.padded else None
    return ExportInput(
        INPUT, input_type, layout, shape, form.height, form.width, colour, levels, ink, padding
    )


def _usual_measures(ink: Ink) -> dict[str, Any]:
    strongest = ink.ground.usual + (ink.contrast.usual if ink.light else -ink.contrast.usual)
    return {
        "ground_level": round(ink.ground.usual),
        "ink_level": min(255, max(0, round(strongest))),
        "size": ink.size.usual,
        "stroke": ink.stroke.usual,
        "x": ink.x.usual,
        "y": ink.y.usual,
    }


def instructions(given: ExportInput, card: Card) -> list[str]:
    """Lines of text, for whoever writes that program."""
    shape = " x ".join(map(str, given.shape))
    return [
        f"Input `{given.name}`: {given.type}, {shape} ({given.layout}), from 0 to 255. For each image:",
        *(f"  {number}. {step}" for number, step in enumerate(_steps(given, card.preparation), 1)),
        f"Output `probabilities`: 1 x {len(card.classes)}, for these classes in order:",
        f"  {', '.join(card.classes)}",
        "Output `unfamiliarity`: one number.",
        *_answer(card),
        *_verdicts(card),
    ]


def _steps(given: ExportInput, form: Preparation) -> list[str]:
    steps = ["Decode it upright, with any transparency flattened."]
    if form.levels:
        black, white = form.levels
        steps.append(f"If it has 16 bits, scale {black} to 0 and {white} to 255, and clip.")
    if form.channels == 1:
        steps.append("Make it grey: 0.299 red + 0.587 green + 0.114 blue.")
    else:
        steps.append(
            "Put its channels in the order red, green, blue. OpenCV decodes them the other way round."
        )
    if ink := given.ink:
        steps.append(
            f"Unless it is like the training images, redraw its ink: level {ink['ink_level']} on a ground of "
            f"{ink['ground_level']}, with the character {ink['size']:.0%} of the frame long, strokes "
            f"{ink['stroke']:.1%} wide, and its centre of mass {ink['x']:.0%} across and {ink['y']:.0%} down."
        )
    how = "Resize it, keeping its shape, to fit inside" if form.padded else "Stretch all of it to"
    steps.append(
        f"{how} {given.width} wide and {given.height} high, with an antialiased filter: "
        "Pillow's BILINEAR or, nearly as good for shrinking, OpenCV's INTER_AREA."
    )
    if form.padded:
        steps.append(f"Centre it on a ground of that size, with the level {PADDING_LEVEL}.")
    return steps


def _answer(card: Card) -> list[str]:
    """How to read the probabilities, unless the likeliest class is the answer."""
    if card.decision.multi_label:
        return [
            "Answer: every label whose probability is at least its threshold:",
            *(f"  {name} {threshold:.9g}" for name, threshold in card.class_thresholds.items()),
        ]
    return [
        f"Answer: {name} if its probability is at least {threshold:.9g}; else the likeliest other class."
        for name, threshold in card.class_thresholds.items()
    ]


def _verdicts(card: Card) -> list[str]:
    accept, unfamiliar = card.thresholds.accept, card.thresholds.unfamiliar
    rules = []
    if unfamiliar is not None:
        rules.append(f"unfamiliar if unfamiliarity is over {unfamiliar:.6g}")
    confidence = "the answer's probability" if card.decision.thresholds else "the largest probability"
    if card.decision.multi_label:
        confidence = "the product of p for each label that is answered, and 1 - p for each other,"
    if accept is not None:
        rules.append(f"accept if {confidence} is at least {accept:.6g}")
    return [f"Verdict: {'; else '.join([*rules, 'review'])}."]
