"""Use the plain install as a person would: it is small, has no torch, and runs models."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from PIL import Image, ImageDraw

PROGRAM = Path(sys.executable).with_name("tellapart")
STROKES = {"1": [(150, 90), (148, 210)], "7": [(110, 100), (185, 100), (135, 210)]}
SEVEN = "digits/7/a.png"
MOST_BYTES = 1e9


def run(*words, **variables):
    environment = os.environ | variables
    return subprocess.run(
        [PROGRAM, *words], env=environment, capture_output=True, encoding="utf-8", timeout=300
    )


def result(*words, **variables):
    done = run(*words, "--json", **variables)
    assert done.returncode == 0, done
    return json.loads(done.stdout)


def draw_digits():
    for label, stroke in STROKES.items():
        page = Image.new("L", (300, 300), 230)
        ImageDraw.Draw(page).line(stroke, fill=30, width=7, joint="curve")
        Path("digits", label).mkdir(parents=True)
        page.save(f"digits/{label}/a.png")


def check_commands():
    assert result("predict", "digits", SEVEN, "--explain", "maps")["predictions"][0]["label"] == "7"
    assert result("read", SEVEN)["pages"][0]["lines"][0]["text"] == "7"
    assert result("evaluate", "digits", "./digits", "--report", "report.html")["accuracy"] == 1
    assert "</html>" in Path("report.html").read_text(encoding="utf-8")
    assert result("export", "digits", "plain.onnx")["check"]["largest_difference"] < 0.001
    for name in ("digits.parquet", "digits.tfrecord"):
        result("convert", "./digits", name)
        assert result("inspect", name)["classes"] == {"1": 1, "7": 1}


def check_install():
    assert not any(map(find_spec, ["torch", "timm", "numba"]))
    assert Path(files("tellapart")).is_relative_to(sys.prefix)
    size = sum(path.lstat().st_size for path in Path(sys.prefix).rglob("*"))
    print(f"The plain install takes {size / 1e6:.0f} MB.")
    assert size < MOST_BYTES


def check_server():
    start = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="a.png"\r\n\r\n'
    upload = start + Path(SEVEN).read_bytes() + b"\r\n--edge--\r\n"
    with subprocess.Popen([PROGRAM, "serve", "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            connection = http.client.HTTPConnection(
                urlsplit(server.stdout.readline().decode()).netloc, timeout=60
            )

            def fetch(path, body=None):
                headers = {"Content-Type": "multipart/form-data; boundary=edge"} if body else {}
                connection.request("POST" if body else "GET", path, body, headers)
                response = connection.getresponse()
                assert response.status == 200, (path, response.status)
                return response.read()

            for path in ("/", "/static/try.js", "/docs", "/openapi.json", "/health"):
                fetch(path)
            assert json.loads(fetch("/predict", upload))["predictions"][0]["label"] == "7"
            assert json.loads(fetch("/read", upload))["pages"][0]["lines"][0]["text"] == "7"
            assert "heat_map" in json.loads(fetch("/explain", upload))
        finally:
            server.terminate()


if __name__ == "__main__":
    check_install()
    os.chdir(tempfile.mkdtemp(dir=os.curdir))
    draw_digits()
    check_commands()
    check_server()
    print("The plain install runs models.")
