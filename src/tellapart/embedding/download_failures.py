"""Why a download failed: whether to try again, and what to tell the user."""

import errno
import re
from collections.abc import Iterator
from http import HTTPStatus

from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError

from tellapart.core.errors import cause_of
from tellapart.core.extras import ADD_TRAINING, is_installed
from tellapart.embedding.backbone import CONFIG, TENSORS, BackboneUnavailableError

_BUSY = (408, 429, 500, 502, 503, 504)  # the statuses that the hub's own client retries
_UNKNOWN = (401, 403, 404)  # the hub answers 401 for a missing model too, to keep private ones secret
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.ENOTDIR)
_FOLDER_REMEDY = f"put the model's {CONFIG} and {TENSORS} in a local folder and add --set backbone=FOLDER"
_NETWORK_REMEDY = (
    f"Check the network, or set HF_ENDPOINT to a mirror of the Hugging Face hub, or {_FOLDER_REMEDY}."
)
_FROM_SCRATCH_REMEDY = f'Or learn from scratch, with no backbone, by adding the "train" extra: {ADD_TRAINING}'


class DamagedDownloadError(Exception):
    """What arrived does not have the published hash."""


def is_slow_reply(error: BaseException) -> bool:
    """The hub took the connection, and then said nothing for too long."""
    return _is_any(error, "ReadTimeout")


def is_passing(error: BaseException) -> bool:
    """Whether the hub is there, but busy or cut off for a moment."""
    reply = _reply_in(error)
    if reply:
        return reply.response.status_code in _BUSY
    return _is_any(error, "ReadError", "RemoteProtocolError")


def seconds_asked_for(error: BaseException) -> int:
    """How long a busy hub says to wait, or 0."""
    reply = _reply_in(error)
    if not reply:
        return 0
    headers = reply.response.headers
    used_up = re.search(r"\br=0;\s*t=(\d+)", headers.get("RateLimit", ""))
    seconds = used_up[1] if used_up else headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else 0


def unavailable(repository: str, error: Exception) -> BackboneUnavailableError:
    """The error to show for a failed download, with its cause and what the user can do."""
    cause, remedy = _cause_and_remedy(repository, error)
    if not is_installed("torch"):
        remedy += f" {_FROM_SCRATCH_REMEDY}"
    return BackboneUnavailableError(
        f"The backbone {repository} is not on this computer and cannot be downloaded: {cause}. {remedy}"
    )


def _cause_and_remedy(repository: str, error: Exception) -> tuple[str, str]:
    for each in _chain(error):
        if isinstance(each, OSError) and each.errno in _DISK_FAULTS and not _is_any(error, "TransportError"):
            cause = f"{constants.HF_HUB_CACHE} cannot be written ({each.strerror})"
            return cause, "Free some space, or set HF_HOME to a folder on another disk."
    reply = _reply_in(error)
    if isinstance(reply, GatedRepoError):
        page = f"{constants.ENDPOINT}/{repository}"
        return "the model is gated", f"Accept its terms at {page}, then run `hf auth login` or set HF_TOKEN."
    if reply and reply.response.status_code in _UNKNOWN:
        cause = f"the hub offers no {TENSORS} under that name, and no folder has that name either"
        return cause, f"Check the name, or set HF_TOKEN if the model is private, or {_FOLDER_REMEDY}."
    if reply and reply.response.status_code in _BUSY:
        status = HTTPStatus(reply.response.status_code)
        return f"the hub is busy ({status.value} {status.phrase})", f"Try again later. {_NETWORK_REMEDY}"
    if isinstance(error, DamagedDownloadError):
        return "what arrived does not match its hash", _NETWORK_REMEDY
    if isinstance(error, TimeoutError) or _is_any(error, "TimeoutException"):
        patience = "On a slow line, raise HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT."
        return "the hub did not answer in time", f"{_NETWORK_REMEDY} {patience}"
    return cause_of(error), _NETWORK_REMEDY


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The client wraps some errors in others."""
    while error is not None:
        yield error
        error = error.__cause__


def _reply_in(error: BaseException) -> HfHubHTTPError | None:
    return next((each for each in _chain(error) if isinstance(each, HfHubHTTPError)), None)


def _is_any(error: BaseException, *names: str) -> bool:
    """By name, because the client's HTTP library is httpx or httpx2, depending on its version."""
    return any(kind.__name__ in names for each in _chain(error) for kind in type(each).__mro__)
