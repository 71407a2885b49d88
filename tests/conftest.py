import gc
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import tellapart
from tellapart.cli.app import main
from tellapart.core.machine import cores
from tests.shapes import shapes

# A fixed number of threads, so that a seed gives the same file however busy the computer is.
os.environ.setdefault("OMP_NUM_THREADS", str(cores()))
# One of them for PyTorch: tests run side by side, and their networks are too small to gain from more.
os.environ.setdefault("MKL_NUM_THREADS", "1")
# And one for NumPy, whose idle threads would spin on the other worker's core. Subprocesses read the variable.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
threadpool_limits(1, user_api="blas")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The imported libraries hold a million objects, which the garbage collector need not visit again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Each test gets an empty cache folder, and never the user's."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TELLAPART_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the development data is not at ../shared/data")
    return folder


@pytest.fixture(scope="session")
def shapes_model(tmp_path_factory):
    """The path of a small convnet that knows `tests.shapes`."""
    folder = tmp_path_factory.mktemp("model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TELLAPART_CACHE", str(folder / "cache"))
        tellapart.train(*shapes(200), recipe="convnet", effort="fast", output=folder / "shapes.onnx")
    return folder / "shapes.onnx"


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    """Run a command in this process and in an empty folder. Gives its status, stdout and stderr."""

    def run(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["tellapart", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Ran(ending.value.code or 0, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)
