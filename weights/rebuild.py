"""Rebuild the shipped weights: python -m weights.rebuild MNIST_FOLDER"""

import argparse
import multiprocessing
from pathlib import Path

import cv2
import torch

from tellapart.core.machine import cores
from weights import digits, glyphs, line_reader

SHIPPED = Path(__file__).parents[1] / "src" / "tellapart" / "weights"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="a folder with MNIST's gzipped IDX training files")
    parser.add_argument(
        "--fonts", type=Path, default=Path("/usr/share/fonts"), help="where to look for fonts"
    )
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--only", choices=["digits", "lines"])
    parser.add_argument("--steps", type=int, default=8000, help="of the line reader's training")
    parser.add_argument("--batch", type=int, default=32, help="lines in each step")
    arguments = parser.parse_args()

    arguments.out.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(0)  # the work is shared out by process
    device = "cuda" if torch.cuda.is_available() else "cpu"
    images, labels = glyphs.read_mnist(arguments.mnist)
    with multiprocessing.Pool(cores()) as pool:
        stock = glyphs.gather(images[: -digits.HELD_OUT], labels[: -digits.HELD_OUT], arguments.fonts, pool)
    if arguments.only != "digits":
        torch.manual_seed(0)
        net = line_reader.Reader().to(device, memory_format=torch.channels_last)
        checkpoint = arguments.out / "lines.checkpoint"
        line_reader.train(net, stock, arguments.steps, arguments.batch, max(0, cores() - 2), checkpoint)
        (arguments.out / "lines.onnx").write_bytes(line_reader.export(net))
        checkpoint.unlink(missing_ok=True)
    if arguments.only != "lines":
        model = digits.train(stock, images, labels, device)
        model.save(arguments.out / "digits.onnx")
        print(f"digits: {model.summary.validation.accuracy:.2%} of the held-out images")


if __name__ == "__main__":
    main()
