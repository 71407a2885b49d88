"""Rewriting a model's graph as a plain one, for runtimes other than onnxruntime."""
