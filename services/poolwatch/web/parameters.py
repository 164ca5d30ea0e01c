"""Reads the parameters of a request for a page of some list."""

from typing import Any, TypeVar

from aiohttp import web

from poolwatch.model.errors import UserError
from poolwatch.settings.values import convert

PAGE, LARGEST_PAGE = 500, 5000
_MOST = {"offset": 10**9, "limit": LARGEST_PAGE, "incidents": LARGEST_PAGE, "cluster": 2**31 - 1}
_Q = TypeVar("_Q")


def paged(
    request: web.Request,
    kind: type[_Q],
    defaults: dict[str, Any] | None = None,
    parsed: dict[str, str] | None = None,
) -> _Q:
    """`parsed` takes the place of what the request gives."""
    given = {name: value for name, value in request.query.items() if value}
    if repeated := next((name for name in given if len(request.query.getall(name)) > 1), None):
        raise UserError(f"the parameter {repeated} is given twice; give it once")
    given |= parsed or {}
    try:
        query: _Q = convert({"limit": PAGE, **(defaults or {}), **given}, kind, "")
    except UserError as error:
        raise UserError(str(error).replace("setting", "parameter", 1)) from None
    for name, most in _MOST.items():
        if name in given and ((value := getattr(query, name)) is None or not 0 <= value <= most):
            raise UserError(f"bad parameter {name}: give a number from 0 to {most}")
    return query
