"""Finding a backbone's files: in a local folder, in the hub's cache, or by download.

This is the only part of tellapart that uses the network.
"""

import hashlib
import json
import logging
import os
import re
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

# The hub's client reads this once, as it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import huggingface_hub as hub
import xxhash
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm
from safetensors import SafetensorError, safe_open

from tellapart.core.errors import UsageError, cause_of
from tellapart.core.events import Listener, Note, Progress
from tellapart.embedding.backbone import REVISIONS, BackboneUnavailableError

constants.HF_HUB_DISABLE_TELEMETRY = True  # in case the caller had imported it already

CONFIG = "config.json"
TENSORS = "model.safetensors"
PATIENCE_SECONDS = 7.0  # for the hub's first answer; leaves time to start up and read the data within 15 s

_HUB_NAME = re.compile(r"(?:(\w[\w.-]*)/)?(\w[\w.-]*)(?:@(\w[\w.-]*))?", re.ASCII)


@dataclass(frozen=True)
class Weights:
    tensors: Path
    config: dict[str, Any]  # timm's config.json
    credit: dict[str, str]  # name, revision and licence; never a path

    def digest(self) -> str:
        return _digest(self.tensors.parent)


def is_downloaded(repository: str) -> bool:
    """Whether a pinned backbone can be used without the network."""
    return _cached_folder(repository, REVISIONS[repository]) is not None


def find_weights(name: str, listener: Listener) -> Weights:
    folder = Path(name).expanduser()
    if name and os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return _read(folder)
    if not (match := _HUB_NAME.fullmatch(name)):
        raise UsageError(f"The backbone {name!r} is neither a folder nor a timm model's name on the hub.")
    repository = f"{match[1] or 'timm'}/{match[2]}"
    revision = match[3] or REVISIONS.get(repository, "main")
    if cached := _cached_folder(repository, revision):
        try:
            return _read(cached, repository)
        except UsageError as error:
            if isinstance(error.__cause__, KeyError):  # whole, but not timm's
                raise
            listener(Note(f"The cached copy of {repository} is damaged."))
    return _read(_download(repository, revision, listener, again=cached is not None), repository)


def unusable(name: str, error: Exception) -> UsageError:
    cause = f"{CONFIG} has no {error}" if isinstance(error, KeyError) else error
    return UsageError(
        f"{name} is not a usable backbone: {cause}. "
        f"It needs a timm model's {CONFIG} and {TENSORS}, as they are on the hub."
    )


def _cached_folder(repository: str, revision: str) -> Path | None:
    paths = [hub.try_to_load_from_cache(repository, file, revision=revision) for file in (CONFIG, TENSORS)]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _read(folder: Path, repository: str | None = None) -> Weights:
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        architecture, facts = config["architecture"], config["pretrained_cfg"]
        licence = facts.get("license") or "unknown"
        safe_open(folder / TENSORS, "numpy")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, SafetensorError) as error:
        raise unusable(repository or str(folder), error) from error
    credit = {
        "name": repository or f"local {architecture}",
        "revision": folder.name if repository else _digest(folder),
        "licence": str(licence),
    }
    return Weights(folder / TENSORS, config, credit)


def _digest(folder: Path) -> str:
    """Of both files' contents."""
    digest = xxhash.xxh3_128((folder / CONFIG).read_bytes())
    with (folder / TENSORS).open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _download(repository: str, revision: str, listener: Listener, *, again: bool) -> Path:
    try:
        with quiet("huggingface_hub"):
            _first_answer(repository, revision)
            _tell(listener, Note(f"Downloading {repository}. This happens once."))
            for file in (CONFIG, TENSORS):
                path = hub.hf_hub_download(
                    repository, file, revision=revision, force_download=again, tqdm_class=_bar(listener)
                )
    except _ListenerError as stop:
        raise stop.args[0] from None
    except Exception as error:  # the client lets its HTTP library's errors through
        raise _unavailable(repository, error) from error
    return Path(path).parent


def _first_answer(repository: str, revision: str) -> hub.HfFileMetadata:
    """Ask once, with a deadline. The client's own timeouts and retries add up to minutes."""
    answer: Future[hub.HfFileMetadata] = Future()

    def ask() -> None:
        try:
            url = hub.hf_hub_url(repository, TENSORS, revision=revision)
            answer.set_result(hub.get_hf_file_metadata(url, timeout=2 * PATIENCE_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    Thread(target=ask, daemon=True).start()  # a daemon, since a name look-up cannot be interrupted
    return answer.result(PATIENCE_SECONDS)


def _unavailable(repository: str, error: Exception) -> BackboneUnavailableError:
    if isinstance(error, TimeoutError):
        cause = f"the hub did not answer in {PATIENCE_SECONDS:g} seconds"
    elif isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        cause = f"the hub offers no {TENSORS} under that name, and no folder has that name either"
    else:
        cause = cause_of(error)
    return BackboneUnavailableError(
        f"The backbone {repository} is not on this computer and cannot be downloaded: {cause}. "
        f"Check the network, or set HF_ENDPOINT to a mirror of the Hugging Face hub, or put the model's "
        f"{CONFIG} and {TENSORS} in a local folder and add --set backbone=FOLDER."
    )


class _ListenerError(BaseException):
    """Carries a listener's request to stop past the handlers for a failed download."""


def _tell(listener: Listener, event: Progress | Note) -> None:
    try:
        listener(event)
    except Exception as error:
        raise _ListenerError(error) from error


def _bar(listener: Listener) -> type[tqdm]:
    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]
            self._main = not str(options.get("name")).endswith(".transfer")  # the client may open two

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self._main and (megabytes := int(self.total or 0) >> 20):
                _tell(listener, Progress("downloading", min(int(self.n) >> 20, megabytes), megabytes))

    return Bar


@contextmanager
def quiet(*libraries: str) -> Iterator[None]:
    """Hold back what these libraries log, since a library call prints nothing."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, libraries):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield
