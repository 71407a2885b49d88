"""The processes that torchrun starts. Rank 0 runs the command, and hands parts of the work to the others.

So only rank 0 reads the data, decides, prints and saves, and the ranks cannot disagree.
"""

import json
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.errors import TrainingError, cause_of
from tellapart.core.extras import require_training
from tellapart.core.version import __version__

PATIENCE = timedelta(minutes=10)  # for a rank that is at work; a machine that loses power sends no goodbye
IDLE_PATIENCE = timedelta(days=2)  # for rank 0 to hand out the next job
_PIECE_BYTES = 1 << 24

Room = Callable[[tuple[int, ...]], NDArray[np.uint8]]


@dataclass(frozen=True, eq=False)
class Message:
    kind: str
    facts: dict[str, Any] = field(default_factory=dict)  # anything that JSON can hold
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(eq=False)
class Team:
    rank: int
    size: int
    _told: dict[str, object] = field(default_factory=dict)

    def send(self, rank: int, message: Message) -> None:
        import torch.distributed as dist

        shapes = {name: (array.dtype.str, array.shape) for name, array in message.arrays.items()}
        header = np.frombuffer(json.dumps([message.kind, message.facts, shapes]).encode(), np.uint8)
        for array in (np.array([len(header)], np.int64), header, *message.arrays.values()):
            for piece in _pieces(np.ascontiguousarray(array)):
                dist.send(_tensor(piece.copy()), rank)  # torch takes no read-only array

    def receive(self, rank: int, room: Room = lambda shape: np.empty(shape, np.uint8)) -> Message:
        """The next message from `rank`. `room` gives the bytes that each of its arrays is put in."""
        import torch.distributed as dist

        def read(kind: str, shape: list[int]) -> NDArray[Any]:
            array = room((int(np.prod(shape)) * np.dtype(kind).itemsize,))
            for piece in _pieces(array):
                arrival = dist.irecv(_tensor(piece), rank)
                assert arrival
                arrival.wait(IDLE_PATIENCE if self.rank else PATIENCE)
            return array.view(kind).reshape(shape)

        kind, facts, shapes = json.loads(read("u1", read("i8", [1]).tolist()).tobytes())
        return Message(kind, facts, {name: read(*form) for name, form in shapes.items()})

    def tell(self, message: Message) -> None:
        """Send to every other rank."""
        for rank in range(1, self.size):
            self.send(rank, message)

    def tell_once(self, message: Message, subject: object) -> None:
        """`tell`, unless the last message of this kind was about this very object."""
        if self._told.get(message.kind) is not subject:
            self.tell(message)
            self._told[message.kind] = subject


@contextmanager
def join_team() -> Iterator[Team | None]:
    """This process's team, if torchrun started it as one of several."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["WORLD_SIZE"] == "1":
        yield None
        return
    require_training("Training")
    import torch.distributed as dist

    team = _join()
    if team.rank:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler cannot run while gloo waits
    try:
        yield team
    except RuntimeError as error:
        if "gloo" not in str(error).lower():  # it has no error class of its own
            raise
        if team.rank:
            raise SystemExit(1) from None  # rank 0 or torchrun says why
        raise TrainingError(
            "Another rank has stopped, or cannot be reached. Run the same command again to resume."
        ) from error
    with suppress(RuntimeError):  # the work is done, whoever has gone since
        if not team.rank:
            team.tell(Message("done"))
        dist.destroy_process_group()


def _join() -> Team:
    import torch.distributed as dist
    from torch.distributed.rendezvous import rendezvous

    try:
        store, rank, size = next(rendezvous("env://", timeout=PATIENCE))
        if size == int(os.environ["LOCAL_WORLD_SIZE"]):
            for name in {name for _, name in socket.if_nameindex()} & {"lo", "lo0"}:
                os.environ.setdefault("GLOO_SOCKET_IFNAME", name)  # or gloo listens on the network
            # After a restart the store still holds the dead ranks' addresses. Each machine counts its own.
            store = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)  # type: ignore[attr-defined]
        dist.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=PATIENCE)
    except RuntimeError as error:
        raise TrainingError(
            f"The ranks cannot reach each other: {cause_of(error)}. "
            "Check --master-addr, and set GLOO_SOCKET_IFNAME to this machine's network interface."
        ) from error
    if (first := store.compare_set("tellapart", "", __version__).decode()) != __version__:
        raise TrainingError(
            f"This rank has tellapart {__version__}, and another {first}. Install one on all."
        )
    return Team(rank, size)


def _pieces(array: NDArray[Any]) -> Iterator[NDArray[np.uint8]]:
    flat = array.reshape(-1).view(np.uint8)
    return (flat[start : start + _PIECE_BYTES] for start in range(0, len(flat), _PIECE_BYTES))


def _tensor(array: NDArray[np.uint8]) -> Any:
    import torch

    return torch.from_numpy(array)
