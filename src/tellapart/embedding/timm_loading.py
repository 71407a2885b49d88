"""Building a timm network from its files, with every weight accounted for."""

from typing import TYPE_CHECKING, Any

from safetensors import safe_open

from tellapart.embedding.weights import Weights

if TYPE_CHECKING:
    import torch

_HEADS = ("head", "classifier")  # modules whose weights are dropped with the classes


class MismatchError(ValueError):
    """The tensors are not those of the architecture that the config names."""


def load_network(weights: Weights, size: int) -> torch.nn.Module:
    """The network without its classifier. timm passes over weights that it cannot place; this does not."""
    network = _build(weights, size, pretrained=True)
    loaded = {name: value for name, value in network.state_dict().items() if value.is_floating_point()}
    file: Any = safe_open(weights.tensors, "numpy")
    stored = set(file.keys())
    architecture = weights.config["architecture"]

    if absent := [name for name in loaded if name not in stored]:
        # timm renames the keys of some older files. A weight that it did not find is as it was made.
        untrained = _build(weights, size, pretrained=False).state_dict()
        if missing := [name for name in absent if loaded[name].equal(untrained[name])]:
            raise MismatchError(
                f"it lacks {len(missing):,} of {architecture}'s weights, such as {missing[0]}"
            )
        return network

    body = {_module_of(name) for name in loaded}.difference(_HEADS)
    spare = sorted(
        name for name in stored - loaded.keys() if name.endswith(".weight") and _module_of(name) in body
    )
    if spare:
        raise MismatchError(
            f"{architecture} has no place for {len(spare):,} of its weights, such as {spare[0]}"
        )
    return network


def _build(weights: Weights, size: int, *, pretrained: bool) -> torch.nn.Module:
    """The same seed each time, so that two networks differ only where weights were loaded."""
    import timm
    import torch

    fixed = weights.config["pretrained_cfg"].get("fixed_input_size")
    sizing: dict[str, Any] = {"img_size": size} if fixed else {}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        source = f"local-dir:{weights.tensors.parent}"
        return timm.create_model(source, pretrained=pretrained, num_classes=0, **sizing)


def _module_of(name: str) -> str:
    return name.partition(".")[0]
