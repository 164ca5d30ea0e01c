"""Asks a running service, or tells it something."""

from collections.abc import Mapping
from http.client import HTTPException
from typing import TypeVar
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener, urlopen

import msgspec

from poolwatch.model.errors import UserError
from poolwatch.settings.load import secret
from poolwatch.settings.schema import Settings

_A = TypeVar("_A")


class _Problem(msgspec.Struct):
    error: str


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would turn a change into a question, whose answer would pass for success."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


class Client:
    def __init__(self, server: str, settings: Settings) -> None:
        has_scheme = server.startswith(("http://", "https://"))
        self._base = server.rstrip("/") if has_scheme else f"http://{server.rstrip('/')}"
        self._token = secret(settings.api.token, settings.api.token_file, "api.token")

    def get(self, kind: type[_A], *path: str, query: Mapping[str, object] | None = None) -> _A:
        given = urlencode({key: value for key, value in (query or {}).items() if value != ""})
        return self._ask("GET", _route(path) + f"?{given}" * bool(given), None, kind)

    def post(self, kind: type[_A], *path: str, body: object) -> _A:
        return self._ask("POST", _route(path), msgspec.json.encode(body), kind)

    def delete(self, kind: type[_A], *path: str) -> _A:
        return self._ask("DELETE", _route(path), None, kind)

    def _ask(self, method: str, route: str, body: bytes | None, kind: type[_A]) -> _A:
        base, send = self._base, urlopen if method == "GET" else build_opener(_NoRedirects).open
        try:
            request = Request(f"{base}/api/{route}", body, method=method)
            if body:
                request.add_header("Content-Type", "application/json")
            if self._token:
                request.add_unredirected_header("Authorization", f"Bearer {self._token}")
            try:
                with send(request, timeout=30) as reply:
                    return msgspec.json.decode(reply.read(), type=kind)
            except HTTPError as error:
                if error.code == 401:
                    raise UserError(f"{base} needs its token; set POOLWATCH_API_TOKEN") from None
                if target := error.headers.get("Location"):
                    raise UserError(f"{base} redirects to {target}; check --server") from None
                raise UserError(msgspec.json.decode(error.read(), type=_Problem).error) from None
        except OSError as error:
            reason = getattr(error, "reason", error)
            why = getattr(reason, "strerror", None) or reason
            raise UserError(f"cannot reach {base}: {why}; check --server") from None
        except (ValueError, HTTPException):
            raise UserError(f"{base} does not answer as poolwatch does; check --server") from None


def _route(path: tuple[str, ...]) -> str:
    return "/".join(quote(part, safe="", errors="replace") for part in path)
