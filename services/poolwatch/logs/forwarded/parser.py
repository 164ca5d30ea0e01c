"""Cuts a forwarder's file into records."""

import re
from collections.abc import Callable

from poolwatch.logs.parser import ENTRY_LIMIT, Ending, Parser
from poolwatch.model.events import Event

FORWARDED = "forwarded"
GLANCE = 600
_MAY_BE_RECORD = re.compile(
    rb'(?m)^(?:\xef\xbb\xbf)?(?:\{ ?"|(?:\d+ )?<\d|\w{3} [ \d]?\d \d\d:|[\d-]{10}T|\S+: \[\d)'
)


def may_be_forwarded(head: bytes) -> bool:
    """A quick look at a file's start, which spares ordinary logs the rest of this package."""
    return _MAY_BE_RECORD.search(head, 0, GLANCE) is not None


class ForwardedParser(Parser):
    """It keeps nothing itself, as a log goes on from one of a forwarder's files into any other."""

    sink: Callable[[list[bytes], str], list[Event]]
    """Takes records, and the host for those that name none."""

    def feed(self, data: bytes, offset: int, ending: Ending) -> tuple[list[Event], int]:
        end = self._boundary(data.decode("latin-1"), ending)
        if not end and (self._skipping or len(data) >= ENTRY_LIMIT):
            end = len(data)
        if not end:
            return [], 0
        records = data[:end].split(b"\n")[self._skipping :]
        self._skipping = data[end - 1] != ord("\n") and ending is not Ending.END
        return self.sink(records, self.host), end

    def _boundary(self, text: str, ending: Ending) -> int:
        return len(text) if ending is Ending.END else text.rfind("\n") + 1

    def _scan(self, base: int) -> None:
        raise NotImplementedError
