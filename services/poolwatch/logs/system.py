"""A host's own logs, such as syslog's. Only plugins and rules read them."""

import re

from poolwatch.logs.daemon import DaemonParser
from poolwatch.logs.stamps import TimeFormat

SYSLOG = TimeFormat("%b %d %H:%M:%S")
"""The traditional stamp, and the built-in ones, among which is that of RFC 3339."""
_LINE = re.compile(r"\n(?=.)")


class SystemParser(DaemonParser):
    def _scan(self, base: int) -> None:
        text, header = self._text, self._stamps()
        for line in _LINE.finditer(text):
            if not header.match(text, line.start()):
                end = text.find("\n", line.end())
                self._unrecognised(line.end(), len(text) if end < 0 else end)
        self._spans_days, self._dated = True, 0
        self._apply_patterns(base)
        self._read_last_line()


def first_line(data: bytes) -> tuple[str, str] | None:
    """The first line that has a stamp, and that stamp."""
    text = "\n" + data.decode("latin-1").replace("\0", "\n")
    for found in SYSLOG.line_start.finditer(text):
        if SYSLOG.parse(found[1]):
            return text[found.start() + 1 :].partition("\n")[0].rstrip(), found[1]
    return None
