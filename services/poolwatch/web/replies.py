"""Answers in JSON."""

import msgspec
from aiohttp import web


def json_reply(content: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(content), status=status, content_type="application/json"
    )


def problem(status: int, message: str) -> web.Response:
    return json_reply({"error": message}, status)
