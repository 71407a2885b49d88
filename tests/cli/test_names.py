"""Names stay text in a terminal: they forge no line or column, and neither steer it nor turn it round."""

import os
import shutil
import subprocess

import pytest

from tellapart.cli.output import command_line, printable
from tests.pen import encoded, on_paper, write
from tests.shapes import shapes, write_folders

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")

ODD = "a\nFORGED\tb\r\x1b[2J\x85\u2028\u202e\u2067\u200f'c"
QUICK = ["--recipe", "mlp", "--set", "epochs=1"]


def test_no_command_prints_a_name_raw(run_cli, tmp_path):
    data = write_folders(tmp_path / ODD, *shapes(12, names=[f"x{ODD}x", "dot", "post"]))
    (data / "dot" / f"{ODD}.png").write_bytes(b"damaged")
    (tmp_path / f"{ODD}.jpg").write_bytes(encoded(on_paper(write("12"))))
    model = f"{ODD}.onnx"
    for words in (
        ["train", data, "-o", model, *QUICK],
        ["predict", model, data],
        ["evaluate", model, data],
        ["inspect", data, "--no-suspects"],
        ["convert", data, f"{ODD}.zip"],
        ["read", f"{ODD}.jpg"],
        ["inspect", f"absent{ODD}"],
        ["inspect", data, ODD],
    ):
        ran = run_cli(*words)
        assert "FORGED" in ran.out + ran.err, words
        for line in (ran.out + ran.err).split("\n"):
            assert not line.startswith("FORGED"), words
            assert line.replace("\t", "").isprintable(), words
        columns = {line.count("\t") + 1 for line in ran.out.splitlines()}
        assert columns <= {{"predict": 4, "read": 3}.get(words[0], 1)}


@pytest.mark.parametrize("name", ["猫", "Käse", "גבינה", "می\u200cخواهم", "👩\u200d🔬", "C:\\new"])
def test_ordinary_names_are_shown_as_they_are(name):
    assert printable(name) == name


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_suggested_command_still_names_the_file():
    shown = printable(command_line("predict", ODD))
    program = f'tellapart() {{ printf %s "$2"; }}; {shown}'
    assert subprocess.run(["bash", "-c", program], capture_output=True, check=True).stdout == os.fsencode(ODD)
