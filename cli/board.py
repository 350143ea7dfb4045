"""`tocsin board`"""

import sys
from contextlib import suppress
from typing import Annotated

from typer import BadParameter, Option

from tocsin.cli.options import ArchiveOption, SchemaOption


def board(
    archive: ArchiveOption,
    schema: SchemaOption = None,
    host: Annotated[
        str, Option(help="The address to listen on. A non-loopback address requires --token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option(min=0, max=65535, help="The port to listen on. 0 selects a free port.")
    ] = 8080,
    token: Annotated[
        str | None, Option(help="The password that clients must send. Prefer setting TOCSIN_TOKEN.")
    ] = None,
    stale_after: Annotated[
        float, Option(min=0, metavar="SECONDS", help="Warn after this long without a new post.")
    ] = 300,
) -> None:
    """Serve a read-only web page of the most urgent posts."""
    from tocsin.archive import Archive
    from tocsin.board.app import Board, create_listener
    from tocsin.board.auth import is_loopback

    if not is_loopback(host) and not token:
        raise BadParameter(
            f"{host} is not a loopback address, so it requires a token. Set TOCSIN_TOKEN.",
            param_hint="--host",
        )
    with Archive(archive, schema, read_only=True) as opened_archive, create_listener(host, port) as listener:
        url_host = f"[{host}]" if ":" in host else host
        print(
            f"The board is at http://{url_host}:{listener.getsockname()[1]}/ (Ctrl-C stops it)",
            file=sys.stderr,
        )
        with suppress(KeyboardInterrupt):
            server = Board(
                opened_archive, on_loopback=is_loopback(host), token=token, stale_after=stale_after
            )
            server.serve_forever(listener)
