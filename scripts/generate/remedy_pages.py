"""What the remedy run proved: the table in docs/remedies.md, and the end of detectors' pages."""

import re
from collections import defaultdict
from pathlib import Path

from scripts.generate import built_in
from scripts.generate.markdown import code, table
from scripts.lab import results
from scripts.lab.results import Result

_HEADING = "\n## Proved remedies\n"


def render(docs: Path) -> dict[Path, str]:
    proved = sorted(results.load(), key=lambda r: (r.detector, r.cause, r.trial, r.version))
    page = (docs / "remedies.md").read_text(encoding="utf-8")
    marked = f"<!-- proved -->\n{_table(proved)}\n<!-- /proved -->"
    files = {
        docs / "remedies.md": re.sub(r"(?s)<!-- proved -->.*/proved -->", lambda _: marked, page)
    }
    for name, detector in built_in.detectors().items():
        if detector.remedies:
            path = docs / f"detectors/{name}.md"
            own = path.read_text(encoding="utf-8").partition(_HEADING)[0]
            theirs = [result for result in proved if result.detector == name]
            files[path] = f"{own}{_HEADING}\n{_of_detector(list(detector.remedies), theirs)}\n"
    return files


def _table(proved: list[Result]) -> str:
    trials: dict[str, list[Result]] = defaultdict(list)
    causes: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for result in proved:
        trials[result.trial].append(result)
        causes[result.version].add((result.detector, result.cause))
    rows = [
        (
            f"`{first.detector}`: `{first.cause}`",
            f"`{first.trial}`: {first.story}",
            "scripted" if first.by_hand else "none needed",
            ", ".join(f"{result.version} ({result.seconds} s)" for result in (first, *others)),
        )
        for first, *others in trials.values()
    ]
    counts = [f"{len(found)} on HTCondor {version}" for version, found in sorted(causes.items())]
    headings = ("Finding", "Trial", "A person's step", "Proved on (the check passed after)")
    return f"Causes proved: {', and '.join(reversed(counts)) or 'none'}.\n\n{table(headings, rows)}"


def _of_detector(causes: list[str], proved: list[Result]) -> str:
    by_version: dict[str, dict[str, None]] = defaultdict(dict)
    for result in proved:
        by_version[result.version][result.cause] = None
    lines = [
        f"- [Proved](../remedies.md#the-remedy-run) on HTCondor {version}: {code(names)}."
        for version, names in sorted(by_version.items(), reverse=True)
    ]
    if rest := [cause for cause in causes if all(cause != result.cause for result in proved)]:
        lines.append(f"- With [steps](../remedies.md) that are not proved: {code(rest)}.")
    return "\n".join(lines)
