"""Running a model over a dataset of any size, a chunk of images at a time."""

from collections import deque
from collections.abc import Iterator

from tellapart.core.dataset import Dataset, Pixels, Rows
from tellapart.core.events import Listener, Note, Progress, ignore
from tellapart.imaging.batches import Prepared, with_array_levels
from tellapart.ink.preparing import prepare_and_redraw
from tellapart.model.file import Answers, ModelFile
from tellapart.model.runner import Stream

CHUNK_BYTES = 8 * 2**20  # of pixels and probabilities at a time, which bounds memory
CHUNK_IMAGES = 512  # few, since other cores wait while the first are decoded
HEAVY_CHUNK_IMAGES = 64  # for a pretrained backbone, so that progress shows every few seconds
_PROBABILITY_BYTES = 4


def answer_rows(
    file: ModelFile, dataset: Dataset, rows: Rows, listener: Listener, stream: Stream | None = None
) -> Iterator[tuple[Prepared, Answers]]:
    """Each chunk's images and the model's answers. One chunk is decoded while the last is answered."""
    form = with_array_levels(file.card.preparation, dataset)
    heavy = file.card.backbone is not None
    image_bytes = form.height * form.width * form.channels + _PROBABILITY_BYTES * len(file.card.classes)
    size = min(HEAVY_CHUNK_IMAGES if heavy else CHUNK_IMAGES, 1 + CHUNK_BYTES // image_bytes)
    starts = range(0, len(rows), size)
    waiting: deque[Prepared] = deque()  # decoded, and not yet answered

    # Progress follows the slower work: decoding, unless a backbone answers.
    def report(done: int) -> None:
        listener(Progress("predicting", min(done, len(rows)), len(rows)))

    def decode(start: int) -> Pixels:
        def report_decoding(event: Progress | Note) -> None:
            if isinstance(event, Progress):
                report(start + event.done)

        prepared = prepare_and_redraw(
            dataset, rows[start : start + size], form, ignore if heavy else report_decoding
        )
        waiting.append(prepared)
        if not heavy:
            report(start + size)
        return prepared.pixels

    for start, answers in zip(starts, file.answer_each(map(decode, starts), stream), strict=True):
        yield waiting.popleft(), answers
        if heavy:
            report(start + size)
