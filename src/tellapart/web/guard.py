"""What stands between a request and the routes: other sites, strangers and oversized bodies stop here."""

import re
import secrets
from functools import lru_cache

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tellapart.web.access import Access
from tellapart.web.pages import filled_page

BODY_BYTES = 64 * 2**20
DISCARDED_BYTES = 2**30

_HOST = re.compile(rb"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_POLICY = "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; frame-ancestors 'none'"
_INLINE_STYLES_POLICY = f"{_POLICY}; style-src 'self' 'unsafe-inline'"
_TOO_LARGE = f"The request is over the limit of {BODY_BYTES >> 20} MB. Send fewer or smaller images."
_TOKEN_WANTED = (
    "The token is missing or wrong. Open the whole address that tellapart printed when it started, "
    "or enter the part of it after “token=”."
)


class Guard:
    """ASGI middleware that checks each request, and adds the security headers to its response."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._knows = lru_cache(64)(self._is_known)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        added = list(_SECURITY_HEADERS)
        try:
            self._check_site(scope, headers)
            if self._access.token:
                added += self._check_token(scope, self._access.token)
            if int(headers.get(b"content-length", 0)) > BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
        except HTTPException as refusal:
            if refusal.status_code == 413 and b"expect" not in headers:
                await _discard(receive)
            return await _refusing(refusal, scope, headers)(scope, receive, send)
        scope["auth"] = self._access.token  # the client has shown it, so a page may show it back
        if scope["method"] == "GET":
            policy = _INLINE_STYLES_POLICY if scope["path"] == "/docs" else _POLICY
            added.append((b"content-security-policy", policy.encode()))
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > BODY_BYTES:
                if message.get("more_body"):
                    await _discard(receive)
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added]
            await send(message)

        return await self._app(scope, receive_within_limit, send_with_headers)

    def _is_known(self, host: bytes) -> bool:
        match = _HOST.fullmatch(host)
        return match is not None and self._access.knows((match[1] or match[2]).decode())

    def _check_site(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        host = headers.get(b"host", b"").lower()
        if not self._knows(host):
            raise HTTPException(
                403, "The Host is not this server's. Use its address, or give it --allow-host."
            )
        # An <img> on another site sends no Origin, but the browser marks it. A link may lead here.
        own = headers.get(b"sec-fetch-site", b"none") in (b"none", b"same-origin")
        followed = scope["path"] in ("/", "/docs") and headers.get(b"sec-fetch-dest") == b"document"
        origin = headers.get(b"origin")
        foreign_origin = origin is not None and origin.lower().partition(b"://")[2] != host
        if foreign_origin or not (own or followed):
            raise HTTPException(403, "The request comes from another site's page.")

    def _check_token(self, scope: Scope, token: str) -> list[tuple[bytes, bytes]]:
        """Refuse a request without the token. Returns headers that make a token in the address a cookie."""
        request = HTTPConnection(scope)
        cookie = f"tellapart-{scope['server'][1]}"  # cookies are shared by all of a host's ports
        in_address = request.query_params.get("token")
        in_header = request.headers.get("authorization", "").rpartition(" ")[2]
        given = in_address or in_header or request.cookies.get(cookie, "")
        if not secrets.compare_digest(given.encode(), token.encode()):
            remedy = "Open the address that the server printed, or send `Authorization: Bearer TOKEN`."
            raise HTTPException(
                401, f"The token is missing or wrong. {remedy}", {"WWW-Authenticate": "Bearer"}
            )
        setting = f"{cookie}={token}; Path=/; HttpOnly; SameSite=Strict"
        return [(b"set-cookie", setting.encode())] if in_address else []


def _refusing(refusal: HTTPException, scope: Scope, headers: dict[bytes, bytes]) -> Response:
    """A page for a person who opened the address in a browser, and JSON for a program."""
    if scope["method"] != "GET" or b"text/html" not in headers.get(b"accept", b""):
        return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
    reason, form = refusal.detail, "hidden"
    if refusal.status_code == 401:
        reason, form = _TOKEN_WANTED, ""
    page = filled_page("refusal.html", refusal.status_code, reason=reason, form=form)
    page.headers.update({**(refusal.headers or {}), "Content-Security-Policy": _INLINE_STYLES_POLICY})
    return page


async def _discard(receive: Receive) -> None:
    """Read and drop the rest of a body. Some clients hear a refusal only once they have sent everything."""
    discarded = 0
    while discarded < DISCARDED_BYTES:
        message = await receive()
        if not message.get("more_body"):
            return
        discarded += len(message.get("body", b""))
