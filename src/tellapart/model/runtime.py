"""The one place that starts onnxruntime."""

import os

# Official builds send telemetry unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime import InferenceSession

__all__ = ["InferenceSession", "open_session"]

_FATAL_ONLY = 4  # errors reach us as exceptions, and would otherwise be printed as well


def open_session(model: bytes) -> InferenceSession:
    """A single-threaded session. Callers run one batch per core on it, which beats splitting each batch."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    return InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)
