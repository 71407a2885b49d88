import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tellapart import OutputError, UsageError
from tellapart.core.files import NewName, atomic_write, check_writable, protect_inputs, write_output


def test_a_full_disk_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out.csv").write_bytes(b"earlier")
    check_writable(path)
    with pytest.raises(OutputError, match=r"out\.csv.*Free some space"), atomic_write(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize("output", ["", "data", "data/cat", "data/cat/1.png"])
def test_an_input_is_not_replaced_from_above_or_within(tmp_path, output):
    (tmp_path / "data/cat").mkdir(parents=True)
    (tmp_path / "data/cat/1.png").write_bytes(b"pixels")
    with pytest.raises(UsageError):
        protect_inputs(tmp_path / output, [tmp_path / "data"], b"mark")


def test_an_earlier_output_among_the_inputs_is_replaced_unless_it_is_one(tmp_path):
    (path := tmp_path / "out.csv").write_bytes(b"mark")
    protect_inputs(path, [tmp_path], b"mark")
    with pytest.raises(UsageError):
        protect_inputs(path, [path], b"mark")


@pytest.mark.parametrize("hard_links", [True, False])
def test_writers_that_want_one_name_at_once_each_get_their_own(tmp_path, monkeypatch, hard_links):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    name, contents = NewName(str(tmp_path / "photos"), ".onnx"), [b"%d" % number for number in range(16)]
    with ThreadPoolExecutor(len(contents)) as pool:
        paths = list(pool.map(lambda content: write_output(name, content), contents))
    assert [path.read_bytes() for path in paths] == contents
    assert sorted(tmp_path.iterdir()) == sorted(paths)
