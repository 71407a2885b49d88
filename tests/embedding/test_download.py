"""Downloading, against a hub of our own. The client reads HF_ENDPOINT at import, so each try is a process."""

import hashlib
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.tiny_backbone import write_backbone

COMMIT = "c" * 40
PROGRAM = """
import sys
from tellapart.embedding import BackboneUnavailableError, weights
weights.PATIENCE_SECONDS = float(sys.argv[2])
try:
    print(weights.find_weights(sys.argv[1], lambda event: None).credit)
except BackboneUnavailableError as error:
    print("unavailable", error)
"""


@pytest.fixture
def find(tmp_path):
    def run(port, name="timm/tiny", patience=20):
        env = {
            key: value for key, value in os.environ.items() if "HF_" not in key and "proxy" not in key.lower()
        }
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(tmp_path / "home")}
        command = [sys.executable, "-c", PROGRAM, name, str(patience)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture
def hub(tmp_path):
    write_backbone(tmp_path / "served")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.paths.append(self.path)
            if not self.path.startswith("/timm/tiny/resolve/"):
                self.send_error(404)
                return b""
            content = (tmp_path / "served" / self.path.rpartition("/")[2]).read_bytes()
            self.send_response(200)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_backbone_is_downloaded_once_and_again_if_damaged(find, hub, tmp_path):
    credit = find(hub.server_port)
    assert credit.strip() == str({"name": "timm/tiny", "revision": COMMIT, "licence": "cc0-1.0"})
    assert {path.rpartition("/")[2] for path in hub.paths} == {"config.json", "model.safetensors"}
    hub.paths.clear()
    assert find(hub.server_port) == credit
    assert not hub.paths
    next((tmp_path / "home").rglob("model.safetensors")).write_bytes(b"cut")
    assert find(hub.server_port) == credit


def test_an_unknown_name_is_said_to_be_so(find, hub):
    assert "offers no model.safetensors under that name" in find(hub.server_port, "timm/other")


@pytest.mark.parametrize("silent", [False, True], ids=["refused", "silent"])
def test_no_network_names_the_remedies(find, silent):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if silent:
            port.listen()
        message = find(port.getsockname()[1], patience=1)
    assert message.startswith("unavailable")
    assert all(remedy in message for remedy in ("HF_ENDPOINT", "mirror", "--set backbone=FOLDER"))
    assert not silent or "did not answer" in message
