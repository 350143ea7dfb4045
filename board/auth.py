"""Host validation, token authentication and security headers."""

import base64
import hmac
import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # a deleted post must not remain in a cache
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_access(request: Request, *, on_loopback: bool, token: str | None) -> Response | None:
    """Return an error response if `request` is not allowed, or else None."""
    if on_loopback and not _has_loopback_host(request):  # prevents DNS rebinding
        return PlainTextResponse("The Host header must be localhost, 127.0.0.1 or [::1].", 400)
    if (
        token
        and request.scope["path"] != "/healthz"
        and not hmac.compare_digest(_extract_token(request), token.encode())
    ):
        challenge = {"WWW-Authenticate": 'Basic realm="Tocsin", charset="UTF-8"'}
        return PlainTextResponse(
            "Sign in with any user name, and the board's token as the password.", 401, challenge
        )
    return None


def _has_loopback_host(request: Request) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{request.headers.get('host', '')}").hostname or "")
    return False


def _extract_token(request: Request) -> bytes:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.encode("latin-1")
    with suppress(ValueError):
        return base64.b64decode(credentials).partition(b":")[2]
    return b""
