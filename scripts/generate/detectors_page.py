"""The table at the top of docs/detectors/README.md. The rest of that page is written directly."""

import inspect
import re

from scripts.generate import built_in
from scripts.generate.markdown import table


def render(page: str) -> str:
    rows = [
        (f"[`{name}`]({name}.md)", " ".join((inspect.getdoc(cls) or "").split()), cls.unit)
        for name, cls in built_in.detectors().items()
    ]
    listing = table(("Detector", "Finds that", "`count` counts each"), rows).rstrip() + "\n"
    return re.sub(r"(?m)(?:^\|.*\n)+", lambda _: listing, page, count=1)
