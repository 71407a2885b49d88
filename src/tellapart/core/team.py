"""The processes that torchrun starts. Rank 0 runs the command, and hands parts of the work to the others.

So only rank 0 reads the data, decides, prints and saves, and the ranks cannot disagree.
"""

import json
import math
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.errors import TrainingError, cause_of
from tellapart.core.extras import require_training
from tellapart.core.version import __version__

if TYPE_CHECKING:
    from torch import Tensor

PATIENCE = timedelta(minutes=10)  # for a rank that is at work; a machine that loses power sends no goodbye
IDLE_PATIENCE = timedelta(days=2)  # for rank 0 to hand out the next job
_PIECE_BYTES = 16 * 2**20

Allocator = Callable[[tuple[int, ...]], NDArray[np.uint8]]  # from a shape to bytes that can be filled


@dataclass(frozen=True, eq=False)
class Message:
    kind: str
    facts: dict[str, Any] = field(default_factory=dict)  # anything that JSON can hold
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(eq=False)
class Team:
    """This process's place among the ranks, and its messages to them.

    A message is a JSON header, and then its arrays in pieces. torch's `broadcast_object_list` would be
    shorter, but it pickles. A rank would then run any code that reached its port, and images would need
    three times their size in memory, where these pieces let them stay mapped from a file.
    """

    rank: int
    size: int
    _told: dict[str, object] = field(default_factory=dict)

    def send(self, rank: int, message: Message) -> None:
        """Send a message to one rank."""
        import torch.distributed as dist

        _send_header(rank, message, to_all=False)
        for piece in _outgoing_pieces(message):
            dist.send(piece, rank)

    def tell(self, message: Message) -> None:
        """Send a message to every other rank."""
        import torch.distributed as dist

        for rank in range(1, self.size):  # a waiting rank does not know yet that a broadcast comes next
            _send_header(rank, message, to_all=True)
        for piece in _outgoing_pieces(message):
            dist.broadcast(piece, self.rank)

    def receive(self, rank: int, allocate: Allocator = lambda shape: np.empty(shape, np.uint8)) -> Message:
        """Wait for the next message from `rank`. Its arrays are put in memory that `allocate` provides."""
        import torch
        import torch.distributed as dist

        patience = PATIENCE if self.rank == 0 else IDLE_PATIENCE
        header = _receive_header(rank, patience)
        fill = dist.broadcast if header["to_all"] else dist.recv
        arrays = {}
        for name, (dtype, shape) in header["arrays"].items():
            content = allocate((math.prod(shape) * np.dtype(dtype).itemsize,))
            for piece in _pieces(content):
                fill(torch.from_numpy(piece), rank)
            arrays[name] = content.view(dtype).reshape(shape)
        return Message(header["kind"], header["facts"], arrays)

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
    if team.rank != 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler cannot run while gloo waits
    try:
        yield team
    except RuntimeError as error:
        if "gloo" not in str(error).lower():  # it has no error class of its own
            raise
        if team.rank != 0:
            raise SystemExit(1) from None  # rank 0 or torchrun says why
        raise TrainingError(
            "Another rank has stopped, or cannot be reached. Run the same command again to resume."
        ) from error
    with suppress(RuntimeError):  # the work is done, whoever has gone since
        if team.rank == 0:
            team.tell(Message("done"))
        dist.destroy_process_group()


def _join() -> Team:
    import torch.distributed as dist
    from torch.distributed.rendezvous import rendezvous

    try:
        store, rank, size = next(rendezvous("env://", timeout=PATIENCE))
        if size == int(os.environ["LOCAL_WORLD_SIZE"]):
            for _, interface in socket.if_nameindex():
                if interface in ("lo", "lo0"):  # loopback, or else gloo listens on the network
                    os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            # After a restart the store still holds the dead ranks' addresses. Each machine counts its own.
            store = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)  # type: ignore[attr-defined]
        dist.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=PATIENCE)
    except RuntimeError as error:
        raise TrainingError(
            f"The ranks cannot reach each other: {cause_of(error)}. "
            "Check --master-addr, and set GLOO_SOCKET_IFNAME to this machine's network interface."
        ) from error
    first_version = store.compare_set("tellapart", "", __version__).decode()
    if first_version != __version__:
        raise TrainingError(
            f"This rank has tellapart {__version__}, and another {first_version}. Install one on all."
        )
    return Team(rank, size)


def _send_header(rank: int, message: Message, *, to_all: bool) -> None:
    import torch
    import torch.distributed as dist

    arrays = {name: (array.dtype.str, array.shape) for name, array in message.arrays.items()}
    header = {"kind": message.kind, "facts": message.facts, "arrays": arrays, "to_all": to_all}
    text = bytearray(json.dumps(header).encode())
    dist.send(torch.tensor([len(text)]), rank)
    dist.send(torch.frombuffer(text, dtype=torch.uint8), rank)


def _receive_header(rank: int, patience: timedelta) -> dict[str, Any]:
    import torch
    import torch.distributed as dist

    length = torch.tensor([0])
    arrival = dist.irecv(length, rank)
    assert arrival
    arrival.wait(patience)
    text = bytearray(int(length))
    dist.recv(torch.frombuffer(text, dtype=torch.uint8), rank)
    return json.loads(text)


def _outgoing_pieces(message: Message) -> Iterator[Tensor]:
    import torch

    for array in message.arrays.values():
        for piece in _pieces(np.ascontiguousarray(array)):
            yield torch.from_numpy(piece.copy())  # torch takes no read-only array


def _pieces(array: NDArray[Any]) -> Iterator[NDArray[np.uint8]]:
    """Views of a contiguous array's bytes."""
    flat = array.reshape(-1).view(np.uint8)
    return (flat[start : start + _PIECE_BYTES] for start in range(0, len(flat), _PIECE_BYTES))
