"""A ROS domain on this machine that nothing else uses."""

import contextlib
import os
import socket
from collections.abc import Iterator

from sensor_sim.base.errors import SimulationError

# The ports of these domains lie outside those that Linux hands out. People rarely choose the first ones.
_DOMAINS = (*range(215, 232), *range(101, 0, -1))
# DDS gives a domain 250 ports. The first two are for multicast, and each participant takes two from the tenth on.
_FIRST_PORT, _PORTS_A_DOMAIN, _SPARE_PORT, _PARTICIPANTS_PORTS = 7400, 250, 5, range(10, 74, 2)


@contextlib.contextmanager
def private_domain() -> Iterator[int]:
    """Holds a domain by a spare port of it, which the system frees however the process ends."""
    for domain in _DOMAINS:
        first = _FIRST_PORT + _PORTS_A_DOMAIN * domain
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            if _binds(claim, first + _SPARE_PORT) and all(_is_free(first + port) for port in _PARTICIPANTS_PORTS):
                yield domain
                return
    raise SimulationError(f"all {len(_DOMAINS)} ROS domains are in use on this machine: run fewer tests at once")


def _binds(udp: socket.socket, port: int) -> bool:
    try:
        udp.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


def _is_free(port: int) -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        return _binds(udp, port)
