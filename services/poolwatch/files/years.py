"""Finds the year in which each log begins, where its stamps have none."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, groupby

from poolwatch.logs.stamps import TimeFormat, first_day

_DAYS = {
    True: re.compile(rb"\) (\d\d?)/(\d\d?) \d\d:"),
    False: re.compile(rb"\n(\d\d?)/(\d\d?) \d\d:"),
}
_DAY = timedelta(days=1)
_BLOCK, _SAMPLE = 256 << 10, 4 << 10


class Years:
    def __init__(self, given: int) -> None:
        self._given = given
        self._dated: dict[str, datetime] = {}
        self._guessed: tuple[datetime, datetime] | None = None

    def forget(self) -> None:
        self._dated, self._guessed = {}, None

    def learn(self, host: str, stamp: str, form: TimeFormat) -> None:
        parsed = form.parse(stamp)
        if parsed and parsed[1]:
            time = parsed[0].replace(tzinfo=UTC)
            for key in host, "":
                self._dated[key] = max(time, self._dated.get(key, time))

    def start_of(
        self, path: str, changed: float, host: str, stamp: str, form: TimeFormat, kind: str
    ) -> datetime:
        """A time within a day of the file's first line."""
        modified = datetime.fromtimestamp(min(max(changed, 1e8), 7e9), UTC)
        parsed = form.parse(stamp)
        if parsed is None:
            return modified
        if parsed[1]:
            return parsed[0].replace(tzinfo=UTC) - _DAY
        near = self._dated.get(host) or self._dated.get("")
        if near is None and self._guessed and abs(self._guessed[0] - modified) < _DAY:
            near = self._guessed[1]  # Files that were copied together belong together.
        days = chain([(parsed[0].month, parsed[0].day)], _days_in(path, kind == "events"))
        day = first_day(days, near, self._given, modified)
        now = datetime.now(UTC)
        if (
            near
            and self._dated
            and near <= now < day - 2 * _DAY
            and (day.month, day.day) != (2, 29)
        ):
            day = day.replace(year=day.year - 1)
        if near is None:
            self._guessed = modified, day
        return day - _DAY


def _days_in(path: str, is_event_log: bool) -> Iterator[tuple[int, int]]:
    find = _DAYS[is_event_log].findall
    try:
        with open(path, "rb") as stream:
            while block := stream.read(_BLOCK):
                ends = find(block[:_SAMPLE]) + find(block[-_SAMPLE:])
                for (month, day), _ in groupby(ends if len(set(ends)) == 1 else find(block)):
                    if 1 <= int(month) <= 12 and 1 <= int(day) <= 31:
                        yield int(month), int(day)
    except OSError:
        return
