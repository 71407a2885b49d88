import gzip

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tellapart import DataError
from tellapart.formats.building import label_texts
from tellapart.formats.tables import text_file
from tellapart.formats.tables import text_rows as cells
from tests.formats.samples import digits, labels, noise, pixels_of, read, smooth

IMAGES, LABELS = digits()
FLAT = IMAGES.reshape(len(IMAGES), -1).tolist()
NAMES = [f"pixel{number}" for number in range(64)]
FIRST = [[label, *row] for label, row in zip(LABELS, FLAT, strict=True)]
LAST = [[*row, label] for label, row in zip(LABELS, FLAT, strict=True)]
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in [["label", *NAMES], *FIRST])


def text(rows, delimiter=",", cell=str):
    return "".join(delimiter.join(map(cell, row)) + "\n" for row in rows)


def indexed(rows):
    return [[number, *row] for number, row in enumerate(rows)]


def scaled(form):
    return lambda value: value if isinstance(value, str) else form(value)


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 500)

    def save(content):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "t.csv"

    return save


FORMS = {
    "clean": CLEAN,
    "no header": text(FIRST),
    "label last": text(LAST),
    "label last, named": text([[*NAMES, "LABEL"], *LAST]),
    "unknown label name": text([["animal", *NAMES], *FIRST]),
    "numbered header": text([range(65), *FIRST]),
    "numbered header, label last": text([[*range(64), "Label"], *LAST]),
    "pandas index": text([["", "label", *NAMES], *indexed(FIRST)]),
    "pandas index, no names": text([["", *range(65)], *indexed(FIRST)]),
    "index, no header": text(indexed(LAST)),
    "names sorted": text(zip(*sorted(zip(["label", *NAMES], *FIRST, strict=True)), strict=True)),
    "label in the middle": text([*row[1:9], row[0], *row[9:]] for row in [["label", *NAMES], *FIRST]),
    "row numbers of R": text([["label", *NAMES], *indexed(FIRST)]),
    "pixels in one cell": text(
        [["emotion", "pixels"], *([row[0], text([row[1:]], " ").strip()] for row in FIRST)]
    ),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "savetxt": text(FIRST, " ", lambda value: f"{float(value):.18e}"),
    "mark and CRLF": "\ufeff" + text(FIRST).replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "quotes": text([["label", *NAMES], *FIRST], cell='"{}"'.format),
    "title": "My digits, 2024\n\n" + CLEAN,
    "padded title": "My digits" + "," * 64 + "\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n" + "," * 64 + "\n"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "no last line end": CLEAN.rstrip(),
    "joined files": CLEAN.replace("\n2,", "\n" + CLEAN.split()[0] + "\n2,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "floats": text(FIRST, cell=lambda value: f"{value}.0"),
    "0 to 1": text(FIRST, cell=scaled(lambda value: f"{value / 255:.4f}")),
    "decimal commas": text(FIRST, ";", scaled(lambda value: f"{value / 255:.4f}".replace(".", ","))),
    "quoted decimal commas": text(FIRST, cell=scaled(lambda value: f'"{value / 255:.4f}"'.replace(".", ","))),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_the_same_as_the_clean_file(save, form):
    dataset = read(save(FORMS[form]))
    assert label_texts(dataset) == LABELS
    assert (pixels_of(dataset) == IMAGES).all()


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Digits"], [], ["label", *NAMES], *FIRST]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert labels(tmp_path / "t.xlsx") == LABELS
    assert (pixels_of(read(tmp_path / "t.xlsx")) == IMAGES).all()


@pytest.mark.parametrize(
    "rows",
    [
        FLAT,
        [NAMES, *FLAT],
        [range(64), *FLAT],
        indexed(FLAT),
        [["", *NAMES], *indexed(FLAT)],
        [["id", *NAMES], *indexed(FLAT)],
        [["", *NAMES], *indexed(FLAT[:6]), *indexed(FLAT[6:])],
        [["", *NAMES], *([f"img{number}", *row] for number, row in enumerate(FLAT))],
        [[*NAMES, "__index_level_0__"], *([*row, number] for number, row in enumerate(FLAT))],
    ],
)
def test_a_table_without_labels_loses_no_row(save, rows):
    dataset = read(save(text(rows)))
    assert dataset.classes == ()
    assert "no labels" in dataset.notes[0]
    assert (pixels_of(dataset) == IMAGES).all()


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_labels_are_text(save, encoding):
    names = ["NA", "007", "7", "狗", "a, b"]
    rows = [[f'"{name}"', *row] for name, row in zip(names, FLAT, strict=False)]
    assert labels(save(text(rows).encode(encoding))) == names


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("paper", [0, 255, None])
def test_the_label_is_found_in_sorted_rows_on_any_paper(save, last, paper):
    images = smooth(90, 8, 8)[..., 0].reshape(90, 64)
    if paper is not None:
        images[:, [0, 1, -2, -1]] = paper
    names = [str(row // 30) for row in range(90)]
    rows = [[*row, name] if last else [name, *row] for name, row in zip(names, images.tolist(), strict=True)]
    assert labels(save(text(rows))) == names


@pytest.mark.parametrize("cell", ["256", "-1", "999", "1000", "x", "", "nan", "1 2"])
def test_a_bad_pixel_is_refused_with_its_place(save, cell):
    rows = [list(row) for row in FIRST]
    rows[8][20] = cell
    with pytest.raises(DataError, match=r"t\.csv, line 11, column 21 \(pixel19\)"):
        read(save("\n" + text([["label", *NAMES], *rows])))


@pytest.mark.parametrize("row", [0, 5, 11])
def test_a_short_row_is_refused_even_beside_a_long_one(save, row):
    rows = [list(row) for row in FIRST]
    rows[min(row + 1, 11)].append(0)
    rows[row] = rows[row][:64]
    with pytest.raises(DataError, match=f"line {row + 1}: 64 columns"):
        read(save(text(rows)))


def test_one_scale_holds_for_the_whole_table(save):
    dim = [["0", *[1] * 64]] * 5
    assert pixels_of(read(save(text(dim + FIRST))))[:5].max() == 1
    assert pixels_of(read(save(text(dim)))).min() == 255
    with pytest.raises(DataError, match="line 6"):
        read(save(text(dim + FIRST[:1])))


@pytest.mark.parametrize("planar", [False, True])
def test_colour_is_found_in_either_order(save, planar):
    images = smooth(6, 16, 16)
    stored = images.transpose(0, 3, 1, 2) if planar else images
    assert (pixels_of(read(save(text(stored.reshape(6, -1).tolist())))) == images).all()


@pytest.mark.parametrize("period", [1, 2, 4])
def test_a_fine_pattern_is_not_taken_for_another_layout(save, period):
    y, x = np.mgrid[:16, :16] // period
    images = np.stack([np.dstack([pattern % 2 * 150] * 3) for pattern in (x, y, x + y, y)])
    assert (pixels_of(read(save(text(images.reshape(4, -1).tolist())))) == images).all()


def test_other_shapes_need_the_option(save):
    path = save(text(row[:41] for row in FIRST))
    with pytest.raises(DataError, match="--shape"):
        read(path)
    assert pixels_of(read(path, shape="5x8", label_column="first")).shape == (12, 5, 8)


@pytest.mark.parametrize("shape", [(16, 64, 1), (16, 49, 1), (49, 16, 1), (18, 32, 3)])
def test_an_oblong_with_as_many_pixels_as_a_square_is_not_taken_for_it(save, shape):
    coarse = noise(8, 3, 6, shape[2]).squeeze()
    images = np.stack([Image.fromarray(each).resize(shape[1::-1], Image.BICUBIC) for each in coarse])
    with pytest.raises(DataError, match="--shape {}x{}x{}".format(*shape)):
        read(save(text(images.reshape(8, -1).tolist())))


def test_columns_are_limited(save, monkeypatch):
    monkeypatch.setattr(cells, "MAX_COLUMNS", 50)
    with pytest.raises(DataError, match="limit"):
        read(save(CLEAN))


@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text('0123456789,.-e"\n x', max_size=4))
def test_damage_gives_images_or_a_clear_error(tmp_path_factory, place, removed, added):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text(CLEAN[:place] + added + CLEAN[place + removed :])
    try:
        pixels = read(path).originals
    except DataError as error:
        assert "damaged.csv" in str(error)
    else:
        assert sum(np.array_equal(a[..., 0], b) for a in pixels for b in IMAGES) >= len(IMAGES) - 2


def test_a_mistyped_name_moves_no_pixels(save):
    assert np.array_equal(read(save(CLEAN.replace("pixel21", "pixel121"))).originals[..., 0], IMAGES)


def test_a_damaged_file_of_the_same_name_is_not_opened(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    (tmp_path / "a.csv.gz").write_bytes(b"\x1f\x8b\x08")
    assert labels(tmp_path / "a.csv") == LABELS


def test_labels_in_exponent_notation(save):
    assert labels(save(text([f"{label}E+00", *row] for label, *row in FIRST))) == LABELS
