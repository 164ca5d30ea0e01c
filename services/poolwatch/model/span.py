"""A stretch of time, as people give one."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from msgspec import Struct

from poolwatch.model.errors import UserError
from poolwatch.model.words import when

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class Span(Struct, frozen=True):
    """An end that is None is open."""

    since: datetime | None = None
    until: datetime | None = None

    def __bool__(self) -> bool:
        return bool(self.since or self.until)

    def overlaps(self, first: datetime, last: datetime | None) -> bool:
        """With no `last`, it is still going on."""
        is_before = self.since and last and last < self.since
        return not (is_before or (self.until and first > self.until))

    def parameters(self) -> dict[str, str]:
        """As the API takes it."""
        ends = {"since": self.since, "until": self.until}
        return {name: time.isoformat() for name, time in ends.items() if time}

    def __str__(self) -> str:
        if self.since and self.until:
            return f"from {when(self.since)[:-4]} to {when(self.until)}"
        if self.since:
            return f"since {when(self.since)}"
        return f"until {when(self.until)}" if self.until else ""


def span_of(since: str, until: str, zone: tzinfo = UTC, now: datetime | None = None) -> Span:
    """Each is a date and time, an age, a day such as `sat` or `yesterday`, or empty."""
    now = (now or datetime.now(UTC)).astimezone(zone)
    start = _time("since", since, now, None) if since.strip() else None
    end = _time("until", until, now, start) if until.strip() else None
    if start and end and end < start:
        raise UserError(f"until, {when(end)}, is before since, {when(start)}")
    return Span(start, end)


def _time(name: str, given: str, now: datetime, after: datetime | None) -> datetime:
    text = given.strip().lower()
    if age := re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?([smhdw])", text):
        return now.astimezone(UTC) - timedelta(seconds=float(age[1]) * _UNITS[age[2]])
    if text == "now":
        return now.astimezone(UTC)
    word, _, clock = text.partition(" ")
    weekday = next((n for n, day in enumerate(_DAYS) if word in (day, day[:3])), None)
    if weekday is not None and after:
        # `--since sat --until mon` ends on the Monday after that Saturday.
        start = after.astimezone(now.tzinfo)
        text = f"{start.date() + timedelta((weekday - start.weekday()) % 7)} {clock}"
    elif weekday is not None:
        text = f"{now.date() - timedelta((now.weekday() - weekday) % 7)} {clock}"
    elif word in ("today", "yesterday"):
        text = f"{now.date() - timedelta(word == 'yesterday')} {clock}"
    # In a URL, the plus of an offset turns into a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.strip())
    try:
        time = datetime.fromisoformat(re.sub(r" ?utc$", "z", text).upper())
        return (time if time.tzinfo else time.replace(tzinfo=now.tzinfo)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UserError(
            f"cannot read {name} {given[:60]!r}: give a time such as '2026-03-01 08:00', an age "
            "such as 3d, or a day such as sat or yesterday"
        ) from None
