"""`python -m scripts.devtools [NAME...]` installs those tools, or all, and prints their paths."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scripts.devtools.cache import NotHere, ToolError, may_skip
from scripts.devtools.example import example_plugin
from scripts.devtools.tools import TOOLS, kafka_jars, tool


def main(names: list[str]) -> int:
    others: dict[str, Callable[[], Path]] = {"kafka": kafka_jars, "example-plugin": example_plugin}
    # Maven serves only to fetch Kafka, which asks for it if it must.
    everything = [*(name for name in TOOLS if name != "mvn"), "kafka"]
    status = 0
    for name in names or everything:
        try:
            print(others.get(name, partial(tool, name))())
        except ToolError as error:
            print(error, file=sys.stderr)
            if not (isinstance(error, NotHere) and may_skip()):
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
