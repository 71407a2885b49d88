"""Downloading, against a hub of our own. The client reads HF_ENDPOINT at import, so each try is a process."""

import hashlib
import os
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tellapart.embedding.backbone import REVISIONS, SMALL
from tests.tiny_backbone import write_backbone

COMMIT = "c" * 40
PROGRAM = """
import sys
from tellapart.embedding import BackboneUnavailableError, backbone, download, weights
download.PAUSES_SECONDS = (0, 0, 0)
seconds = float("inf")
exec(sys.argv[2])
try:
    print(weights.find_weights(sys.argv[1], lambda event: print(getattr(event, "text", "")), seconds).credit)
except BackboneUnavailableError as error:
    print("unavailable", error)
except ImportError as error:
    print(error)
"""
CREDIT = str({"name": "timm/tiny", "revision": COMMIT, "licence": "cc0-1.0"})


@pytest.fixture
def find(tmp_path):
    """Gives the notes, and then the credit or the error."""

    def run(port, name="timm/tiny", first="", **settings):
        env = {
            key: value for key, value in os.environ.items() if "HF_" not in key and "proxy" not in key.lower()
        }
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(tmp_path / "home")} | settings
        command = [sys.executable, "-c", PROGRAM, name, first]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture
def hub(tmp_path):
    """`faults[method]` lists what the next requests meet: a status and headers, "slow" or "garbled"."""
    write_backbone(tmp_path / "served")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.paths.append(self.path)
            faults = server.faults.get(self.command)
            fault = faults.pop(0) if faults else None
            if "/resolve/" not in self.path:
                fault = (404, {})
            if fault == "slow":
                time.sleep(1.5)
            if isinstance(fault, tuple):
                return self.reply(*fault, b"")
            content = (tmp_path / "served" / self.path.rpartition("/")[2]).read_bytes()
            headers = {"X-Repo-Commit": server.commit, "ETag": hashlib.sha256(content).hexdigest()}
            headers |= {"X-Xet-Hash": "e" * 64, "X-Xet-Refresh-Route": f"http://{self.headers['Host']}/xet"}
            return self.reply(200, headers, content[:-1] + b" " if fault == "garbled" else content)

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def reply(self, status, headers, content):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            return content

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.faults, server.commit = [], {}, COMMIT
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_backbone_is_downloaded_once_and_only_from_the_endpoint(find, hub):
    assert CREDIT in find(hub.server_port)
    assert {path.rpartition("/")[2] for path in hub.paths} == {"config.json", "model.safetensors"}
    hub.paths.clear()
    assert CREDIT in find(hub.server_port)
    assert not hub.paths


def test_a_backbone_that_needs_the_extra_is_refused_before_its_weights_are_fetched(find, hub, tmp_path):
    (tmp_path / "served" / "config.json").write_text('{"architecture": "resnet18"}', encoding="utf-8")
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['timm'] = None", encoding="utf-8")
    search_path = os.pathsep.join([str(tmp_path), *sys.path])
    assert '"train" extra' in find(hub.server_port, PYTHONPATH=search_path)
    assert not list((tmp_path / "home").rglob("model.safetensors"))


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_a_cached_file_with_changed_bytes_is_fetched_again(find, hub, tmp_path, name):
    find(hub.server_port)
    cached = next((tmp_path / "home").rglob(name))
    sound = cached.read_bytes()
    cached.write_bytes(
        sound.replace(b"0.485", b"0.985") if name == "config.json" else sound[:-99] + bytes(99)
    )
    assert "damaged" in find(hub.server_port)
    assert cached.read_bytes() == sound


def test_a_default_backbone_must_have_its_pinned_hash(find, hub):
    hub.commit = REVISIONS[SMALL]
    assert "does not match its hash" in find(hub.server_port, SMALL)
    assert "unavailable" in find(hub.server_port, SMALL, HF_HUB_OFFLINE="1")


def test_dinov2_is_credited_with_its_present_licence(find, hub):
    assert "'licence': 'apache-2.0'" in find(hub.server_port, "vit_large_patch14_dinov2.lvd142m")


@pytest.mark.parametrize(
    "faults",
    [
        {"HEAD": [(429, {}), (503, {})]},
        {"GET": [(503, {}), None, (502, {})]},
        {"HEAD": ["slow"]},
        {"GET": [None, "garbled"]},
    ],
    ids=["busy", "busy later", "slow", "garbled"],
)
def test_a_passing_fault_does_not_lose_the_backbone(find, hub, faults):
    hub.faults = {method: list(each) for method, each in faults.items()}
    assert CREDIT in find(hub.server_port, HF_HUB_ETAG_TIMEOUT="1")
    assert not any(hub.faults.values())


def test_the_hub_says_how_long_to_wait_unless_there_is_no_time(find, hub):
    hub.faults["HEAD"] = [(429, {"Retry-After": 1}), (429, {"RateLimit": '"resolvers";r=0;t=200'})]
    output = find(hub.server_port, first="seconds = 100")
    assert "again in 1 s" in output
    assert "the hub is busy (429" in output


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ([(503, {})] * 4, "the hub is busy (503"),
        ([(401, {"X-Error-Code": "GatedRepo"})], "gated. Accept its terms"),
        ([(403, {"X-Error-Code": "GatedRepo"})], "gated. Accept its terms"),
        ([(404, {})], "offers no model.safetensors under that name"),
    ],
)
def test_a_lasting_fault_is_named(find, hub, faults, words):
    hub.faults["HEAD"] = list(faults)
    assert words in find(hub.server_port)


def test_a_full_disk_is_not_blamed_on_the_network(find, hub):
    full_disk = (
        "import errno, huggingface_hub.file_download as client\n"
        "def write(*arguments, **options): raise OSError(errno.ENOSPC, 'No space left on device')\n"
        "client.http_get = write"
    )
    message = find(hub.server_port, first=full_disk)
    assert "No space left on device). Free some space, or set HF_HOME" in message
    assert "network" not in message


@pytest.mark.parametrize("silent", [False, True], ids=["refused", "silent"])
def test_no_network_names_the_remedies(find, silent):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if silent:
            port.listen()
        message = find(port.getsockname()[1], HF_HUB_ETAG_TIMEOUT="1")
    assert all(remedy in message for remedy in ("HF_ENDPOINT", "mirror", "--set backbone=FOLDER"))
    assert "did not answer" in message if silent else message.startswith("unavailable")
