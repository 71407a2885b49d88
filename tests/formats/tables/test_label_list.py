import os
import sys

import openpyxl
import pytest

from tellapart import DataError
from tellapart.formats.building import label_texts
from tellapart.formats.class_names import keep_spellings
from tellapart.formats.tables.spreadsheet import write_table
from tests.formats.samples import labels, put, read, zipped

CLEAN = "img (1).png 狗\nimg (2).png 猫\nsub/3.png big dog\n"
LABELS = ["狗", "猫", "big dog"]


@pytest.fixture
def folder(tmp_path):
    return put(tmp_path, "img (1).png", "img (2).png", "sub/3.png")


def listing(folder, text, name="label.txt", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \r\n\r\n", "\n\f\n"])
def test_encodings_and_line_ends(folder, encoding, end):
    assert labels(listing(folder, CLEAN.replace("\n", end), encoding=encoding)) == LABELS


def test_other_encodings(folder):
    assert labels(listing(folder, "img (1).png Äpfel\n", encoding="cp1252")) == ["Äpfel"]
    path = listing(folder, "img (1).png 猫\n", encoding="gbk")
    assert labels(path, encoding="gbk") == ["猫"]
    with pytest.raises(DataError, match="--encoding"):
        read(path, encoding="ascii")


@pytest.mark.parametrize(
    "text",
    [
        "img (1).png\t狗\nimg (2).png   猫\nsub\\3.png\t\tbig dog",
        "# my list\nfile label\n./IMG (1).PNG\u3000狗\nimg (2).png 猫\nsub/3.png big dog\n",
        '"img (1).png" 狗\n"img (2).png" 猫\nsub/3.png "big dog"\n',
        "img (1).png,狗\nimg (2).png, 猫\nsub/3.png,big dog\n",
        'Pets, 2024\n\n"LABEL";"File name"\n狗;img (1).png\n;\n猫;img (2).png\nbig dog;sub/3.png\n',
        ",x,animal\n0,img (1).png,狗\n1,img (2).png,猫\n2,sub/3.png,big dog\n",
        "id,width,class\nimg (1),4,狗\nimg (2),4,猫\n3,4,big dog\n",
        'file,label,remark\nimg\xa0(1).png,狗,"two\nlines"\nimg (2).png,猫\u200b,\nsub/3.png,big\xa0dog,\n',
        "filename,狗,猫,big dog\nimg (1).png,1,0,0\nimg (2).png,0,1,0\nsub/3.png,0,0,1\n",
        "C:\\old\\img (1).png 狗\nC:\\old\\img (2).png 猫\nC:\\old\\sub\\3.png big dog\n",
        "狗\timg (1).png\n猫\timg (2).png\nbig dog\tsub/3.png\n",
    ],
)
def test_lists_as_people_write_them(folder, text):
    dataset = read(listing(folder, text))
    assert (label_texts(dataset), dataset.skipped) == (LABELS, ())
    assert labels(folder) == LABELS


def test_labels_may_come_first_and_parts_last(folder):
    assert labels(listing(folder, "a img (1).png\nb sub/3.png\n")) == ["a", "b"]
    path = listing(folder, "img (1).png a train\nsub/3.png b test\n")
    assert (labels(path), read(path).parts.tolist()) == (["a", "b"], [0, 2])


def test_a_workbook_of_names(folder):
    book = openpyxl.Workbook()
    for row in [("file", "label"), ("img (1).png", 7), ("img (2).png", "007"), ("sub/3.png", "NA")]:
        book.active.append(row)
    book.save(folder / "labels.xlsx")
    assert labels(folder / "labels.xlsx") == labels(folder) == ["7", "007", "NA"]


def test_a_stray_cell_far_off_is_named_but_its_formatting_is_not(folder):
    book = openpyxl.Workbook()
    book.active.append(("img (1).png", "a"))
    book.active["AZ900000"].number_format = "0.0"
    book.save(folder / "labels.xlsx")
    assert labels(folder / "labels.xlsx") == ["a"]
    book.active["AZ900000"] = " "
    book.save(folder / "labels.xlsx")
    with pytest.raises(DataError, match="column AZ and row 900,000"):
        read(folder / "labels.xlsx")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
@pytest.mark.parametrize(
    "names",
    [["a\\b.png", "a/b.png", "c\nd.png", "c d.png"], ["e\tf.png", "g\rh.png", " i.png", "\udcb9.png"]],
)
def test_a_written_table_finds_files_of_any_name(tmp_path, names):
    put(tmp_path, *names)
    write_table(tmp_path / "t.csv", ["file", "label"], [[name, "x"] for name in names])
    assert read(tmp_path / "t.csv").sources == [str(tmp_path / name) for name in names]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep names as text")
def test_a_list_finds_files_whose_names_were_unpacked_as_gbk(tmp_path):
    put(tmp_path, *(os.fsdecode(name.encode("gbk")) for name in ("狗狗1.png", "老虎1.png")))
    assert labels(listing(tmp_path, "狗狗1.png a\n老虎1.png b\n")) == ["a", "b"]


def test_no_piece_of_a_name_becomes_a_label(tmp_path):
    put(tmp_path, "a.png", "a.png (2).png", "b.png")
    assert labels(listing(tmp_path, "a.png cat\na.png (2).png dog\n")) == ["cat", "dog"]
    for gap in "\t\n ":
        dataset = read(listing(tmp_path, f'file,label\n"a.png{gap}more",cat\nb.png,dog\n'))
        assert (label_texts(dataset), len(dataset.skipped)) == (["dog"], 1)
    with pytest.raises(DataError, match=r"line 2.*copy\.png.*quotes"):
        read(listing(tmp_path, "b.png\tcat\na\tcopy.png\n"))


def test_a_side_file_keeps_labels_that_look_like_floats(folder):
    for classes in (["1.0", "2.0"], ["1", "2"]):
        write_table(
            folder / "t.csv", ["file", "label"], zip(["img (1).png", "sub/3.png"], classes, strict=True)
        )
        keep_spellings(folder / "t.csv", classes)
        assert labels(folder / "t.csv") == classes


def test_a_missing_file_is_named_and_a_missing_label_is_none(folder):
    dataset = read(listing(folder, "img (1).png a\ngone.png b\nimg (2).png\n"))
    assert label_texts(dataset) == ["a", ""]
    assert [(entry.source, "line 2" in entry.reason) for entry in dataset.skipped] == [("gone.png", True)]


def test_names_resolve_in_the_one_subfolder_that_holds_them(tmp_path):
    put(tmp_path, "data/1.jpg", "data/2.jpg", "other/3.jpg")
    path = listing(tmp_path, "1.jpg a\n2.jpg b\n")
    assert read(path).sources == [str(tmp_path / "data/1.jpg"), str(tmp_path / "data/2.jpg")]
    assert labels(tmp_path) == ["a", "b", ""]
    put(tmp_path, "other/1.jpg", "other/2.jpg")
    for data in (path, tmp_path):
        with pytest.raises(DataError, match=r"ambiguous.*--images"):
            read(data)
    assert read(path, images=tmp_path / "other").sources[0] == str(tmp_path / "other/1.jpg")


def test_a_missing_file_is_not_filled_in_from_another_class(tmp_path):
    put(tmp_path, "a/1.png", "b/2.png")
    dataset = read(listing(tmp_path, "a/1.png a\na/2.png a\n"))
    assert (len(dataset), len(dataset.skipped)) == (1, 1)


def test_lists_give_parts(tmp_path):
    put(tmp_path, "train/1.png", "train/2.png", "test/1.png")
    path = listing(tmp_path, "train/1.png a\ntrain/2.png b\ntest/1.png b\n")
    assert read(path).parts.tolist() == [0, 0, 2]
    path.unlink()
    listing(tmp_path, "id,label\n1.png,a\n2.png,b\n", "train.csv")
    listing(tmp_path, "id,label\n1.png,a\n", "sample_submission.csv")
    assert (labels(tmp_path), read(tmp_path).parts.tolist()) == (["", "a", "b"], [2, 0, 0])


def test_a_list_inside_a_zip(tmp_path, folder):
    image = (folder / "sub/3.png").read_bytes()
    members = {
        "d/label.txt": "1.jpg 狗\n2.jpg 猫".encode("gbk"),
        "d/data/1.jpg": image,
        "d/data/2.jpg": image,
    }
    assert labels(zipped(tmp_path / "a.zip", members)) == ["狗", "猫"]


def test_a_list_that_contradicts_the_folders_is_refused(tmp_path):
    put(tmp_path, "cat/1.png", "dog/2.png", "loose.png")
    listing(tmp_path, "cat/1.png cat\nloose.png dog\n")
    assert labels(tmp_path) == ["cat", "dog", "dog"]
    listing(tmp_path, "cat/1.png dog\n")
    with pytest.raises(DataError, match="--by-folder"):
        read(tmp_path)
    assert labels(tmp_path, by_folder=True) == ["cat", "dog", ""]


def test_a_models_answers_are_not_taken_for_labels(tmp_path):
    put(tmp_path, "1.png")
    write_table(tmp_path / "out.csv", ["source", "label", "confidence"], [["1.png", "a", 0.9]])
    assert (labels(tmp_path), labels(tmp_path / "out.csv")) == ([""], ["a"])


def test_unclear_columns_are_refused(folder):
    path = listing(folder, "file,colour,size\nimg (1).png,red,big\n")
    with pytest.raises(DataError, match=r"colour or size.*--label-column"):
        read(path)
    assert labels(path, label_column="size") == ["big"]


def test_a_table_for_spreadsheets_keeps_formulas_as_text(tmp_path):
    put(tmp_path, "=a.png", "b.png", "c.png")
    write_table(tmp_path / "t.csv", ["file", "label"], [["=a.png", "@猫"], ["b.png", "-1"], ["c.png", "'=x"]])
    assert (
        tmp_path / "t.csv"
    ).read_bytes() == "\ufefffile,label\r\n'=a.png,'@猫\r\nb.png,-1\r\nc.png,''=x\r\n".encode()
    assert labels(tmp_path / "t.csv") == ["@猫", "-1", "'=x"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["猫", "狗"]),
        ("gbk", ["乗", "表情"]),  # the first ends in a backslash's byte
        ("gbk", [f"{letter}类" for letter in "ABCDEFGHIJ"]),
        ("cp1252", ["Größe", "Käse"]),
        ("cp1252", ["maçã", "coração"]),
    ],
)
def test_a_few_labels_repeated_in_a_code_page(folder, encoding, names):
    text = "".join(f"img (1).png {name}\n" for name in names * 20)
    assert labels(listing(folder, text, encoding=encoding)) == names * 20


def test_a_label_may_end_in_the_name_of_a_part(folder):
    text = "file,label\nimg (1).png,toy train\nimg (2).png,blood test\n"
    assert labels(listing(folder, text, name="labels.csv")) == ["toy train", "blood test"]


@pytest.mark.parametrize("label", ["5°C", "€5", "a \u2013 b", "it\u2019s", "10 \xb5m", "Öl", "½", "“a”"])
def test_signs_in_windows_1252(folder, label):
    assert labels(listing(folder, f"img (1).png,{label}\n", encoding="cp1252")) == [label]


@pytest.mark.parametrize(("encoding", "label"), [("cp949", "고양이"), ("cp932", "ねこ"), ("cp1251", "кошка")])
def test_a_list_in_another_script_is_not_garbled(folder, encoding, label):
    path = listing(folder, f"img (1).png,{label}\n", encoding=encoding)
    with pytest.raises(DataError, match=encoding):
        read(path)
    assert labels(path, encoding=encoding) == [label]


@pytest.mark.parametrize(
    ("limit", "text"),
    [
        ("list_text.MAX_LIST_BYTES", "1.png,a\n2.png,b\n"),
        ("list_text.MAX_LIST_LINES", "1.png,a\n" * 11),
        ("list_text.MAX_LIST_CELLS", "1.png,a\n" * 6),
        ("list_text.MAX_LIST_CELLS", "file,label,a,b\n1.png,a\n2.png,b\n3.png,b\n"),
    ],
)
def test_a_list_past_a_limit_is_refused(folder, monkeypatch, limit, text):
    monkeypatch.setattr(f"tellapart.formats.tables.{limit}", 10)
    with pytest.raises(DataError, match="limit"):
        read(listing(folder, text))


def test_a_number_picks_a_word_of_a_spaced_list(tmp_path):
    put(tmp_path, "1.png", "2.png")
    assert labels(listing(tmp_path, "1.png cat home\n2.png dog park\n"), label_column=3) == ["home", "park"]


def test_a_row_for_each_of_several_labels_is_refused(tmp_path):
    put(tmp_path, "0.png", "1.png", "2.png")
    with pytest.raises(DataError, match='several labels to 3 images, such as "a", "b"'):
        read(listing(tmp_path, "".join(f"{n}.png,{tag}\n" for n in range(3) for tag in "ab")))


def open_document(path, rows):
    sheet = f'<table:table table:name="s">{rows}</table:table>'
    members = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<a/>"}
    return zipped(path, members | {"content.xml": f"<office:spreadsheet>{sheet}</office:spreadsheet>"})


def test_an_oversized_sheet_is_not_called_damaged(folder):
    cell = '<table:table-cell office:value-type="string" office:string-value="sub/3.png"/>'
    row = f"<table:table-row>{cell}</table:table-row>"
    assert len(read(open_document(folder / "a.ods", row))) == 1
    gap = '<table:table-row table:number-rows-repeated="1000000"><table:table-cell/></table:table-row>'
    far = f'<table:table-row><table:table-cell table:number-columns-repeated="900"/>{cell}</table:table-row>'
    with pytest.raises(DataError, match="limit of 100,000,000 cells"):
        read(open_document(folder / "a.ods", row + gap + far))
