"""Transfer learning against the DINOv2 probe: python -m benchmarks.transfer [PART...] [--full]

The probe is timm's small DINOv2 at 224 pixels in float32, then scikit-learn's logistic regression. Its
embedding is timed on a few hundred images and scaled, with nothing added for starting or for its head.
`--full` runs all of it, which gives its accuracy too.
"""

import argparse
import io
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import DATA, print_header, print_row, run_tellapart
from tellapart.core.events import ignore
from tellapart.core.machine import cores
from tellapart.embedding.backbone import REVISIONS, SMALL
from tellapart.embedding.weights import find_weights
from tellapart.recipes.transfer.plan import PLANS

CIFAR = DATA / "cifar100-11k.zip"
PROBE_BATCH = 8  # quicker on a processor than larger batches
PROBE_SAMPLE = 200
PARTS = (*PLANS, "trashnet")


def members(archive):
    return sorted(name for name in archive.namelist() if name.endswith((".png", ".jpg")))


def probe(full):
    """Its seconds on cifar100-11k, and its accuracy if run in full."""
    import timm
    import torch
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    torch.set_num_threads(cores())
    network = timm.create_model(f"hf-hub:{SMALL}@{REVISIONS[SMALL]}", pretrained=True, img_size=224).eval()
    mean, deviation = (torch.tensor(network.pretrained_cfg[name]) for name in ("mean", "std"))

    @torch.inference_mode()
    def embed(batch):
        images = [Image.open(io.BytesIO(archive.read(name))).convert("RGB") for name in batch]
        pixels = torch.tensor(np.stack([image.resize((224, 224)) for image in images]))
        return network(((pixels / 255 - mean) / deviation).permute(0, 3, 1, 2)).numpy()

    with zipfile.ZipFile(CIFAR) as archive:
        names = members(archive)
        embed(names[:PROBE_BATCH])
        count, began = len(names) if full else PROBE_SAMPLE, time.perf_counter()
        features = np.concatenate(
            [embed(names[at : at + PROBE_BATCH]) for at in range(0, count, PROBE_BATCH)]
        )
    if not full:
        return (time.perf_counter() - began) * len(names) / count, None
    parts, labels = np.array([name.split("/")[:2] for name in names]).T
    train = parts == "train"
    head = make_pipeline(StandardScaler(), LogisticRegression(alpha=100, max_iter=300))
    accuracy = head.fit(features[train], labels[train]).score(features[~train], labels[~train])
    return time.perf_counter() - began, accuracy


def cifar(efforts, recipe, full):
    baseline, accuracy = probe(full)
    print_header("cifar100-11k", "test accuracy", "whole command", "speed against the probe", "peak memory")
    print_row("DINOv2 probe", f"{accuracy:.1%}" if full else "", f"{baseline:.0f} s", "1x", "")
    for effort in efforts:
        find_weights(PLANS[effort].backbone, ignore)  # the download is not timed
        with tempfile.TemporaryDirectory() as folder:
            options = ("--recipe", recipe, "--effort", effort, "-o", Path(folder) / "model.onnx")
            run = run_tellapart("train", CIFAR, *options, cache=Path(folder) / "cache")
            cells = f"{run.seconds:.0f} s", f"{baseline / run.seconds:.1f}x", f"{run.peak_mb:.0f} MB"
            print_row(f"`{effort}`", f"{run.json['test_accuracy']:.1%}", *cells)
            if effort == "normal":
                run = run_tellapart("train", fifty_more(Path(folder)), *options, cache=Path(folder) / "cache")
                print_row(
                    "then 50 more images, no test part",
                    "",
                    f"{run.seconds:.0f} s",
                    "",
                    f"{run.peak_mb:.0f} MB",
                )


def fifty_more(folder):
    """A folder of the training images and 50 others. The model that it gives is not scored."""
    with zipfile.ZipFile(CIFAR) as archive:
        names = members(archive)
        train = [name for name in names if name.startswith("train/")]
        for name in train + [name for name in names if name.startswith("test/")][::60]:
            path = folder / "more" / name.partition("/")[2]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.read(name))
    return folder / "more"


def trashnet(recipe):
    """Five folds, each a whole run that never sees its test images."""
    from sklearn.model_selection import StratifiedKFold

    with zipfile.ZipFile(DATA / "trashnet-300.zip") as archive, tempfile.TemporaryDirectory() as folder:
        names, scores = np.array(members(archive)), []
        splits = StratifiedKFold(5, shuffle=True, random_state=0).split(
            names, [n.split("/")[0] for n in names]
        )
        for number, (train, test) in enumerate(splits):
            data = Path(folder) / str(number)
            archive.extractall(data / "train", names[train].tolist())
            archive.extractall(data / "test", names[test].tolist())
            arguments = ("train", data, "--recipe", recipe, "-o", data.with_suffix(".onnx"))
            scores.append(run_tellapart(*arguments, cache=Path(folder) / "cache").json["test_accuracy"])
    print_header("trashnet-300", "accuracy", "by fold")
    print_row("`normal`", f"{np.mean(scores):.1%}", ", ".join(f"{score:.0%}" for score in scores))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--recipe", choices=("auto", "transfer"), default="auto")
    parser.add_argument("--full", action="store_true", help="run the probe on every image")
    options = parser.parse_args()
    parts = options.parts or PARTS
    if efforts := [part for part in parts if part in PLANS]:
        cifar(efforts, options.recipe, options.full)
    if "trashnet" in parts:
        trashnet(options.recipe)


if __name__ == "__main__":
    main()
