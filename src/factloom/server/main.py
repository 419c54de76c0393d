"""The `serve` function, which runs the HTTP server for a run or model directory."""

import ipaddress
import re
import socket
from pathlib import Path

import uvicorn

from factloom.api.arguments import StrPath
from factloom.errors import FactloomError
from factloom.server.app import create_app
from factloom.utils.progress import log

MIN_TOKEN_LENGTH = 16


def serve(
    folder: StrPath, *, port: int = 8000, host: str = "127.0.0.1", token: str | None = None
) -> None:
    """Serve the run or model directory `folder` until interrupted.

    A `port` of 0 selects a free port. Any `host` but a loopback address requires a `token`.
    """
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        message = f"host is {host!r}, but must be an IP address, such as 127.0.0.1."
        raise FactloomError(message) from None
    if not 0 <= port < 2**16:
        raise FactloomError(f"port is {port}, but must be from 0 to 65535.")
    if token is None and not address.is_loopback:
        raise FactloomError(
            f"host is {host!r}, which other machines can reach. Set FACTLOOM_TOKEN to a secret."
        )
    if token is not None and not re.fullmatch(f"[!-~]{{{MIN_TOKEN_LENGTH},}}", token):
        raise FactloomError(
            f"token must have {MIN_TOKEN_LENGTH} or more printable ASCII characters, and no space."
        )
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    url_host = str(address) if address.version == 4 else f"[{address}]"
    with socket.create_server((str(address), port), family=family) as listener:
        # Nagle's algorithm would delay each response by 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = create_app(Path(folder), token)
        log.info("Serving %s at http://%s:%d/", folder, url_host, listener.getsockname()[1])
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
