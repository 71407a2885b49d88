import os
import signal
import subprocess
import sys
import time

import pytest

import tellapart
from tests.shapes import shapes, write_folders

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_run_keeps_the_old_model_and_resumes(tmp_path, cache, name, status):
    data, output = write_folders(tmp_path / "data", *shapes()), tmp_path / "model.onnx"
    output.write_bytes(b"the old model")
    command = [sys.executable, "-m", "tellapart", "train", data, "-o", output, "--recipe", "lenet"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not list(cache.glob("checkpoints/[!.]*")):
            time.sleep(0.05)
        process.send_signal(getattr(signal, name))
        assert b"Traceback" not in process.stderr.read()
    assert (process.returncode, output.read_bytes()) == (status, b"the old model")

    def stop_on_resuming(event):
        if "Resuming" in getattr(event, "text", ""):
            raise InterruptedError
        assert getattr(event, "stage", "") != "training"

    with pytest.raises(InterruptedError):
        tellapart.train(data, recipe="lenet", listener=stop_on_resuming)
