"""Asks a running service for a story."""

from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

import msgspec

from poolwatch.model.errors import UserError
from poolwatch.model.subjects import Subject
from poolwatch.reports import public
from poolwatch.settings.load import secret
from poolwatch.settings.schema import Settings


class _Problem(msgspec.Struct):
    error: str


def fetch_stories(server: str, subject: Subject, settings: Settings) -> public.Stories:
    base = server.rstrip("/") if server.startswith(("http://", "https://")) else f"http://{server}"
    query = f"?{urlencode({'schedd': subject.schedd})}" if subject.schedd else ""
    try:
        request = Request(f"{base}/api/{subject.kind}s/{quote(subject.name, safe='')}{query}")
        if token := secret(settings.api.token, settings.api.token_file, "api.token"):
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        try:
            with urlopen(request, timeout=30) as reply:
                return msgspec.json.decode(reply.read(), type=public.Stories)
        except HTTPError as error:
            if error.code == 401:
                raise UserError(f"{base} needs its token; set POOLWATCH_API_TOKEN") from None
            raise UserError(msgspec.json.decode(error.read(), type=_Problem).error) from None
    except OSError as error:
        reason = getattr(error, "reason", error)
        raise UserError(
            f"cannot reach {base}: {getattr(reason, 'strerror', None) or reason}; check --server"
        ) from None
    except (ValueError, HTTPException):
        raise UserError(f"{base} does not answer as poolwatch does; check --server") from None
