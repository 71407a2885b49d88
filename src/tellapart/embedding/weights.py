"""Finding a backbone's files: in a local folder, in the hub's cache, or by download."""

import hashlib
import json
import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash
from safetensors import SafetensorError, safe_open

from tellapart.core.errors import UsageError
from tellapart.core.events import Listener, Note
from tellapart.embedding.backbone import CONFIG, REVISIONS, TENSORS
from tellapart.embedding.download import PATIENCE_SECONDS, cached_folder, download
from tellapart.embedding.hashes import is_intact, is_pinned_copy
from tellapart.embedding.table import Family, family_of, matching_family

__all__ = ["PATIENCE_SECONDS", "Weights", "find_weights", "is_downloaded", "is_resizable", "unusable"]

# Meta relicensed DINOv2 in August 2023 (facebookresearch/dinov2, pull request 182). The config.json files on
# the hub are older than that.
_DINOV2 = re.compile(r"timm/vit_(small|base|large|giant)_patch14_(reg4_)?dinov2\.lvd142m")
_DINOV2_LICENCE = "apache-2.0"

_HUB_NAME = re.compile(r"(?:(\w[\w.-]*)/)?(\w[\w.-]*)(?:@(\w[\w.-]*))?", re.ASCII)


@dataclass(frozen=True)
class Weights:
    """A backbone's files, found and checked."""

    tensors: Path
    config: dict[str, Any]  # timm's config.json
    credit: dict[str, str]  # name, revision and licence; never a path
    family: Family

    def digest(self) -> str:
        return _digest(self.tensors.parent)


def is_downloaded(repository: str) -> bool:
    """Whether a pinned backbone can be used without the network."""
    return cached_folder(repository, REVISIONS[repository]) is not None


def is_resizable(name: str) -> bool:
    """Whether the backbone's family is `resizable`, told without a download. False if it cannot be told."""
    architecture = name.rpartition("/")[2].partition(".")[0]  # as timm names its models on the hub
    with suppress(OSError, ValueError, LookupError, TypeError):
        architecture = str(json.loads((Path(name).expanduser() / CONFIG).read_bytes())["architecture"])
    return matching_family(architecture).resizable


def find_weights(name: str, listener: Listener, seconds: float = math.inf) -> Weights:
    """The files of the backbone with this `name`: a folder, or a model on the hub.

    If a download is needed, the hub gets at most `seconds` to start sending.
    """
    folder = Path(name).expanduser()
    if name and os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return _read(folder)
    if not (match := _HUB_NAME.fullmatch(name)):
        raise UsageError(f"The backbone {name!r} is neither a folder nor a timm model's name on the hub.")
    repository = f"{match[1] or 'timm'}/{match[2]}"
    revision = match[3] or REVISIONS.get(repository, "main")
    if cached := cached_folder(repository, revision):
        try:
            if is_intact(cached, repository):
                return _read(cached, repository)
        except UsageError as error:
            if isinstance(error.__cause__, KeyError):  # whole, but not timm's
                raise
        listener(Note(f"The cached copy of {repository} is damaged."))
    folder = download(repository, revision, listener, again=cached is not None, seconds=seconds)
    return _read(folder, repository)


def unusable(name: str, error: Exception) -> UsageError:
    """The error to show for a backbone whose files are not as timm writes them."""
    cause = f"{CONFIG} has no {error}" if isinstance(error, KeyError) else error
    return UsageError(
        f"{name} is not a usable backbone: {cause}. "
        f"It needs a timm model's {CONFIG} and {TENSORS}, as they are on the hub."
    )


def _read(folder: Path, repository: str | None = None) -> Weights:
    """`folder` is the hub cache's copy of `repository`, or else the user's own."""
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        architecture, facts = config["architecture"], config["pretrained_cfg"]
        licence = facts.get("license") or "unknown"
        safe_open(folder / TENSORS, "numpy")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, SafetensorError) as error:
        raise unusable(repository or str(folder), error) from error
    family = family_of(str(architecture))
    if repository:
        credit = {"name": repository, "revision": folder.name}
        relicensed = bool(_DINOV2.fullmatch(repository))
    else:
        credit = {"name": f"local {architecture}", "revision": _digest(folder)}
        relicensed = is_pinned_copy(folder / TENSORS)
    credit["licence"] = _DINOV2_LICENCE if relicensed else str(licence)
    return Weights(folder / TENSORS, config, credit, family)


def _digest(folder: Path) -> str:
    """Of both files' contents."""
    digest = xxhash.xxh3_128((folder / CONFIG).read_bytes())
    with (folder / TENSORS).open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()
