"""Which pretrained network to run, and how much work to give it for each image."""

from dataclasses import dataclass

from tellapart.core.errors import TellapartError

SMALL = "timm/vit_small_patch14_dinov2.lvd142m"
BASE = "timm/vit_base_patch14_dinov2.lvd142m"
MOBILE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

# The commit that a name stands for, so that a change on the hub never changes anyone's results.
REVISIONS = {
    SMALL: "4610ca143709d58a633b6397a74412c2c3842454",
    BASE: "4685c99dabffe5affac90bd99dbffd25801ae58d",
    MOBILE: "331fb803779522b685cf942e15f914fb6741c1eb",
}

CONFIG = "config.json"
TENSORS = "model.safetensors"
FILES = (CONFIG, TENSORS)

PATCH = 14  # pixels along each side of DINOv2's patches

# Of the files at those commits, as the hub lists them.
HASHES = {
    SMALL: {
        CONFIG: "9b1787d3cf795650e5674cd7e523bab31cd45bf0",
        TENSORS: "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    },
    BASE: {
        CONFIG: "b562ef6df62b879f26f35498d66f86386aee68bf",
        TENSORS: "55cbb5d887b336d430e649c277b85a1429e724871f9d02ac16203235886d8c7b",
    },
    MOBILE: {
        CONFIG: "11e5b6c7bfdd1a7a2ccec5962020a1470b146844",
        TENSORS: "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
    },
}


class BackboneUnavailableError(TellapartError):
    """The backbone is not on this computer and cannot be downloaded."""


@dataclass(frozen=True)
class Backbone:
    """A pretrained network, and how it is to look at images.

    Args:
        name: A timm model on the Hugging Face hub, as NAME, OWNER/NAME or NAME@REVISION, or a local folder
            with its two files. Any but DINOv2 small, base and large needs the `train` extra.
        size: The side, in pixels, that images are stretched to. It is rounded to suit the network.
        aspect: For DINOv2, the width over the height of what it sees, with as many pixels as that square.
        merge: For DINOv2, whether patches that are alike are merged on the way, which saves a third.
        patches: For DINOv2, whether each patch's own features follow those of the whole image.
    """

    name: str = SMALL
    size: int = 154
    aspect: float = 1.0
    merge: bool = False
    patches: bool = False

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of DINOv2's patches."""
        side = max(1, round(self.size / PATCH))
        shorter = max(1, round(side / max(self.aspect, 1 / self.aspect) ** 0.5))
        longer = round(side**2 / shorter)
        return (shorter, longer) if self.aspect >= 1 else (longer, shorter)
