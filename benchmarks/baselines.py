"""The public recipes that the convnet and LeNet are compared with, in plain PyTorch.

python -m benchmarks.baselines one-epoch SEED
python -m benchmarks.baselines lenet STEPS
"""

import gzip
import json
import sys
import time

import numpy as np
import torch
from torch import nn

from benchmarks.harness import DATA


def mnist(part):
    def read(kind, offset):
        (path,) = (DATA / "mnist").glob(f"{part}-{kind}*")
        return torch.tensor(np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=offset))

    images = read("images", 16).view(-1, 1, 28, 28)
    return (images / 255 - 0.1307) / 0.3081, read("labels", 8).long()


def one_epoch(seed):
    """The recipe of tuomaso/train_mnist_fast."""
    torch.manual_seed(seed)
    (images, labels), (test_images, test_labels) = mnist("train"), mnist("t10k")
    network = nn.Sequential(
        *(nn.Conv2d(1, 24, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(24, 32, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(800, 256), nn.ReLU(), nn.Linear(256, 10)),
    )
    batches = torch.randperm(len(labels)).split(256)
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.7, 0.9))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, len(batches), cycle_momentum=False)
    start = time.perf_counter()
    for rows in batches:
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(images[rows]), labels[rows]).backward()
        optimiser.step()
        schedule.step()
    seconds = time.perf_counter() - start
    with torch.no_grad():
        answers = torch.cat([network(part).argmax(1) for part in test_images.split(256)])
    return {"loop_seconds": seconds, "accuracy": (answers == test_labels).float().mean().item()}


def lenet(steps):
    """The `lenet` definition. Only its time is wanted, so the images are noise."""
    images, labels = torch.rand(11_000, 3, 32, 32), torch.randint(100, (11_000,))
    network = nn.Sequential(
        *(nn.Conv2d(3, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(400, 1000), nn.ReLU(), nn.Linear(1000, 100)),
    )
    weights = [parameter for parameter in network.parameters() if parameter.ndim > 1]
    for weight in weights:
        nn.init.trunc_normal_(weight, std=0.1, a=-0.2, b=0.2)
    averages = [parameter.detach().clone() for parameter in network.parameters()]
    optimiser = torch.optim.SGD(network.parameters(), 0.001)
    start = time.perf_counter()
    for step in range(steps):
        rows = torch.randint(len(labels), (100,))
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(network(images[rows]), labels[rows])
        (loss + 1e-4 * sum(weight.square().sum() for weight in weights) / 2).backward()
        optimiser.step()
        with torch.no_grad():
            for average, parameter in zip(averages, network.parameters(), strict=True):
                average.lerp_(parameter, 1 - min(0.99, (1 + step) / (10 + step)))
    return {"loop_seconds": time.perf_counter() - start}


if __name__ == "__main__":
    print(json.dumps({"one-epoch": one_epoch, "lenet": lenet}[sys.argv[1]](int(sys.argv[2]))))
