"""What the benchmarks share: where the data is, running a command or a server, and printing a table."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("TELLAPART_DATA", Path(__file__).parents[2] / "shared" / "data"))
FASHION = Path("/usr/share/datasets/fashion-mnist")  # from Debian's dataset-fashion-mnist
WRITTEN = ["folder", "a.zip", "a.tar", "a.txt", "a.csv", "a.idx", "a.tfrecord", "a.npz", "a.parquet"]
UPLOAD_TYPE = "multipart/form-data; boundary=a-benchmarks-edge"

_TIMER = """
import sys, time
path, *rest = sys.argv[1:]
{setup}
start = time.perf_counter()
{work}
seconds = time.perf_counter() - start
print(seconds, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@dataclass(frozen=True)
class Outcome:
    seconds: float
    peak_mb: float
    stdout: str

    @property
    def json(self):
        return json.loads(self.stdout)


def run_python(*arguments, env=None):
    """Run Python in a new process; give its wall time, peak memory and output. Needs Linux."""
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=err, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{err.read().decode()}")
        return Outcome(seconds, usage.ru_maxrss / 1024, out.read().decode())


def run_tellapart(*arguments, cache=None):
    """Run a command with `--json`. The cache is empty unless one is given, so nothing is resumed."""
    with tempfile.TemporaryDirectory() as empty:
        env = {"TELLAPART_CACHE": str(cache or empty)}
        return run_python("-m", "tellapart", *arguments, "--json", env=env)


def time_code(setup, work, *arguments, env=None):
    """Time `work` alone, in a new process. It sees the first argument as `path` and the others as `rest`."""
    run = run_python("-c", _TIMER.format(setup=setup, work=work), *arguments, env=env)
    seconds, kilobytes = run.stdout.split()[-2:]
    return Outcome(float(seconds), int(kilobytes) / 1024, run.stdout)


@contextmanager
def server(*arguments, env=None):
    """Start Python with these arguments and a free port. Gives the port and the process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", *map(str, arguments), str(port)]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | (env or {})
    ) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.01)
            yield port, process
        finally:
            process.terminate()


def megabytes(process, measure):
    """`measure` is VmRSS for the memory now, or VmHWM for its peak."""
    return int(re.search(rf"{measure}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def upload_body(files):
    """A request's body, of UPLOAD_TYPE, from the bytes of each file."""
    start = (
        b'--a-benchmarks-edge\r\nContent-Disposition: form-data; name="files"; filename="image"\r\n'
        b"Content-Type: application/octet-stream\r\n\r\n"
    )
    return b"".join(start + file + b"\r\n" for file in files) + b"--a-benchmarks-edge--\r\n"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
