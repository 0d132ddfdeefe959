"""Runs the server: one per database, on a port that is known before anything is printed."""

import errno
import gc
import signal
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from types import FrameType
from urllib.parse import quote

import uvicorn
from starlette.applications import Starlette

from threadrail.domain.errors import Refusal

DEFAULT_PORT = 4747
PORTS_TRIED = 20
SHUTDOWN_SECONDS = 3
CONFIRM_SECONDS = 10
SWITCH_SECONDS = 0.001  # so that a thread that renders for long holds up no other request
MAX_SOCKET_MESSAGE_BYTES = 4096


def listen(host: str, port: int | None) -> socket.socket:
    """Opens the listening socket: on the given port, or else on the first free one from the default on."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in range(DEFAULT_PORT, DEFAULT_PORT + PORTS_TRIED) if port is None else [port]:
        try:
            listener = socket.create_server((host, candidate), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise Refusal("unavailable", f"Cannot listen on {host}:{candidate}: {error.strerror}.") from None
        else:
            # Connections inherit this. Without it, a small answer can wait 40 ms for an acknowledgement.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise Refusal("unavailable", f"Port {port or DEFAULT_PORT} is in use. Choose another with --port.")


def local_origin(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"


def sign_in_url(origin: str, token: str) -> str:
    return f"{origin.rstrip('/')}/?token={quote(token, safe='')}"


def open_browser(url: str) -> threading.Thread:
    """Opens a browser without waiting for it, since some do not return until they are closed."""
    opening = threading.Thread(target=webbrowser.open, args=[url], daemon=True)
    opening.start()
    return opening


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, started: Callable[[], None], may_stop: Callable[[], bool]) -> None:
        super().__init__(config)
        self._started = started
        self._may_stop = may_stop
        self._asked_until = 0.0

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGINT and time.monotonic() > self._asked_until and not self._may_stop():
            self._asked_until = time.monotonic() + CONFIRM_SECONDS
        else:
            super().handle_exit(sig, frame)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        gc.freeze()  # what start-up made stays for good, and need not be traced again
        self._started()


def serve(app: Starlette, listener: socket.socket, started: Callable[[], None], may_stop: Callable[[], bool]) -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # a sign-in URL holds the token
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=300,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        ws="websockets-sansio",
        ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
        ws_per_message_deflate=False,
    )
    server = _Server(config, started, may_stop)
    # A terminal that closes sends this. Under nohup it is ignored, and stays so.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, server.handle_exit)
    server.run([listener])
