"""What the figures say to do next, in plain words. Each rule speaks only when its figure is clear."""

import difflib
from collections.abc import Iterator

import numpy as np

from tellapart.core.intervals import interval
from tellapart.core.wording import NAMES_SHOWN, counted, percent
from tellapart.quality.report.findings import Findings

FEW = 3  # mistakes, below which a pattern is chance; also how many names a sentence lists
NOTABLE = 0.05  # the share of the errors from which one pair of classes is worth working on
VAGUE = 0.1  # the width of an interval that is worth a warning
MANY_UNFAMILIAR = 0.1  # twice the most that images like the training ones get
POOR_CALIBRATION = 0.05  # the gap between mean confidence and accuracy that is worth a warning
ALIKE = 0.8  # by difflib's ratio; two names this close may be one name, spelt two ways
SURE = 0.95  # a mistake with this much confidence is often a wrong label


def advise(findings: Findings) -> list[str]:
    """Most important first: whether the score can be believed, then what holds it down."""
    rules = (
        _doubts,
        _promises,
        _shift,
        _pairs,
        _weak_classes,
        _weak_labels,
        _sure_mistakes,
        _verdicts,
        _calibration,
        _effort,
    )
    return [line for rule in rules for line in rule(findings)]


def named_classes(findings: Findings, advice: list[str]) -> list[int]:
    """The classes that `advice` quotes, in the order in which it does."""
    text = " ".join(advice)
    places = {label: text.find(f"“{name}”") for label, name in enumerate(findings.card.classes)}
    return sorted((label for label, place in places.items() if place >= 0), key=places.__getitem__)


def left_out(findings: Findings) -> str | None:
    """A warning that the score does not cover all the data, if that is so."""
    if findings.score.multi_label and findings.unknown_classes:
        return (
            f"These figures leave out {_names(list(findings.unknown_classes))}: the model has no such label."
        )
    if not findings.skipped:
        return None
    warning = f"These figures leave out {counted(len(findings.skipped), 'image')}, listed under Skipped."
    unknown = findings.unknown_classes
    if not unknown:
        return warning
    known = {name.casefold(): name for name in findings.card.classes}
    names = []
    for name in unknown[:NAMES_SHOWN]:
        alike = difflib.get_close_matches(name.casefold(), known, 1, ALIKE)
        names.append(f"“{name}” (it has “{known[alike[0]]}”)" if alike else f"“{name}”")
    more = f" and {len(unknown) - NAMES_SHOWN:,} more" if len(unknown) > NAMES_SHOWN else ""
    return (
        f"{warning} The model has no class {', '.join(names)}{more}. "
        "Names must match exactly, so rename such a folder or label to have it scored."
    )


def _doubts(findings: Findings) -> Iterator[str]:
    score = findings.score
    low, high = score.interval
    if findings.trained_on:
        yield (
            f"The model was trained on about {percent(findings.trained_on, 0)} of these images, so every "
            "figure here flatters it. Score it on new images."
        )
    if high - low > VAGUE:
        yield (
            f"With so few images ({score.images}), the true accuracy may be anywhere from {percent(low, 0)} "
            f"to {percent(high, 0)}. Score it on more."
        )
    commonest = max(score.by_class, key=lambda entry: entry.images)
    has_other_classes = commonest.images < score.images
    if has_other_classes and not score.multi_label and commonest.images >= low * score.images:
        yield (
            f"Always answering “{commonest.name}” would score {percent(commonest.images / score.images)}, "
            "and the model is not clearly better. Go by each class's recall, and not by the accuracy."
        )
    if absent := [entry.name for entry in score.by_class if not entry.images]:
        yield f"These images say nothing about {_names(absent)}: there are none of them."


def _promises(findings: Findings) -> Iterator[str]:
    by_name = {entry.name: entry for entry in findings.score.by_class}
    for point in findings.card.scores.get("operating_points", ()):
        entry = by_name[point["name"]]
        if (
            entry.recall is not None
            and interval(entry.recall * entry.images, entry.images)[1] < point["wanted"]
        ):
            yield (
                f"Only {percent(entry.recall)} of “{entry.name}” is found here, short of the "
                f"{percent(point['wanted'])} asked for. That promise is for images like the training images."
            )


def _shift(findings: Findings) -> Iterator[str]:
    images, unfamiliar = findings.score.images, findings.tally("unfamiliar").images
    if interval(unfamiliar, images)[0] > MANY_UNFAMILIAR:
        yield (
            f"{percent(unfamiliar / images, 0)} of these images are unlike the training images. If the "
            "model will meet such images, add some to the training data."
        )
    before = findings.card.scores.get("validation_accuracy")
    count = findings.card.scores.get("validation_images")
    if before and count and findings.score.interval[1] < interval(round(before * count), count)[0]:
        yield (
            f"The model scored {percent(before)} on held-out images, and {percent(findings.score.accuracy)} "
            "here. Look for what differs between the two sets, such as the camera, the light or the writer."
        )


def _pairs(findings: Findings) -> Iterator[str]:
    if not findings.pairs or findings.pairs[0].mistakes < FEW:
        return
    worst, classes = findings.pairs[0], findings.card.classes
    first, second = classes[worst.first], classes[worst.second]
    if len(classes) == 2:
        was_chosen = bool(findings.card.decision.thresholds)
        if interval(worst.forward, worst.mistakes)[0] > 0.5 and not was_chosen:
            yield (
                f"{percent(worst.forward / worst.mistakes, 0)} of the errors are “{first}” taken for "
                f"“{second}”. More images of “{first}” should help most. To trade those errors for the other "
                "kind, train with --recall."
            )
        return
    if worst.mistakes < NOTABLE * findings.mistakes:
        yield (
            f"The errors are spread thin: the worst pair, “{first}” and “{second}”, causes only "
            f"{percent(worst.mistakes / findings.mistakes)} of them. "
            "More images of every class should help most."
        )
        return
    yield (
        f"“{first}” and “{second}” are confused most: these two classes cause "
        f"{percent(worst.mistakes / findings.mistakes, 0)} of the errors "
        f"({worst.mistakes:,} of {findings.mistakes:,}). Check their labels and add images that show the "
        "difference, or merge them if it does not matter."
    )


def _weak_classes(findings: Findings) -> Iterator[str]:
    score = findings.score
    if findings.card.decision.thresholds:  # then recall is a matter of where they were set
        return
    weak = []
    for entry in score.weakest(FEW):
        assert entry.recall is not None
        _, highest_recall = interval(round(entry.recall * entry.images), entry.images)
        if highest_recall < score.interval[0]:
            weak.append(f"“{entry.name}” ({percent(entry.recall, 0)})")
    if weak:
        yield f"Recall is clearly below average for {', '.join(weak)}. Add training images there first."


def _weak_labels(findings: Findings) -> Iterator[str]:
    if not findings.score.multi_label or findings.mistakes < FEW:
        return
    errors = (findings.labels != findings.answers).sum(axis=0)
    worst = int(errors.argmax())
    missed = int(np.sum(findings.labels[:, worst] > findings.answers[:, worst]))
    yield (
        f"“{findings.card.classes[worst]}” causes most errors: it is missed in {counted(missed, 'image')}, "
        f"and wrongly given to {errors[worst] - missed:,}. Check that every image that shows it is labelled "
        "with it, and add more. To miss fewer at the cost of false alarms, train with --recall."
    )


def _sure_mistakes(findings: Findings) -> Iterator[str]:
    sure = np.count_nonzero(findings.confidence[~findings.right] >= SURE)
    if sure >= FEW:
        yield (
            f"{sure:,} mistakes were made with at least {SURE:.0%} confidence. Look at the pictures below: "
            "the label may be what is wrong."
        )


def _verdicts(findings: Findings) -> Iterator[str]:
    thresholds = findings.card.thresholds
    asked = thresholds.accept_rate or 0
    images = findings.score.images
    accepted = findings.tally("accept")
    accepted_mistakes = accepted.images - accepted.right
    caught = findings.mistakes - accepted_mistakes
    if thresholds.accept is None:
        yield (
            "No answer is accepted, because training could not show that accepted answers would be right. "
            "It held out too few images, got too many of them wrong, or could not vouch for a rare class. "
            "If a class is rare, add images of it or leave it out. Otherwise train with more images, or with "
            "a lower --accept-rate."
        )
    elif accepted.images and interval(accepted.right, accepted.images)[1] < asked:
        yield (
            f"Accepted answers are right only {percent(accepted.right / accepted.images)} of the time here, "
            f"short of the {percent(asked)} asked for. Do not rely on verdicts for such images."
        )
    elif accepted.images and caught >= FEW:
        yield (
            f"Having a person check the {percent(1 - accepted.images / images)} of answers that are not "
            f"accepted would catch {percent(caught / findings.mistakes, 0)} of the errors."
        )


def _calibration(findings: Findings) -> Iterator[str]:
    confidence = float(findings.confidence.mean())
    gap = confidence - findings.score.accuracy
    chance_gap = findings.score.interval[1] - findings.score.accuracy
    if abs(gap) > POOR_CALIBRATION + chance_gap:
        yield (
            f"The model is {'over' if gap > 0 else 'under'}confident on these images: its confidence "
            f"averages {percent(confidence, 0)}, and {percent(findings.score.accuracy, 0)} are right."
        )


def _effort(findings: Findings) -> Iterator[str]:
    card = findings.card
    if not findings.mistakes:
        least, _ = findings.score.interval
        yield f"There are no mistakes, which puts the true accuracy above {percent(least)}."
    elif card.recipe in ("mlp", "lenet"):
        yield f"The {card.recipe} recipe is a baseline. Training without --recipe usually scores higher."
    elif card.effort != "best":
        yield f"This model was trained at --effort {card.effort}. A higher effort usually scores higher."


def _names(names: list[str]) -> str:
    more = f" and {len(names) - FEW:,} more classes" if len(names) > FEW else ""
    return ", ".join(f"“{name}”" for name in names[:FEW]) + more
