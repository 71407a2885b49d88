"""Which pretrained network to run, and how much work to give it for each image."""

from dataclasses import dataclass

from tellapart.core.errors import TellapartError

SMALL = "timm/vit_small_patch14_dinov2.lvd142m"
BASE = "timm/vit_base_patch14_dinov2.lvd142m"

# The commit that a name stands for, so that a change on the hub never changes anyone's results.
REVISIONS = {
    SMALL: "4610ca143709d58a633b6397a74412c2c3842454",
    BASE: "4685c99dabffe5affac90bd99dbffd25801ae58d",
}


class BackboneUnavailableError(TellapartError):
    """The backbone is not on this computer and cannot be downloaded."""


@dataclass(frozen=True)
class Backbone:
    name: str = SMALL  # a timm model on the hub, with `@revision` if wanted, or a local folder
    size: int = 154  # the side, in pixels, that images are stretched to; rounded to whole patches
