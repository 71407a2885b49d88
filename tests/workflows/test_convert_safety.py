"""What happens around `convert` while it runs."""

import os
import signal
import subprocess
import sys

import pytest

import tellapart
from tellapart import OutputError
from tellapart.core.events import Progress
from tests.shapes import shapes, write_folders

# Stops for good, with part of the output written, until it is sent a signal.
STALLING_COMMAND = """
import time
from tellapart.cli.app import main
from tellapart.formats.writing import output as writing

def stall(*arguments):
    print("written", flush=True)
    time.sleep(600)

writing._swap = stall
main()
"""


@pytest.fixture
def data(tmp_path):
    return write_folders(tmp_path / "data", *shapes(2))


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("output", "arrival"),
    [("out/", "out/cat/1.png"), ("out/", "out"), ("out.zip", "out.zip"), ("out.zip", "out.zip/cat/1.png")],
)
def test_what_appears_at_the_output_meanwhile_is_kept(data, tmp_path, output, arrival, overwrite):
    def arrive(event):
        if isinstance(event, Progress):
            (tmp_path / arrival).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / arrival).write_bytes(b"someone's work")

    with pytest.raises(OutputError, match="appeared"):
        tellapart.convert(data, f"{tmp_path}/{output}", overwrite=overwrite, listener=arrive)
    assert (tmp_path / arrival).read_bytes() == b"someone's work"
    assert not list(tmp_path.glob(".*"))


def test_a_dataset_that_gains_other_files_meanwhile_is_not_overwritten(data, tmp_path):
    tellapart.convert(data, f"{tmp_path}/out/")
    notes = tmp_path / "out/notes.docx"
    with pytest.raises(OutputError, match="more than a dataset"):
        tellapart.convert(
            data, tmp_path / "out", overwrite=True, listener=lambda _: notes.write_bytes(b"mine")
        )
    assert notes.read_bytes() == b"mine"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_run_leaves_nothing_for_long_and_a_live_one_is_left_alone(data, tmp_path, name):
    command = [sys.executable, "-c", STALLING_COMMAND, "convert", data, f"{tmp_path}/out/"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"written\n"
            tellapart.convert(data, tmp_path / "beside.zip")
            assert len(list(tmp_path.glob(".*/**/*.png"))) == 6
        finally:
            process.send_signal(getattr(signal, name))
    if name == "SIGKILL":
        tellapart.load("digits").save(tmp_path / "any-output.onnx")
    assert not list(tmp_path.glob(".*"))
