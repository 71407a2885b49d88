"""What the features are set against: eager PyTorch, and the bare decoding or copying of the same files."""

import os
import shutil
from multiprocessing import Pool
from pathlib import Path

from PIL import Image

from tellapart.core.machine import cores


def decode_all(path):
    """Pillow alone, in a process for each core, with JPEGs at the least size that it offers."""
    files = [path] if Path(path).is_file() else [str(file) for file in Path(path).glob("*/*")]
    with Pool(cores()) as pool:
        pool.map(_decode, files)


def _decode(file):
    with Image.open(file) as image:
        image.draft(None, (1, 1))
        image.load()


def copy(path, target):
    with Path(path).open("rb") as source, Path(target).open("wb") as file:
        shutil.copyfileobj(source, file, 2**20)
        os.fsync(file.fileno())


def eager(model, batch, workers):
    """A function that labels a folder as a PyTorch user would, with the network of a model file."""
    import torch
    from torchvision import datasets, transforms

    import tellapart

    file = tellapart.load(model).file
    network, (height, width, channels) = (_backbone if file.card.backbone else _convnet)(file)
    mode = "RGB" if channels == 3 else "L"
    steps = transforms.Compose([transforms.Resize((height, width)), transforms.PILToTensor()])
    torch.set_num_threads(1 if workers else cores())  # more would fight the workers for the cores

    @torch.inference_mode()
    def answer(images):
        return network(images.float().contiguous(memory_format=torch.channels_last)).softmax(1).max(1)

    def predict(folder):
        images = datasets.ImageFolder(folder, steps, loader=lambda path: Image.open(path).convert(mode))
        return [
            answer(images) for images, _ in torch.utils.data.DataLoader(images, batch, num_workers=workers)
        ]

    answer(torch.zeros(batch, channels, height, width))  # the first call chooses its kernels
    return predict


def _convnet(file):
    """The module that was trained, known by the shapes of its filters. Weights do not affect speed."""
    import onnx

    from tellapart.recipes.convnet.network import ConvNet, parse_layers
    from tellapart.recipes.convnet.plan import EASY, HARD

    card, form = file.card, file.card.preparation
    weights = onnx.load_from_string(file.content).graph.initializer
    filters = [tuple(weight.dims) for weight in weights if len(weight.dims) == 4]
    for plan in (*EASY.values(), *HARD.values()):
        layers = parse_layers(plan.layers, card.settings["width"])
        network = ConvNet(layers, (form.channels, form.height, form.width), len(card.classes), 0)
        if [tuple(block.weight.shape) for block in network.blocks] == filters:
            return network.eval(), (form.height, form.width, form.channels)
    raise ValueError("No plan has this model's layers. Delete it, so that it is made again.")


def _backbone(file):
    import timm
    import torch

    credit, size = file.card.backbone, file.card.settings["size"]
    name = f"hf-hub:{credit['name']}@{credit['revision']}"
    network = timm.create_model(name, pretrained=True, img_size=size).eval()
    mean, deviation = (
        255 * torch.tensor(network.pretrained_cfg[key])[:, None, None] for key in ("mean", "std")
    )
    head = torch.nn.Linear(network.num_features, len(file.card.classes))
    return lambda images: head(network((images - mean) / deviation)), (size, size, 3)
