"""Who may reach the view. It can command the robot, so another site's page must not get at it through the browser."""

import errno
import http
import ipaddress
import re
import socket
from urllib.parse import urlsplit

from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from sensor_sim.base.errors import ConfigError

LOOPBACK, USUAL_PORT = "127.0.0.1", 8080
_LAST_PORT = 65535
# viser's page takes other options too, with which a link could make it run a stranger's script.
_PAGE_PATH = re.compile(r"/(\?fixedDpr=[\d.]+)?")


def listen(host: str, port: int) -> socket.socket:
    """On that port or the next that is free. With 0, on any."""
    if not isinstance(port, int) or not 0 <= port <= _LAST_PORT:
        raise ConfigError(f"the view's port is {port!r}: give a whole number from 0 to {_LAST_PORT}")
    if not host:  # To a socket, that would mean every address.
        raise ConfigError("the view's host is empty: give an address of this machine, or 0.0.0.0 for all of them")
    while True:
        try:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, TypeError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE or port == _LAST_PORT:
                raise ConfigError(f"the view cannot listen on {host!r}, port {port}: {error}") from None
        port += 1


class Doorman:
    """Serves the page, and lets in only the WebSocket connections that the page itself opens."""

    def __init__(self, host: str, listener: socket.socket, page: bytes) -> None:
        bound, port = listener.getsockname()[:2]
        self._page, self._names = page, {"localhost", host.lower()}
        if not ipaddress.ip_address(bound).is_loopback:
            own = socket.gethostname().lower()
            self._names |= {own, f"{own}.local"}
        shown = socket.gethostname() if ipaddress.ip_address(bound).is_unspecified else host
        self.address = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"

    def answer(self, _connection: object, request: Request) -> Response | None:
        """None lets the request become a WebSocket."""
        hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
        if len(hosts) != 1 or not self._is_own(hosts[0]):
            return _response(http.HTTPStatus.FORBIDDEN, b"Open the view at the address that sensor_sim printed.")
        # Browsers always name the origin of a WebSocket. A program that names none is no other site's page.
        if any(origin not in (f"http://{hosts[0]}", f"https://{hosts[0]}") for origin in origins):
            return _response(http.HTTPStatus.FORBIDDEN, b"The view takes no connections from other pages.")
        if "Upgrade" in request.headers:
            return None
        if _PAGE_PATH.fullmatch(request.path):
            return _response(http.HTTPStatus.OK, self._page, "text/html")
        return _response(http.HTTPStatus.NOT_FOUND, b"The view is at /.")

    def _is_own(self, host: str) -> bool:
        """A site can point its own name at this machine, and would then be of the same origin. A number it cannot."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _response(status: http.HTTPStatus, body: bytes, kind: str = "text/plain") -> Response:
    headers = {
        "Content-Type": f"{kind}; charset=utf-8",
        "Content-Length": str(len(body)),
        "Content-Security-Policy": "frame-ancestors 'none'",  # Another page could frame it, and steal clicks.
        "Connection": "close",
    }
    return Response(status, status.phrase, Headers(headers), body)
