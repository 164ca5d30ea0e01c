"""The table of routes in schemas/README.md. The rest of that page is written directly."""

import re

from poolwatch.model.events import Event, Route
from poolwatch.model.wire import PUBLIC_TYPES
from scripts.generate.markdown import code, table

_KEYS = {"host": "`host`, in lower case", "": "none: it has one partition"}


def render(page: str) -> str:
    tags: dict[Route, list[object]] = {}
    copies = []
    for kind in PUBLIC_TYPES:
        if kind.route:
            tags.setdefault(kind.route, []).append(tag := kind.__struct_config__.tag)
            if kind.is_also_for_pool is not Event.is_also_for_pool:
                which = kind.is_also_for_pool.__doc__
                copies.append(f"`{tag}` ({which[0].lower()}{which[1:-1]})" if which else f"`{tag}`")
    rows = [
        (
            f"`POOL-poolwatch-{route.stage}`",
            _KEYS.get(route.key, f"`{route.key}`"),
            code(sorted(map(str, tags[route]))),
        )
        for route in sorted(tags, key=lambda route: (not route.key, route))
    ]
    rows.append(("`POOL-poolwatch-pool`", _KEYS[""], f"a copy of each {', '.join(sorted(copies))}"))
    listing = table(("Topic", "Key", "Types"), rows) + "\n"
    return re.sub(r"(?m)^\| Topic .*\n(?:\|.*\n)+", lambda _: listing, page, count=1)
