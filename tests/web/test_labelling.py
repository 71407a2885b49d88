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
from tests.unsorted import Unsorted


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
    assert client.post("/undo", json={"step": 1}).status_code == 422
    assert labeller.labels == {}


def test_the_command_refuses_a_missing_folder_before_it_serves(run_cli):
    ran = run_cli("label", "absent", "--port", "0")
    assert (ran.status, ran.out) == (1, "")
    assert "absent" in ran.err


def test_an_answer_that_the_command_confirmed_survives_a_kill(unsorted):
    settings = [f"--set={name}={value}" for name, value in unsorted.settings.items()]
    command = [sys.executable, "-m", "tellapart", "label", unsorted.folder, "--port", "0", *settings]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with httpx2.Client(
                base_url=process.stdout.readline().strip(), timeout=60, trust_env=False
            ) as client:
                image = ready(client).get("/question").json()["question"]["images"][0]
                client.post(
                    "/answer", json={"label": "猫", "keys": [image["key"]], "odd": []}
                ).raise_for_status()
        finally:
            process.kill()
    assert unsorted.open().labels == {str(unsorted.folder / image["name"]): "猫"}
