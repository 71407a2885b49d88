"""What writing a convnet in 8-bit integers does to its answers: python -m benchmarks.integers [FOLDER]

Each network is trained once, and scored both ways. MNIST's is too small to be written in integers by default.
The models are kept in FOLDER, if one is given.
"""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch.nn.functional import cross_entropy

import tellapart
from benchmarks.harness import DATA, FASHION, print_header, print_row
from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.ink.preparing import prepare_and_redraw
from tellapart.model.assembly import bare_graph
from tellapart.model.runner import Runner
from tellapart.recipes.convnet import recipe
from tellapart.recipes.convnet.network import ConvNet
from tellapart.recipes.loop import as_batch

SETS = [DATA / "mnist", DATA / "gtsrb.zip", DATA / "chinese-numerals.zip", FASHION]


def trained(dataset):
    """A model in integers, and the network that it was written from."""
    spy = mock.patch.object(
        ConvNet, "write_in_integers", autospec=True, side_effect=ConvNet.write_in_integers
    )
    with spy as calls, mock.patch.object(recipe, "INTEGER_COST", 0):
        return tellapart.train(dataset, recipe="convnet", ink=False), calls.call_args.args[0]


@torch.no_grad()
def main(folder=None):
    print_header("data", "images", "right in floats", "in integers", "answers changed", "loss", "in integers")
    for data in SETS:
        dataset = formats.read(data)
        with torch.enable_grad():
            model, network = trained(dataset)
        if folder:
            model.save(Path(folder, f"{data.stem}.onnx"))
        form, rows = model.card.preparation, dataset.rows(Part.TEST)
        pixels, labels = prepare_and_redraw(dataset, rows, form).pixels, torch.tensor(dataset.labels[rows])
        floats = torch.cat([network(as_batch(batch)) for batch in torch.tensor(pixels).split(64)])
        both = floats, torch.tensor(Runner(bare_graph(network.write, form))(pixels)[0])
        answers = [logits.argmax(1) for logits in both]
        print_row(
            data.stem,
            f"{len(rows):,}",
            *(f"{np.count_nonzero(given == labels):,}" for given in answers),
            np.count_nonzero(answers[0] != answers[1]),
            *(f"{cross_entropy(logits, labels):.4f}" for logits in both),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
