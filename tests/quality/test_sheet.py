"""What `inspect` counts, and its contact sheet."""

import numpy as np
from PIL import Image

from tests.formats.samples import encoded, noise, put


def test_inspect_counts_only_what_decodes(run_cli, tmp_path):
    data = put(
        tmp_path / "data", "train/猫/1.png", "train/猫/2.png", "train/b/1.png", "test/b/1.png", "loose.png"
    )
    whole = encoded(noise(64, 48, 3), "JPEG")
    (data / "test/b/whole.jpg").write_bytes(whole)
    (data / "test/b/half.jpg").write_bytes(whole[: len(whole) // 2])
    found = run_cli("inspect", "data", "--no-suspects", "--json").json
    assert (found["images"], found["unlabelled"], found["classes"]) == (6, 1, {"b": 3, "猫": 2})
    assert found["parts"] == {"train": 4, "test": 2}
    assert found["sizes"][1] == {"width": 48, "height": 64, "channels": 3, "images": 1}
    assert [entry["source"][-8:] for entry in found["skipped"]] == ["half.jpg"]
    assert "half.jpg: the image is damaged" in run_cli("inspect", "data", "--no-suspects").out


def test_the_sheet_shows_every_class_and_replaces_no_input(run_cli, tmp_path):
    for colour in ("red", "blue"):
        (tmp_path / "data" / colour).mkdir(parents=True)
        Image.new("RGB", (9, 9), colour).save(tmp_path / "data" / colour / "1.png")
    assert run_cli("inspect", "data", "--no-suspects", "-o", "sheet.png").status == 0
    with Image.open(tmp_path / "sheet.png") as image:
        sheet = np.asarray(image)
    assert [(sheet == colour).all(axis=2).sum() for colour in ((255, 0, 0), (0, 0, 255))] == [64 * 64] * 2
    assert run_cli("inspect", "data", "--no-suspects", "-o", "data/red/1.png").status == 2
