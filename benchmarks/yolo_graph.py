"""Writes an untrained YOLO26n-cls as ONNX, to be timed: python benchmarks/yolo_graph.py OUT.onnx

Run it in an environment of its own, with `pip install ultralytics onnxscript`. That package's licence, the
AGPL, keeps it out of tellapart's dependencies.
"""

import os
import sys

os.environ["YOLO_OFFLINE"] = "1"  # it needs no download, and is to send nothing

import torch
from ultralytics.nn.tasks import ClassificationModel

network = ClassificationModel("yolo26n-cls.yaml", nc=5, verbose=False).eval().fuse()
network.model[-1].export = True  # gives probabilities alone
torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), sys.argv[1], external_data=False, verbose=False)
