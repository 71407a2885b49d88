"""Where a server listens, and who may talk to it."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Iterable
from dataclasses import dataclass

from tellapart.core.errors import UsageError

TOKEN_BYTES = 16  # of randomness
# Characters that need no escaping in an address, a header or a cookie.
_TOKEN = re.compile(r"[\w.~-]{8,200}", re.ASCII)


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"  # the address to listen on
    token: str | None = None  # never None beyond loopback
    names: frozenset[str] = frozenset()  # that clients may call the server by, in lower case

    @classmethod
    def choose(cls, host: str, token: str | None, names: Iterable[str] = ()) -> Access:
        """From the user's options. A server that other computers can reach always gets a token."""
        host = host.strip("[]").lower()
        names = {name.lower() for name in names}
        if token is not None and not _TOKEN.fullmatch(token):
            raise UsageError("--token must be 8 to 200 letters, digits and any of . _ ~ -")
        if names or not _is_loopback(host):
            token = token or secrets.token_urlsafe(TOKEN_BYTES)
        if not _is_loopback(host):
            machine = socket.gethostname().lower()
            names |= {host, machine, f"{machine}.local"}
        return cls(host, token, frozenset(names))

    @property
    def is_private(self) -> bool:
        return _is_loopback(self.host)

    def knows(self, name: str) -> bool:
        """Whether a request may name this host. Another could be a foreign site's name, pointed here."""
        if _is_loopback(name) or name in self.names:
            return True
        return not self.is_private and _address(name) is not None

    def url(self, port: int) -> str:
        address = _address(self.host)
        name = socket.gethostname() if address and address.is_unspecified else self.host
        if ":" in name:  # IPv6
            name = f"[{name}]"
        query = f"?token={self.token}" if self.token else ""
        return f"http://{name}:{port}/{query}"


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
