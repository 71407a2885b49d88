"""The one place that starts onnxruntime."""

import os

# Official builds send telemetry unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime import InferenceSession

__all__ = ["InferenceSession", "open_session"]

_FATAL_ONLY = 4  # errors reach us as exceptions, and would otherwise be printed as well


def open_session(model: bytes, threads: int = 1) -> InferenceSession:
    """A session whose every run uses this many threads. For many images, one batch per core is quicker."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads sleep between runs
    options.log_severity_level = _FATAL_ONLY
    return InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)
