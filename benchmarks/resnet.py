"""ResNet-18, fine-tuned as fastai would: python -m benchmarks.resnet FOLDER [TAGS.csv]

FOLDER holds train/ and test/. As in fastai's `fine_tune`, a new head on pooled means and maxima learns for an
epoch. Then the whole network does, with lower rates for the body, in cycles of a few epochs, until one fails
to lower the loss on a random fifth of the training images.
With TAGS.csv, which has a 0/1 column for each label after `file` and `split`, it learns several labels.
"""

import csv
import json
import sys
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from torch import nn
from torch.nn import functional

SIZE, BATCH, RATE, CYCLE_EPOCHS = 224, 32, 2e-3, 4
MEAN, DEVIATION = (
    torch.tensor(values).view(3, 1, 1) for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
)


def read(folder, part, tags):
    paths = sorted((folder / part).glob("*/*"))
    images = np.stack([Image.open(path).convert("RGB").resize((SIZE, SIZE)) for path in paths])
    if tags:
        labels = torch.tensor([tags[path.relative_to(folder).as_posix()] for path in paths])
    else:
        labels = torch.tensor(np.unique([path.parent.name for path in paths], return_inverse=True)[1])
    return torch.tensor(images).permute(0, 3, 1, 2), labels


def augmented(images):
    """fastai's usual changes: a mirror, up to 10 degrees, 10% of zoom, and some light."""
    turn, zoom, light, mirror = torch.rand(4, len(images)) * 2 - 1
    cos, sin = ((1 - 0.1 * zoom.abs()) * wave(0.17 * turn) for wave in (torch.cos, torch.sin))
    rows = [cos * mirror.sign(), -sin, 0 * cos, sin * mirror.sign(), cos, 0 * cos]
    grid = functional.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), images.shape, align_corners=False)
    warped = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    return (warped * (1 + 0.2 * light.view(-1, 1, 1, 1))).clamp(max=255)


def main(folder, tags_file=None):
    began, tags = time.perf_counter(), None
    if tags_file:
        _, *rows = csv.reader(Path(tags_file).read_text(encoding="utf-8").splitlines())
        tags = {row[0]: list(map(float, row[2:])) for row in rows}
    torch.manual_seed(0)
    (images, labels), (test_images, test_labels) = (
        read(Path(folder), part, tags) for part in ("train", "test")
    )
    held, *rest = torch.randperm(len(labels)).chunk(5)
    learnt = torch.cat(rest)
    loss_of = functional.binary_cross_entropy_with_logits if tags else functional.cross_entropy
    body = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0, global_pool="catavgmax")
    head = nn.Sequential(
        *(nn.BatchNorm1d(1024), nn.Dropout(0.25), nn.Linear(1024, 512), nn.ReLU()),
        *(
            nn.BatchNorm1d(512),
            nn.Dropout(0.5),
            nn.Linear(512, labels.shape[1] if tags else int(labels.max()) + 1),
        ),
    )
    network = nn.Sequential(body, head).to(memory_format=torch.channels_last)

    def logits(batch):
        return network(((batch / 255 - MEAN) / DEVIATION).contiguous(memory_format=torch.channels_last))

    @torch.no_grad()
    def answers(some):
        network.eval()
        return torch.cat([logits(batch) for batch in some.split(BATCH)])

    def cycle(epochs, body_rate, head_rate):
        network.train()
        body.requires_grad_(body_rate > 0)
        steps = len(learnt) // BATCH
        optimiser = torch.optim.AdamW([{"params": part.parameters()} for part in network], betas=(0.9, 0.99))
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [body_rate, head_rate], epochs * steps)
        for _ in range(epochs):
            for batch in learnt[torch.randperm(len(learnt))].split(BATCH)[:steps]:
                optimiser.zero_grad()
                loss_of(logits(augmented(images[batch].float())), labels[batch]).backward()
                optimiser.step()
                schedule.step()
        return loss_of(answers(images[held]), labels[held]).item()

    least, epochs = cycle(1, 0, RATE), 1
    while (loss := cycle(CYCLE_EPOCHS, RATE / 10, RATE / 2)) < least:
        least, epochs = loss, epochs + CYCLE_EPOCHS
        seconds, processor_seconds = time.perf_counter() - began, time.process_time()
        scores = scores_of(answers(test_images), test_labels)
        # The last line is the result. Its times leave out the cycle that failed to improve.
        facts = {"epochs": epochs, "seconds": seconds, "processor_seconds": processor_seconds}
        print(json.dumps(facts | scores), flush=True)


def scores_of(logits, labels):
    if labels.ndim == 2:
        return {"mean_average_precision": average_precision_score(labels, logits)}
    answers = logits.argmax(1)
    accuracy = (answers == labels).float().mean().item()
    return {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy_score(labels, answers)}


if __name__ == "__main__":
    main(*sys.argv[1:])
