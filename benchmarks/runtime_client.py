"""Run an export in OpenCV or OpenVINO. It needs only NumPy and that runtime, so any environment will do.

    python runtime_client.py opencv|openvino EXPORT.onnx IMAGES.bin TYPE SIDE...

The images are raw tensors of that type and shape, one after another. It prints JSON.
"""

import json
import sys
import time

import numpy as np


def in_opencv(path):
    """The runtime's version, and a function from one image to its probabilities and unfamiliarity."""
    import cv2

    cv2.setNumThreads(1)
    network = cv2.dnn.readNetFromONNX(path)

    def run(image):
        network.setInput(image)
        return network.forward(["probabilities", "unfamiliarity"])

    return cv2.__version__, run


def in_openvino(path):
    sys.modules["openvino_telemetry"] = None  # or importing OpenVINO would report it to Intel
    import openvino

    # Some processors would otherwise be given bfloat16.
    options = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    network = openvino.Core().compile_model(path, "CPU", options)
    return openvino.__version__.split("-")[0], lambda image: network(image).to_tuple()


def main(runtime, path, images_path, input_type, *shape):
    version, run = {"opencv": in_opencv, "openvino": in_openvino}[runtime](path)
    answers, seconds = [], []
    for image in np.fromfile(images_path, input_type).reshape(-1, *map(int, shape)):
        start = time.process_time()
        outputs = run(image)
        seconds.append(time.process_time() - start)
        answers.append([output.ravel().tolist() for output in outputs])
    print(json.dumps({"version": version, "answers": answers, "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
