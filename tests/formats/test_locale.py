import os
import subprocess
import sys

from tests.formats.samples import labels, put

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
ROUND_TRIPS = """
import sys, tellapart
for source, target in zip(sys.argv[1:], sys.argv[2:]):
    assert not tellapart.convert(source, target).skipped
"""


def test_names_in_any_script_survive_a_locale_that_has_only_ascii(tmp_path):
    put(tmp_path / "数据", "猫/图 1.png", "Äpfel/图 2.png")
    chain = ["数据", "表.txt", "包.zip", "夹", "列.parquet", "行.csv"]
    command = [sys.executable, "-c", ROUND_TRIPS]
    subprocess.run([*command, *chain], cwd=tmp_path, env=os.environ | ASCII_LOCALE, check=True)
    assert (tmp_path / "夹/猫/图 1.png").is_file()
    assert labels(tmp_path / "行.csv") == ["Äpfel", "猫"]
