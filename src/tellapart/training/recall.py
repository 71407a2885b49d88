"""What `--recall` asks of a run: valid classes, and enough held-out images to keep its promise."""

from collections.abc import Mapping
from typing import Any

from tellapart.core.dataset import Labels, MultiHot, Rows
from tellapart.core.errors import UsageError
from tellapart.core.wording import listed
from tellapart.model.decision import having
from tellapart.quality.operating_point import fewest_groups, independent_images

MOST_HELD_OUT = 0.4  # of the images; more would cost the model too much
SPARE = 1.25  # times the images that are needed, since a split does not give each class its exact share


def checked_recall(recall: Mapping[Any, object] | None, validation: float | None) -> dict[str, float]:
    """The share to find of each class, by name."""
    if recall is None:
        return {}
    if not isinstance(recall, Mapping):
        raise UsageError(f'recall takes a class and a share, such as {{"pneumonia": 0.99}}, not {recall!r}.')
    if recall and validation == 0:
        raise UsageError("--recall is set on held-out images, so it does not go with --validation 0.")
    return {str(name): _share(name, share) for name, share in recall.items()}


def _share(name: object, given: object) -> float:
    text = str(given).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise UsageError(
            f"The recall of {name} must be above 0 and below 1, such as 0.99, not {text}. "
            "No sample can promise that every image is found."
        )
    return share


def check_classes(recall: Mapping[str, float], classes: tuple[str, ...], *, multi_label: bool) -> None:
    for name in recall:
        if name not in classes:
            raise UsageError(f"--recall names {name}, which is no class. Choose from: {listed(classes)}.")
    if len(recall) > 1 and not multi_label:
        raise UsageError(
            "--recall takes one class where each image has one label, since what one class gains the others "
            "lose. Give it for the class that must not be missed."
        )


def share_to_hold_out(
    recall: Mapping[str, float], classes: tuple[str, ...], truth: Labels | MultiHot, groups: Rows
) -> float:
    """The share of the images that it takes to make each promise that can be made."""
    shares = [0.0]
    for name in recall.keys() & set(classes):
        available = independent_images(groups[having(truth, classes.index(name))])
        shares.append(SPARE * fewest_groups(recall[name]) / available)
    return max(share for share in shares if share <= MOST_HELD_OUT)
