"""Run exports in OpenCV 4, OpenVINO and onnxruntime-web, and compare their answers.

tellapart itself needs OpenCV 5, so these runtimes live elsewhere:

    python -m venv runtimes && runtimes/bin/pip install "opencv-python-headless<5" openvino
    npm install --prefix web onnxruntime-web
    python -m benchmarks.runtimes runtimes/bin/python web/node_modules [MODEL...] [--data DATA]

Without models, it takes `digits` and trains one with each recipe, on a third of DATA. Other images of DATA
are answered. A runtime's cell has the largest difference from the same export's probabilities in onnxruntime,
and the least time of an image on one thread.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import tellapart
from benchmarks.harness import DATA, print_header, print_row
from tellapart.core.events import ignore
from tellapart.exporting.checking import answer, as_input
from tellapart.formats import ReadOptions
from tellapart.ink.preparing import prepare_and_redraw
from tellapart.model.decision import right_answers
from tellapart.workflows.inputs import open_data

CLIENT = Path(__file__).with_name("runtime_client.py")
TRAININGS = {
    "convnet, floats": {"recipe": "convnet", "effort": "fast"},
    "convnet, 8 bits": {"recipe": "convnet", "settings": {"steps": 80}},
    "convnet, centred views": {
        "recipe": "convnet",
        "effort": "best",
        "settings": {"steps": 60, "centre": True},
    },
    "transfer": {"recipe": "transfer", "settings": {"mirror": False}},
    "transfer, with mirror": {"recipe": "transfer", "settings": {"mirror": True, "patches": False}},
    "transfer, ResNet-18": {"recipe": "transfer", "settings": {"backbone": "resnet18.a1_in1k"}},
    "mobile": {"recipe": "mobile", "settings": {"teacher": False, "steps": 20}},
    "mlp": {"recipe": "mlp"},
    "lenet": {"recipe": "lenet", "settings": {"steps": 200}},
}
UNFAMILIARITY_TOLERANCE = 0.01


def trained_models(dataset):
    yield "digits", tellapart.load("digits")
    rows = range(0, len(dataset.labels), 3)
    images = [dataset.originals[row] for row in rows]
    labels = [dataset.classes[dataset.labels[row]] for row in rows]
    for name, options in TRAININGS.items():
        yield name, tellapart.train(images, labels, **options)


def run_in(command, exported, tensors, expected, environment):
    """A cell of the table, and the runtime's version."""
    images = Path(exported.output).with_name("images.bin")
    tensors.tofile(images)
    words = map(str, [*command, exported.output, images, exported.input.type, *exported.input.shape])
    done = subprocess.run(list(words), capture_output=True, text=True, env=environment)
    if done.returncode:
        return f"fails with status {done.returncode}: {done.stderr.strip()[-200:]!r}", None
    result = json.loads(done.stdout)
    probabilities, unfamiliarity = map(np.array, zip(*result["answers"], strict=True))
    cell = f"{np.abs(probabilities - expected[0]).max():.0e}, {1000 * min(result['seconds']):,.1f} ms"
    if not np.allclose(unfamiliarity.ravel(), expected[1], UNFAMILIARITY_TOLERANCE, UNFAMILIARITY_TOLERANCE):
        cell += ", wrong unfamiliarity"
    return cell, result["version"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", help="an interpreter that has OpenCV 4 and OpenVINO")
    parser.add_argument("node_modules", help="the folder that holds onnxruntime-web")
    parser.add_argument("models", nargs="*")
    parser.add_argument("--data", default=DATA / "trashnet-300.zip")
    parser.add_argument("--images", type=int, default=30, help="how many to answer")
    parser.add_argument("--input-type", default="float32", choices=["float32", "uint8"])
    arguments = parser.parse_args()
    commands = {
        "OpenCV": [arguments.python, CLIENT, "opencv"],
        "OpenVINO": [arguments.python, CLIENT, "openvino"],
        "onnxruntime-web": ["node", CLIENT.with_suffix(".cjs")],
    }
    environment = os.environ | {"NODE_PATH": str(Path(arguments.node_modules).absolute())}
    dataset = open_data(arguments.data, None, ReadOptions(), ignore)
    unseen = np.arange(1, len(dataset.labels), 3)
    rows = np.random.default_rng(0).permutation(unseen)[: arguments.images]
    given_models = [(name, tellapart.load(name)) for name in arguments.models]

    versions = {}
    print_header("model", "MB", "labels as the model's", "largest difference from the model", *commands)
    for name, model in given_models or trained_models(dataset):
        pixels = prepare_and_redraw(dataset, rows, model.card.preparation).pixels
        with tempfile.TemporaryDirectory() as folder:
            exported = tellapart.export(model, Path(folder, "plain.onnx"), input_type=arguments.input_type)
            content = Path(exported.output).read_bytes()
            own, expected = model.file.answer(pixels), answer(content, pixels)
            tensors, cells = as_input(pixels, arguments.input_type), []
            for runtime, command in commands.items():
                cell, version = run_in(command, exported, tensors, expected, environment)
                versions[runtime] = version or versions.get(runtime)
                cells.append(cell)
        same = right_answers(model.card.decision.answers(expected[0]), own.labels).sum()
        difference = np.abs(own.probabilities - expected[0]).max()
        print_row(name, f"{len(content) / 1e6:.1f}", f"{same} of {len(pixels)}", f"{difference:.4f}", *cells)
    print("\n" + ", ".join(f"{runtime} {version}" for runtime, version in versions.items()))


if __name__ == "__main__":
    main()
