"""What the benchmarks share: where the data is, running a command, and printing a table."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("TELLAPART_DATA", Path(__file__).parents[2] / "shared" / "data"))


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


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
