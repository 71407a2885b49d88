"""The ONNX file: build, save, load, predict."""
