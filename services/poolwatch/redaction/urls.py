"""The user, password and query of a URL, and a query that was left on a file name."""

import re

from poolwatch.redaction.rule import MASK, Rule, masking

_SLASHES = r":\\?/\\?/"
# A quote belongs to the URL if more of the URL follows it, and otherwise closes it.
_INNER_QUOTES = r"""['"]++(?=[\w%&])"""
_QUERY = rf"""(?>(?:[^\s'"]|{_INNER_QUOTES})+)"""
_HOST_AND_PORT = r"""(?:[\w-]++\.[\w.-]++|localhost):\d++(?:/|[?'",;)][^@]*+$|['"][,;)\]}])"""
_HOST_WITH_DOTS = r"@[\w-]++\.[\w.-]++(?::\d++)?(?![^/?\\])"
# `<192.0.2.7:9618?addrs=...>` is how HTCondor writes an address.
_ADDRESS_KEYS = r"(?i:addrs|alias|sock|noUDP|CCBID|PrivNet|PrivAddr)\b"


def _without_login(url: re.Match[str]) -> str:
    slashes, rest = url.groups()
    end = -1
    user = re.match(r'[^/:?",\[]*+:', rest)
    if user and not re.match(rf"(?:[^@:]*+@)?{_HOST_AND_PORT}", rest):
        # Nobody escapes a password as they should, so it may hold any character, even an @.
        host = re.compile(_HOST_WITH_DOTS).search(rest, user.end())
        end = host.start() if host else rest.rfind("@")
    elif login := re.match(r'[^/?",]*@', rest):
        end = login.end() - 1
    if end < 0 or rest.startswith("@sha256:", end):  # That is a container image's digest.
        return url[0]
    return slashes + MASK + rest[end:]


def _without_logins(text: str) -> str:
    return re.sub(rf"({_SLASHES})((?>(?:(?!{_SLASHES})\S)+))", _without_login, text)


def _without_query(url: re.Match[str]) -> str:
    address, asks, query = url[0].partition("?")
    return address + asks + (MASK if query else "")


def _without_queries(text: str) -> str:
    return re.sub(_SLASHES + _QUERY, _without_query, text)


RULES = (
    Rule(("://", ":\\/", ":/\\"), _without_logins),
    Rule(("://", ":\\/", ":/\\"), _without_queries),
    # A transfer plugin names the file after the end of its URL, query and all.
    masking(("?",), rf"((?<=\S)\?)(?!{_ADDRESS_KEYS})(?=[A-Za-z][\w.-]*+=(?![=?!])){_QUERY}"),
    masking(("%0f",), rf"(%3[Ff])(?!{_ADDRESS_KEYS})(?=[A-Za-z][\w.-]*+%3[Dd]){_QUERY}"),
)
