"""Small files for the tests of reading and writing."""

import io
import zipfile
from collections import Counter

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tellapart import formats
from tellapart.formats.ambiguity import AmbiguousDataError
from tellapart.formats.records.tfrecord_bytes import example_bytes, framed
from tellapart.imaging.decoding import decode


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def digits(count=12, side=8):
    """Images with a dark border, as digits have, and their labels."""
    images = noise(count, side, side)
    images[:, [0, -1]] = 0
    return images, [str(row % 3) for row in range(count)]


def smooth(count, height, width):
    """Colour images whose neighbouring pixels are alike, as in photos."""
    coarse = noise(count, 3, 3, 3)
    return np.stack([Image.fromarray(each).resize((width, height), Image.BICUBIC) for each in coarse])


def encoded(pixels, kind="PNG", **settings):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, kind, **settings)
    return file.getvalue()


def put(folder, *names):
    """A different small image under each name."""
    for seed, name in enumerate(names):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(noise(4, 4, seed=seed)))
    return folder


def zipped(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def read(path, **options):
    return formats.read(path, formats.ReadOptions(**options))


def labels(path, **options):
    return labels_in(read(path, **options))


def labels_in(dataset):
    return [dataset.label_text(row) or "" for row in range(len(dataset))]


def pixels_of(dataset):
    return np.stack([decode(original) for original in dataset.originals]).squeeze()


def contents(dataset):
    """Everything that a round trip must keep, whatever the order."""
    images = [decode(original) for original in dataset.originals]
    rows = zip(labels_in(dataset), dataset.parts.tolist(), images, strict=True)
    return sorted((label, part, image.shape, image.tobytes()) for label, part, image in rows)


TABLE_KINDS = ["csv", "xlsx", "spaced", "pixels", "parquet", "parquet list", "npz", "tfrecord"]


def table(folder, kind, name="data", **columns):
    """A file of this kind with an image for each row of these columns."""
    count = len(next(iter(columns.values())))
    images = digits(count)[0]
    files = [f"{name}{row}.png" for row in range(count)]
    path = folder / f"{name}.{kind.split()[0]}"
    if kind in ("csv", "xlsx", "spaced", "parquet list"):
        put(folder, *files)
        columns = {"file": files} | columns
    elif kind == "pixels":
        columns |= {f"pixel{place}": values for place, values in enumerate(images.reshape(count, -1).T)}
    elif kind == "parquet":
        columns |= {"image": list(map(encoded, images))}
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    if kind == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    elif kind.startswith("parquet"):
        pq.write_table(pa.table(columns), path)
    elif kind == "npz":
        np.savez(path, images=images, **columns)
    elif kind == "tfrecord":
        features = [dict(zip(columns, (str(cell).encode() for cell in row), strict=True)) for row in rows[1:]]
        examples = [each | {"img_raw": image.tobytes()} for each, image in zip(features, images, strict=True)]
        path.write_bytes(b"".join(framed(example_bytes(example)) for example in examples))
    else:
        gap = " " if kind == "spaced" else ","
        path.write_text("".join(gap.join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def counts(dataset):
    """The number of images for each label; "cat test" for those in the test part."""
    parts = ("", " val", " test")
    return Counter(label + parts[part] for label, part in zip(labels_in(dataset), dataset.parts, strict=True))


def first_remedy(path, **options):
    """The options that the refusal of this data proposes first, with those that were given."""
    with pytest.raises(AmbiguousDataError) as refusal:
        read(path, **options)
    arguments = iter(refusal.value.remedies[0].arguments)
    for flag in arguments:
        name = flag.removeprefix("--").replace("-", "_")
        if name in ("pattern", "exclude"):
            options[name] = [*options.get(name, ()), next(arguments)]
        else:
            options[name] = name in ("by_folder", "multi_label") or next(arguments)
    return options


def pets(form):
    """The form for each of 12 images, with {n}, a {pet} of two, a {pair} of six, a {half} and a {part}."""
    return [
        form.format(
            n=n, pet=("cat", "dog")[n % 2], pair=n // 2, half=n // 6, part="train" if n < 8 else "test"
        )
        for n in range(12)
    ]


def written(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
