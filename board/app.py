"""The board's web server: one page, and the fragments that its script fetches."""

import socket
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import uvicorn
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tocsin.archive import Archive
from tocsin.archive.filters import Filters, InvalidFilterError
from tocsin.board import auth, formatting
from tocsin.board.surges import SurgeCache
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.text import sanitize_text

PAGE_SIZE, MAX_PAGE_SIZE = 50, 500
_PACKAGE_DIRECTORY = Path(__file__).parent
_templates = Environment(
    loader=FileSystemLoader(_PACKAGE_DIRECTORY / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_templates.globals |= {"formatting": formatting, "PAGE_SIZE": PAGE_SIZE, "MAX_PAGE_SIZE": MAX_PAGE_SIZE}


class Board:
    """The stale-feed banner appears after `stale_after` seconds without a new post."""

    def __init__(self, archive: Archive, *, on_loopback: bool, token: str | None, stale_after: float) -> None:
        self._archive, self._surge_cache = archive, SurgeCache(archive)
        self._on_loopback, self._token, self._stale_after = on_loopback, token, stale_after
        self.app = Starlette(
            routes=[
                Route("/", self._get_page),
                Route("/copies", self._get_copies),
                Route("/surges", self._get_surges),
                Route("/ages", self._get_ages),
                Route("/healthz", lambda _: PlainTextResponse("ok")),
                Mount("/static", StaticFiles(directory=_PACKAGE_DIRECTORY / "static")),
            ],
            middleware=[Middleware(BaseHTTPMiddleware, dispatch=self._authorize_request)],
            exception_handlers={TocsinError: _render_error},
        )

    def serve_forever(self, listener: socket.socket) -> None:
        uvicorn.Server(uvicorn.Config(self.app, log_level="warning", lifespan="off")).run([listener])

    async def _authorize_request(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        error_response = auth.check_access(request, on_loopback=self._on_loopback, token=self._token)
        response = error_response or await call_next(request)
        response.headers.update(auth.SECURITY_HEADERS)
        return response

    def _get_page(self, request: Request) -> Response:
        filters = _parse_filters(request)
        limit = min(_parse_integer(request.query_params.get("limit")) or PAGE_SIZE, MAX_PAGE_SIZE)
        with self._archive.open_reader() as reader:
            window = reader.get_window(filters)
            timeline = reader.get_timeline(filters, window)
            cards = []
            if timeline.buckets:
                cards = reader.get_top_stories(filters, window, timeline.unfiltered_count, limit)
            totals, last_archived_at = reader.get_totals(), reader.get_last_archived_at()
        return _render_template(
            "page",
            request,
            filters=filters,
            limit=limit,
            window=window,
            timeline=timeline,
            cards=cards,
            totals=totals,
            last_archived_at=last_archived_at,
            stale_after=self._stale_after,
        )

    def _get_copies(self, request: Request) -> Response:
        story = sanitize_text(request.query_params.get("story", ""))
        offset = _parse_integer(request.query_params.get("skip"))
        with self._archive.open_reader() as reader:
            window = reader.get_window(_parse_filters(request))
            cards = reader.get_story_posts(story, offset, PAGE_SIZE + 1)
        return _render_template("copies", request, cards=cards, window=window, offset=offset)

    def _get_surges(self, request: Request) -> Response:
        return _render_template(
            "surges", request, surges=self._surge_cache.get_surges(_parse_filters(request))
        )

    def _get_ages(self, request: Request) -> Response:
        """Return the age and digest for each `seq` in `shown`. Deleted posts are omitted."""
        seqs = set(map(_parse_integer, request.query_params.get("shown", "").split(".")))
        with self._archive.open_reader() as reader:
            newest = reader.get_window(_parse_filters(request)).stop - 1
            posts = reader.get_posts(seqs)
        now = time.time()
        return JSONResponse(
            {
                post.seq: {"age": formatting.format_age(post.at, newest, now), "digest": post.digest}
                for post in posts
            }
        )


def create_listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise TocsinError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Change --host or --port."
        ) from None


def _parse_filters(request: Request) -> Filters:
    return Filters.from_values({**request.query_params, "last": request.query_params.get("last") or "24h"})


def _parse_integer(text: str | None) -> int:
    """Return 0 unless `text` is a non-negative integer of at most 18 digits, which fits in a BIGINT."""
    return int(text) if text and text.isdecimal() and len(text) <= 18 else 0


def _render_template(name: str, request: Request, status_code: int = 200, /, **context: Any) -> Response:
    def build_query(**overrides: object) -> str:
        parameters = {**request.query_params, **overrides}
        return "?" + urlencode({key: value for key, value in parameters.items() if value})

    html = _templates.get_template(f"{name}.html").render(build_query=build_query, now=time.time(), **context)
    return HTMLResponse(html, status_code)


def _render_error(request: Request, error: Exception) -> Response:
    status_code = 400 if isinstance(error, InvalidFilterError) else 503
    return _render_template("error", request, status_code, message=str(error))
