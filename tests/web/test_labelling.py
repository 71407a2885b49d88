import io
import subprocess
import sys
import threading
import time

import httpx2
import pytest
from PIL import Image

from tellapart.core.events import Progress
from tellapart.web.labelling import Desk, create_app
from tellapart.workflows.suspects import Suspect
from tests.unsorted import Unsorted, coloured, png


@pytest.fixture
def unsorted(tmp_path):
    return Unsorted(tmp_path)


def ready(client):
    while client.get("/start").json()["running"]:
        time.sleep(0.05)
    return client


def test_progress_shows_until_the_images_are_ready(unsorted, client_for):
    embedding, go_on = threading.Event(), threading.Event()

    def pause(event):
        if isinstance(event, Progress) and event.stage == "embedding":
            embedding.set()
            go_on.wait()

    client = client_for(create_app(Desk(unsorted.open(prepare=False), pause)))
    assert embedding.wait(60)
    progress, status = client.get("/start").json()["progress"], client.get("/question").status_code
    go_on.set()
    assert (progress["stage"], progress["total"], status) == ("embedding", 120, 503)
    assert len(ready(client).get("/question").json()["question"]["images"]) == 12


def test_nothing_but_the_pixels_of_the_folders_images_is_served(unsorted, client_for, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("private")
    (unsorted.folder / "notes.png").write_text("private")
    for path in unsorted.folder.glob("[0-9]*"):
        path.write_bytes(path.read_bytes() + b"private")
    client = ready(client_for(create_app(Desk(unsorted.open(prepare=False)))))
    first, second, *_ = client.get("/question").json()["question"]["images"]

    (unsorted.folder / first["name"]).rename(unsorted.folder / "renamed.png")
    served = client.get(f"/image/{first['key']}").content
    assert Image.open(io.BytesIO(served)).tobytes() == Image.open(unsorted.folder / "renamed.png").tobytes()
    assert b"private" not in served
    Image.new("RGB", (8, 8)).save(unsorted.folder / second["name"])
    for name in (second["key"], "0.png", "notes.png", "..%2fsecret.txt", secret, ".tellapart-answers.db"):
        assert client.get(f"/image/{name}").status_code == 404


def test_bad_answers_are_refused_and_not_kept(unsorted, client_for):
    labeller = unsorted.open(prepare=False)
    client = ready(client_for(create_app(Desk(labeller))))
    good = {
        "label": "red",
        "keys": [client.get("/question").json()["question"]["images"][0]["key"]],
        "odd": [],
    }
    for change in ({"label": ""}, {"label": "a\nb"}, {"label": "a" * 201}, {"keys": []}, {"keys": ["0.png"]}):
        assert client.post("/answer", json=good | change).status_code in (404, 422)
    assert client.post("/answer", json=good, headers={"Origin": "http://other.example"}).status_code == 403
    assert client.post("/undo?request=a.1&opened=9").status_code == 422
    assert labeller.labels == {}


def test_uploads_are_checked_as_for_serve(unsorted, client_for):
    labeller = unsorted.open(prepare=False)
    client, before = ready(client_for(create_app(Desk(labeller)))), set(unsorted.folder.rglob("*"))
    good = ("files", ("a.png", png(coloured(1, seed=5)[0][0])))
    assert client.post("/add", files=[good], headers={"Origin": "http://other.example"}).status_code == 403
    assert client.post("/add", content=b"", headers={"Content-Length": str(2**27)}).status_code == 413
    assert client.post("/add?label=a%0Ab", files=[good]).status_code == 422
    outcome = client.post("/add?label=red", files=[("files", ("page.png", b"<html>")), good, good]).json()
    assert (outcome["added"], [entry["source"] for entry in outcome["skipped"]]) == (1, ["page.png", "a.png"])
    assert set(unsorted.folder.rglob("*")) - before == {
        unsorted.folder / "red",
        unsorted.folder / "red/a.png",
    }


def test_doubtful_labels_outlast_a_rename_and_a_skip_but_not_a_merge(unsorted, client_for, monkeypatch):
    labeller = unsorted.open()
    labeller.answer({"0.png": "blue", "1.png": "blue", "4.png": "red", "5.png": "green"})
    found = [
        Suspect(str(unsorted.folder / f"{row}.png"), "blue", name, 1)
        for row, name in enumerate(["red", "green"])
    ]
    monkeypatch.setattr(labeller, "suspects", lambda listener: found)
    client = ready(client_for(create_app(Desk(labeller))))
    client.post("/review")
    while client.get("/review").json()["running"]:
        time.sleep(0.01)

    def asked_and_skipped():
        question = client.get("/review/question").json()["question"]
        client.post("/review/later", json={"key": question["images"][0]["key"]})
        return question["suggestions"]

    labeller.rename("red", "rot")
    assert [asked_and_skipped() for _ in range(3)] == [["blue", "rot"], ["blue", "green"], ["blue", "rot"]]
    labeller.rename("green", "blue")
    labeller.skip("0.png")
    assert [asked_and_skipped() for _ in range(2)] == [["blue", "rot"]] * 2


def test_the_command_refuses_a_folder_that_it_cannot_make(run_cli, tmp_path):
    (tmp_path / "file").touch()
    ran = run_cli("label", "file/absent", "--port", "0")
    assert (ran.status, ran.out) == (1, "")
    assert "absent" in ran.err


def test_what_the_command_confirmed_in_a_new_folder_survives_a_kill(tmp_path):
    photos = Unsorted(tmp_path, each=0)
    photos.folder.rmdir()
    settings = [f"--set={name}={value}" for name, value in photos.settings.items()]
    command = [sys.executable, "-m", "tellapart", "label", photos.folder, "--port", "0", *settings]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
                ready(client).post("/add", files={"files": ("a.png", png(coloured(1, seed=0)[0][0]))})
                client.post("/start")
                (image,) = ready(client).get("/question").json()["question"]["images"]
                answer = {"label": "猫", "keys": [image["key"]], "odd": []}
                client.post("/answer", json=answer).raise_for_status()
        finally:
            process.kill()
    assert photos.open().labels == {str(photos.folder / "a.png"): "猫"}
