"""Reading and converting: against NumPy, pandas and torchvision, and at ten times the usual size.

    python -m benchmarks.formats [FOLDER] [csv] [photos] [small] [scaling]

The inputs are made in FOLDER and kept for the next run; "make" only makes them. Every timing is taken in
a new process and leaves out imports.
"""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import DATA, WRITTEN, print_header, print_row, time_code
from tellapart import formats
from tellapart.formats.building import label_texts
from tellapart.workflows.convert import convert

PHOTOS = 48
USUAL = 3_000  # colour images of 32x32, for the scaling table

OURS = """
import numpy as np
from tellapart.formats.tables import text_file
from tellapart.formats import reading
from tellapart.imaging.batches import prepare, survey
from tellapart.imaging.preparation import Preparation
from tellapart.workflows.convert import convert
"""
LOAD = """
dataset = reading.read(path)
rows = np.arange(len(dataset))
side = int(rest[0])
assert not prepare(dataset, rows, Preparation(side, side, survey(dataset, rows).channels)).skipped
"""
TORCHVISION = "import torch; from torchvision import datasets, transforms as T"
IMAGE_FOLDER = """
steps = T.Compose([T.Resize((int(rest[0]),) * 2), T.PILToTensor()])
loader = torch.utils.data.DataLoader(datasets.ImageFolder(path, steps), int(rest[1]), num_workers=2)
torch.cat([images for images, _ in loader])
"""


def measure(imports, work, *arguments, repeats=1):
    """The least seconds of the repeats, and the peak memory in MB."""
    runs = (time_code(imports, work, *arguments) for _ in range(repeats))
    return min((run.seconds, run.peak_mb) for run in runs)


def compare(title, ours, baselines):
    print_header(title, "seconds", "tellapart is faster by")
    print_row("tellapart", f"{ours:.2f}", "")
    for name, seconds in baselines.items():
        print_row(name, f"{seconds:.2f}", f"{seconds / ours:.1f}x")


def make(folder):
    if (folder / "made").exists():
        return
    mnist = formats.read(DATA / "mnist" / "train-images-idx3-ubyte.gz")
    rows = zip(label_texts(mnist), mnist.originals.reshape(len(mnist), -1), strict=True)
    with (folder / "mnist.csv").open("w") as file:
        file.writelines(f"{label},{','.join(map(str, row.tolist()))}\n" for label, row in rows)
    with zipfile.ZipFile(DATA / "cifar100-11k.zip") as archive:
        archive.extractall(
            folder / "cifar", [name for name in archive.namelist() if name.startswith("train")]
        )
    make_photos(folder / "photos")
    convert(folder / "cifar", folder / "cifar.npz")
    cifar = formats.read(folder / "cifar.npz")
    for times in (1, 10):
        chosen = np.arange(USUAL * times) * 7 % len(cifar)
        np.savez(folder / f"{times}.npz", images=cifar.originals[chosen], labels=cifar.labels[chosen])
    (folder / "made").touch()


def make_photos(folder):
    """Mosaics of 8 x 8 real photos at their own size, so that they hold a camera's detail and noise."""
    with zipfile.ZipFile(DATA / "trashnet-300.zip") as archive:
        tiles = [Image.open(archive.open(name)).convert("RGB") for name in archive.namelist()]
    for number in range(PHOTOS):
        photo = Image.new("RGB", (4000, 3000))
        for place in range(64):
            photo.paste(tiles[(number * 64 + place) % len(tiles)], (place % 8 * 501, place // 8 * 375))
        (folder / f"class{number % 2}").mkdir(parents=True, exist_ok=True)
        photo.save(folder / f"class{number % 2}" / f"{number}.jpg", quality=95)


def csv(folder):
    path = folder / "mnist.csv"
    calls = {
        "numpy.loadtxt": ("import numpy", "numpy.loadtxt(path, delimiter=',')"),
        "numpy.loadtxt, uint8": ("import numpy", "numpy.loadtxt(path, 'uint8', delimiter=',')"),
        "pandas.read_csv": ("import pandas", "pandas.read_csv(path, header=None)"),
    }
    baselines = {name: measure(*call, path, repeats=2)[0] for name, call in calls.items()}
    ours = measure(OURS, "reading.read(path)", path, repeats=2)[0]
    compare(f"MNIST as CSV, {path.stat().st_size / 1e6:.0f} MB", ours, baselines)


def against_image_folder(title, path, side, batch):
    turns = [
        (measure(OURS, LOAD, path, side)[0], measure(TORCHVISION, IMAGE_FOLDER, path, side, batch)[0])
        for _ in range(3)
    ]
    ours, baseline = np.min(turns, axis=0)
    compare(title, ours, {"ImageFolder, two workers": baseline})


def photos(folder):
    size = np.mean([path.stat().st_size for path in (folder / "photos").rglob("*.jpg")]) / 1e6
    against_image_folder(
        f"{PHOTOS} JPEGs of 12 megapixels and {size:.1f} MB, to 224x224", folder / "photos", 224, 4
    )


def small(folder):
    against_image_folder("11,000 PNGs of 32x32", folder / "cifar" / "train", 32, 256)


def scaling(folder):
    sizes = f"{USUAL:,} / {10 * USUAL:,} images"
    print_header(sizes, "write, s", "growth", "write, MB", "read, s", "growth", "read, MB")
    for name in WRITTEN:
        writes, reads = [], []
        for times in (1, 10):
            scratch = Path(tempfile.mkdtemp(dir=folder))
            writes.append(measure(OURS, "convert(path, rest[0])", folder / f"{times}.npz", scratch / name))
            reads.append(measure(OURS, LOAD, scratch / name, 32))
            shutil.rmtree(scratch)
        print_row(name.removeprefix("a"), *growth(*writes), *growth(*reads))


def growth(usual, large):
    return (
        f"{usual[0]:.2f} / {large[0]:.2f}",
        f"{large[0] / usual[0]:.1f}x",
        f"{usual[1]:.0f} / {large[1]:.0f}",
    )


def main():
    parts = {part.__name__: part for part in (make, csv, photos, small, scaling)}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(next((word for word in sys.argv[1:] if word not in parts), temporary))
        folder.mkdir(exist_ok=True)
        make(folder)
        for name in [word for word in sys.argv[1:] if word in parts] or parts:
            parts[name](folder)


if __name__ == "__main__":
    main()
