"""Ports and HTTP on loopback."""

import random
import socket
import urllib.request

# Below the ports that the kernel gives to outgoing connections, one of which could otherwise
# take a server's port while it restarts.
_PORTS = range(12000, 32000)
_given: set[int] = set()
# Not the shared generator: two test processes with one seed would draw the same ports.
_random = random.SystemRandom()
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port() -> int:
    """A loopback port that is free now, and that this process has not been given before."""
    while True:
        port = _random.choice(_PORTS)
        if port not in _given and is_free(port):
            _given.add(port)
            return port


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def http_get(url: str, token: str = "", timeout: float = 10) -> str:
    """The body of a 2xx answer. Any other raises `urllib.error.HTTPError`, an `OSError`."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with _opener.open(urllib.request.Request(url, headers=headers), timeout=timeout) as response:
        body: bytes = response.read()
    return body.decode()
