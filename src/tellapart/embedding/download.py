"""Fetching a backbone from the Hugging Face hub. This is the only part of tellapart that uses the network.

A hub that is busy or slow is asked again. A computer that cannot connect at all is told so within seconds.
"""

import json
import os
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

# The hub's client reads this once, as it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.utils.tqdm import tqdm

from tellapart.core.errors import MissingExtraError
from tellapart.core.events import Listener, Note, Progress
from tellapart.embedding import download_failures as failures
from tellapart.embedding.backbone import CONFIG, FILES, TENSORS
from tellapart.embedding.hashes import is_intact
from tellapart.embedding.quiet import quiet
from tellapart.embedding.table import family_of

constants.HF_HUB_DISABLE_TELEMETRY = True  # in case the caller had imported it already

PATIENCE_SECONDS = 7.0  # for a connection; leaves time to start up and read the data within 15 s
PAUSES_SECONDS = (1, 2, 4, 8, 8)  # before each new try at a busy hub, as in the hub's own client
LONGEST_PAUSE_SECONDS = 300  # that the hub may ask for; its rate limits count five minutes at a time
SECOND_WAIT = 3  # a hub that was too slow gets one more try, this many times as long
LONGEST_WAIT_SECONDS = 3600  # for one reply, whatever HF_HUB_ETAG_TIMEOUT says


def cached_folder(repository: str, revision: str) -> Path | None:
    """Where an earlier download put the backbone's files, if both are there."""
    paths = [hub.try_to_load_from_cache(repository, file, revision=revision) for file in FILES]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def download(repository: str, revision: str, listener: Listener, *, again: bool, seconds: float) -> Path:
    """The folder in the hub's cache that then holds the backbone's files, checked against their hashes.

    `again` replaces the files that are there. The hub gets at most `seconds` to start sending.
    """
    try:
        with quiet("huggingface_hub"), _without_xet():
            return _keep_trying(repository, revision, listener, again, time.monotonic() + seconds)
    except _ListenerError as stop:
        raise stop.args[0] from None
    except MissingExtraError:
        raise
    except Exception as error:  # the client lets its HTTP library's errors through
        raise failures.unavailable(repository, error) from error


def _keep_trying(repository: str, revision: str, listener: Listener, again: bool, deadline: float) -> Path:
    pauses = list(PAUSES_SECONDS)
    wait = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_SECONDS)
    was_slow = was_damaged = False
    while True:
        try:
            _first_answer(repository, revision, wait, deadline)
            return _fetch(repository, revision, listener, wait, again=again or was_damaged)
        except failures.DamagedDownloadError:
            if was_damaged:
                raise
            was_damaged = True
        except Exception as error:
            if failures.is_slow_reply(error) and not was_slow:
                was_slow, wait = True, SECOND_WAIT * wait
                _tell(listener, Note(f"The hub is slow to answer. Waiting up to {wait:g} s more."))
                continue
            if not (failures.is_passing(error) and pauses):
                raise
            pause = max(pauses.pop(0), failures.seconds_asked_for(error))
            if pause > min(LONGEST_PAUSE_SECONDS, deadline - time.monotonic()):
                raise
            _tell(listener, Note(f"The hub is busy. Trying again in {pause} s."))
            time.sleep(pause)


def _first_answer(repository: str, revision: str, wait: float, deadline: float) -> None:
    """Ask once, with `wait` seconds for the reply. With no network, the client would retry for minutes."""
    answer: Future[hub.HfFileMetadata] = Future()
    connecting = PATIENCE_SECONDS * max(1, wait / constants.DEFAULT_ETAG_TIMEOUT)
    timeout: Any = (connecting, wait, wait, wait)  # to connect, read, write and get a free connection

    def ask() -> None:
        try:
            url = hub.hf_hub_url(repository, TENSORS, revision=revision)
            answer.set_result(hub.get_hf_file_metadata(url, timeout=timeout))
        except Exception as error:
            answer.set_exception(error)

    Thread(target=ask, daemon=True).start()  # a daemon, since a name look-up cannot be interrupted
    answer.result(min(connecting + wait, deadline - time.monotonic()))


def _fetch(repository: str, revision: str, listener: Listener, wait: float, *, again: bool) -> Path:
    _tell(listener, Note(f"Downloading {repository}. This happens once."))
    fetch = partial(
        hub.hf_hub_download,
        repository,
        revision=revision,
        etag_timeout=wait,
        force_download=again,
        tqdm_class=_bar(listener),
    )
    _check_family(Path(fetch(CONFIG)))
    folder = Path(fetch(TENSORS)).parent
    if not is_intact(folder, repository):
        raise failures.DamagedDownloadError
    return folder


def _check_family(config: Path) -> None:
    """Refuse a backbone that this installation cannot run, before its large file is fetched."""
    with suppress(ValueError, LookupError, TypeError):  # a bad config is reported once its hash is checked
        family_of(json.loads(config.read_bytes())["architecture"])


@contextmanager
def _without_xet() -> Iterator[None]:
    """Download over plain HTTP. Xet's client goes to a host of its own, whatever HF_ENDPOINT says."""
    before, constants.HF_HUB_DISABLE_XET = constants.HF_HUB_DISABLE_XET, True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_XET = before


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
