"""Who the HTTP server answers."""

import hmac
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address

from poolwatch.model.errors import UserError
from poolwatch.settings.load import host_and_port, secret
from poolwatch.settings.schema import Settings

_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP", "Via")


class Access:
    """Raises UserError if the settings would open the server to a network without saying so."""

    def __init__(self, settings: Settings) -> None:
        self._api = api = settings.api
        self._token = secret(api.token, api.token_file, "api.token")
        self._names: set[str] | None = None
        """The host names that a request may be for. None allows all."""
        if self._token:
            return
        self._on_loopback = on_loopback = _is_loopback(settings.listen)
        if not (on_loopback or api.allow_anonymous):
            raise UserError(
                f"anyone who reaches {settings.listen} could read findings and log lines. Set "
                "POOLWATCH_API_TOKEN or api.token_file to a long random text, the same for all "
                "workers, and have Prometheus send it as a bearer token. To serve them with no "
                "token, add --allow-anonymous or set api.allow_anonymous = true"
            )
        if on_loopback or api.allowed_hosts:
            own = ["localhost", settings.listen, settings.advertise]
            if not (on_loopback or settings.advertise):
                own.append(socket.getfqdn())  # Other workers then call this one by that name.
            self._names = {_name_in(address) for address in (*own, *api.allowed_hosts) if address}

    def token(self) -> str:
        """Its file is read each time, so that workers agree again once a Secret has changed."""
        if os.path.isfile(self._api.token_file):  # A pipe can be read only once.
            with suppress(UserError):  # A file that is being replaced must not open the server.
                self._token = secret(self._api.token, self._api.token_file, "api.token")
        return self._token

    def accepts(self, authorization: str) -> bool:
        if not (token := self.token()):
            return True
        scheme, _, given = authorization.partition(" ")
        matches = hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())
        return matches and scheme.lower() == "bearer"

    def refuses_change(self, headers: Mapping[str, str]) -> str:
        """Why a request that `accepts` may still change nothing, or "" if it may."""
        if headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            return "another site's page may not change anything here"
        if self._token:  # A browser does not add it by itself, so no other page can have it.
            return ""
        host = headers.get("Host", "")
        is_direct = _is_local(_name_in(host)) and not any(h in headers for h in _PROXY_HEADERS)
        if not (self._on_loopback and is_direct):
            return "with no token, changes are taken only on loopback; set api.token"
        if headers.get("Origin", f"http://{host}") != f"http://{host}":
            return "another site's page may not change anything here"
        return ""

    def answers_to(self, host: str) -> bool:
        """Whether to serve a request with this Host header.

        A web site can point its own name at this server (DNS rebinding), and a visitor's browser
        then lets it read the answers. It cannot do that with an address, nor get the token.
        """
        name = _name_in(host)
        if self._names is None or not host or name in self._names or name.endswith(".localhost"):
            return True
        try:
            ip_address(name)
        except ValueError:
            return False
        return True


def _name_in(address: str) -> str:
    """The port is left out, as a tunnel or a proxy has one of its own."""
    name = address[1:].partition("]")[0] if address.startswith("[") else address.partition(":")[0]
    return name.lower().removesuffix(".")


def _is_local(name: str) -> bool:
    with suppress(ValueError):
        return ip_address(name).is_loopback
    return name == "localhost" or name.endswith(".localhost")


def _is_loopback(listen: str) -> bool:
    try:
        found = socket.getaddrinfo(*host_and_port(listen, "listen"), type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UserError(
            f"cannot listen on {listen}: no address has that name; choose another with --listen"
        ) from None
    return all(ip_address(address[0]).is_loopback for *_, address in found)
