"""Recorded log lines for each step in the life of a pool, with names and times left open.

`data/steps.txt` has them under headings of the form `== STEP ROLE FILE`.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path

DATA = Path(__file__).with_name("data")
Names = dict[str, str | int]

RECORDED: Names = {
    "job": "100.0",
    "event_job": "100.000.000",
    "request": "00100.00000",
    "owner": "bob",
    "manager": "cm.example.org",
    "submit": "ap1.example.org",
    "execute": "ep3.example.org",
    "submit_address": "192.0.2.11",
    "execute_address": "192.0.2.14",
    "slot": "slot1_1",
    "shadow_pid": "6027",
    "starter_pid": "7181",
}
_KEY_OF = {str(name): key for key, name in RECORDED.items()}
_NAME = re.compile(rf"(?<!\d)(?<!\d\.)(?:{'|'.join(map(re.escape, _KEY_OF))})(?!\d)")
_STAMPS = {
    "iso_time": (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "%Y-%m-%dT%H:%M:%SZ"),
    "user_log_time": (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "%Y-%m-%d %H:%M:%S"),
    "daemon_time": (r"\d\d/\d\d/\d\d \d\d:\d\d:\d\d", "%m/%d/%y %H:%M:%S"),
    "event_log_time": (r"\d\d/\d\d \d\d:\d\d:\d\d", "%m/%d %H:%M:%S"),
}
_ENTRY_START = re.compile(r"^(?=\d\d\d \(|\d\d/\d\d/\d\d )", re.MULTILINE)
_CLOCK = re.compile(r"(\d\d):(\d\d):(\d\d)")


@dataclass(frozen=True, eq=False)
class Piece:
    """What one step writes to one file in one second. `file` and `text` take `% names`."""

    delay: int
    role: str
    file: str
    text: str
    lines: int


def blanked(text: str) -> str:
    """The text with a `%(key)s` in place of each recorded name and each time."""
    text = text.replace("%", "%%")
    for key, (pattern, _) in _STAMPS.items():
        text = re.sub(pattern, f"%({key})s", text)
    return _NAME.sub(lambda name: f"%({_KEY_OF[name[0]]})s", text)


@lru_cache(maxsize=4096)
def stamps(second: int) -> Names:
    time = datetime.fromtimestamp(second, UTC)
    return {key: time.strftime(form) for key, (_, form) in _STAMPS.items()}


@cache
def steps() -> dict[str, list[Piece]]:
    entries: dict[str, dict[tuple[int, str, str], str]] = defaultdict(lambda: defaultdict(str))
    for section in re.split(r"(?m)^== ", (DATA / "steps.txt").read_text())[1:]:
        heading, _, body = section.partition("\n")
        step, role, file = heading.split()
        for entry in _ENTRY_START.split(body)[1:]:
            hours, minutes, seconds = map(int, _CLOCK.findall(entry)[0])
            entries[step][hours * 3600 + minutes * 60 + seconds, role, file] += entry
    return {
        step: [
            Piece(second - min(texts)[0], role, blanked(file), blanked(text), text.count("\n"))
            for (second, role, file), text in sorted(texts.items())
        ]
        for step, texts in entries.items()
    }
