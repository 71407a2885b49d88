"""Backbones in miniature, with random weights, in the form that the hub gives."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, DEPTH, GRID = 128, 4, 13


def write_backbone(folder, seed=0):
    """A DINOv2."""
    random = np.random.default_rng(seed)
    tensors = {
        "cls_token": random.normal(size=(1, 1, WIDTH)),
        "pos_embed": random.normal(scale=0.3, size=(1, 1 + GRID**2, WIDTH)),
    }

    def layer(name, *shape):
        weight = random.normal(size=shape)
        tensors[f"{name}.weight"] = weight / weight[0].size ** 0.5 if len(shape) > 1 else 1 + weight / 10
        tensors[f"{name}.bias"] = random.normal(scale=0.1, size=shape[0])

    layer("patch_embed.proj", WIDTH, 3, 14, 14)
    layer("norm", WIDTH)
    for block in (f"blocks.{number}" for number in range(DEPTH)):
        layer(f"{block}.attn.qkv", 3 * WIDTH, WIDTH)
        layer(f"{block}.attn.proj", WIDTH, WIDTH)
        layer(f"{block}.mlp.fc1", 4 * WIDTH, WIDTH)
        layer(f"{block}.mlp.fc2", WIDTH, 4 * WIDTH)
        for half in (1, 2):
            layer(f"{block}.norm{half}", WIDTH)
            tensors[f"{block}.ls{half}.gamma"] = random.uniform(0.5, 1.5, WIDTH)
    config = {
        "architecture": "vit_small_patch14_dinov2",
        "num_classes": 0,
        "model_args": {"embed_dim": WIDTH, "depth": DEPTH, "num_heads": WIDTH // 64},
        "pretrained_cfg": {
            "input_size": [3, 14 * GRID, 14 * GRID],
            "fixed_input_size": True,
            "mean": [0.485, 0.456, 0.406],
            "std": [0.229, 0.224, 0.225],
            "license": "cc0-1.0",
        },
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file(
        {name: value.astype(np.float32) for name, value in tensors.items()}, folder / "model.safetensors"
    )
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    return str(folder)


def write_resnet(folder):
    return _write_timm(folder, "test_resnet")


def write_mobilenet(folder):
    """A MobileNetV4 with one block of each kind. timm knows it only in this process."""
    import timm
    from timm.models import build_model_with_cfg
    from timm.models._efficientnet_builder import decode_arch_def
    from timm.models.mobilenetv3 import MobileNetV3

    def mobilenetv4_conv_small_toy(pretrained=False, **options):
        blocks = [
            ["cn_r1_k3_s1_e1_c8"],
            ["uir_r1_a3_k3_s2_e2_c16", "uir_r1_a0_k3_s1_e2_c16"],
            ["cn_r1_k3_s1_c32"],
        ]
        layers = {"block_args": decode_arch_def(blocks), "stem_size": 8, "num_features": 32}
        return build_model_with_cfg(MobileNetV3, "mobilenetv4_conv_small", pretrained, **layers, **options)

    if not timm.is_model(mobilenetv4_conv_small_toy.__name__):
        timm.models.register_model(mobilenetv4_conv_small_toy)
    return _write_timm(folder, mobilenetv4_conv_small_toy.__name__)


def _write_timm(folder, architecture):
    import timm
    import torch

    folder.mkdir(parents=True, exist_ok=True)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = timm.create_model(architecture, num_classes=1000)
    tensors = {name: value.numpy() for name, value in network.state_dict().items()}
    save_file(tensors, folder / "model.safetensors")
    config = {"architecture": architecture, "num_classes": 1000, "pretrained_cfg": network.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    return str(folder)
