import base64
import io
import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.request import urlopen

import httpx2
import numpy as np
import pytest
from PIL import Image

import tellapart
from tellapart.web import answers, schemas, server
from tellapart.web.access import Access
from tellapart.web.serving import create_app
from tests.formats.samples import encoded
from tests.imaging.test_dicom import dicom
from tests.model import test_stored
from tests.shapes import shapes, write_folders


@pytest.fixture
def client(client_for, shapes_model):
    return client_for(create_app(tellapart.load(shapes_model)))


@pytest.fixture
def images(tmp_path):
    return sorted(write_folders(tmp_path / "images", *shapes(2, seed=1)).rglob("*.png"))


def form(*files):
    return [("files", file) for file in files]


def test_the_answer_is_that_of_the_predict_command(client, images, run_cli, shapes_model):
    served = client.post("/predict", files=form(*((str(path), path.read_bytes()) for path in images))).json()
    printed = run_cli("predict", shapes_model, *images, "--json").json
    schemas.Predictions.model_validate(served)
    assert served.keys() == printed.keys()
    assert served["predictions"] == [pytest.approx(row, abs=1e-4) for row in printed["predictions"]]


@pytest.mark.parametrize("save", [encoded, dicom])
def test_a_12_bit_file_is_answered_and_shown_by_the_models_levels(client_for, save):
    client = client_for(create_app(tellapart.load(test_stored.FOLDER / "format-2.onnx")))
    post = test_stored.images()[2]
    files = form(("post", save(post.astype(np.uint16) * 16)))
    assert client.post("/predict", files=files).json()["predictions"][0]["label"] == "post"
    answer = client.post("/explain", files=files).json()
    seen, heat_map = (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(answer[view].partition(",")[2]))), int)
        for view in ("seen", "heat_map")
    )
    assert np.abs(seen - post).max() <= 1
    assert heat_map[..., 2].max() > 50  # blue, which the heat only lowers; unscaled, it would be under 14


def test_requests_that_arrive_together_get_their_own_answers(client, images):
    def ask(number):
        path = images[number % len(images)]
        files = form(("猫.png", b"broken"), *[("猫.png", path.read_bytes())] * (1 + number % 3))
        answer = client.post("/predict", files=files).json()
        assert [row["label"] for row in answer["predictions"]] == [path.parent.name] * (1 + number % 3)
        assert [row["source"] for row in answer["skipped"]] == ["猫.png"]

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(ask, range(60)))


@pytest.mark.parametrize("route", ["/predict", "/explain", "/read"])
def test_a_broken_upload_is_refused_with_the_reason(client, images, route):
    for content, reason in {
        b"": "empty",
        b"hello": "not an image",
        images[0].read_bytes()[:90]: "cut",
    }.items():
        response = client.post(route, files=form(("a.png", content)))
        assert response.status_code == 422
        assert "a.png" in response.json()["detail"]
        assert reason in response.json()["detail"]


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"json": {"files": "a.png"}},
        {"data": {"files": "a.png"}},
        {"files": {"image": ("a.png", b"")}},
        {"files": form(*[("a.png", b"")] * 1001)},
        {"content": b"junk", "headers": {"Content-Type": "multipart/form-data"}},
        {"content": b"junk", "headers": {"Content-Type": "multipart/form-data; boundary=x"}},
    ],
)
def test_a_malformed_request_is_refused(client, request_):
    response = client.post("/predict", **request_)
    assert response.status_code in (400, 422)
    assert isinstance(response.json()["detail"], str)


def test_a_body_that_ends_in_its_second_file_is_refused(client, images):
    whole = client.build_request("POST", "/predict", files=form(*[("a.png", images[0].read_bytes())] * 2))
    kind = {"Content-Type": whole.headers["Content-Type"]}
    response = client.post("/predict", content=whole.read()[:-60], headers=kind)
    assert response.status_code == 400
    assert "cut short" in response.json()["detail"]


def test_an_explanation_shows_the_pixels_that_the_model_was_given(client, images, shapes_model):
    answer = client.post("/explain", files=form(("a.png", images[0].read_bytes()))).json()
    schemas.Explanation.model_validate(answer)
    assert answer["top"][0] == {"label": "bar", "probability": answer["confidence"]}
    seen = Image.open(io.BytesIO(base64.b64decode(answer["seen"].partition(",")[2])))
    assert tellapart.load(shapes_model).predict(seen)[0].confidence == pytest.approx(answer["confidence"])


def test_a_model_of_photos_is_not_asked_to_read(client, images):
    response = client.post("/read", files=form(("a.png", images[0].read_bytes())))
    assert response.status_code == 422
    assert "cannot read handwriting" in response.json()["detail"]


def test_the_api_is_described(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert paths.keys() == {"/predict", "/explain", "/read", "/health"}
    assert paths["/predict"]["post"]["security"] == [{"token": []}]
    assert "multipart/form-data" in paths["/predict"]["post"]["requestBody"]["content"]
    assert client.get("/static/..%2fserver.py").status_code == 404


def test_the_command_serves_without_the_training_packages(shapes_model):
    absent = ["torch", "onnx", "sklearn", "scipy", "numba", "timm"]
    program = (
        f"import sys; sys.modules |= dict.fromkeys({absent}); from tellapart.cli.app import main; main()"
    )
    command = [sys.executable, "-c", program, "serve", shapes_model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            with urlopen(f"{url}health") as response:
                assert json.load(response)["classes"] == ["bar", "dot", "post"]
        finally:
            process.kill()


def test_ctrl_c_during_a_heat_map_logs_nothing(monkeypatch, capsys):
    app = create_app(tellapart.load(test_stored.FOLDER / "format-2.onnx"))
    files = form(("a", encoded(test_stored.images()[0])))

    def interrupted(file, content):
        signal.raise_signal(signal.SIGINT)
        time.sleep(1)  # past the grace period

    def ask(url):
        client.submit(httpx2.post, f"{url}explain", files=files, timeout=60, trust_env=False)

    monkeypatch.setattr(answers, "explain_image", interrupted)
    monkeypatch.setattr(server, "GRACE_SECONDS", 0.01)
    with ThreadPoolExecutor(1) as client, server.listen(Access(), 0) as place, suppress(KeyboardInterrupt):
        server.run(app, Access(), place, ask)
    assert capsys.readouterr().err == ""


def test_a_model_of_several_labels_answers_with_all_of_them(client_for):
    client = client_for(create_app(tellapart.load(test_stored.FOLDER / "format-3-labels.onnx")))
    files = form(("two", encoded(test_stored.bar_and_post())))
    (answer,) = schemas.Predictions.model_validate(client.post("/predict", files=files).json()).predictions
    assert (answer.labels, list(answer.probabilities)) == (["bar", "post"], ["bar", "dot", "post"])
    assert [rival["label"] for rival in client.post("/explain", files=files).json()["top"]] == [
        "bar",
        "post",
        "dot",
    ]
    assert client.get("/health").json()["thresholds"] == {"bar": 0.5, "dot": 0.5, "post": 0.5}
