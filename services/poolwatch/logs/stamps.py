"""Time stamps: HTCondor's forms, a site's own, missing years and the repeated autumn hour."""

import calendar
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property, lru_cache

from poolwatch.model.errors import UserError

BUILT_IN = (
    r"[0-9/-]{3,10}+[ T]\d\d:\d\d:\d\d(?:(?= )|(?>[.,]\d{1,9}|)(?>Z|[+-]\d\d:?\d\d|))"
    r"|\d{9,10}+(?>\.\d{1,9}|)(?= )"
)
_PARTS = re.compile(
    r"(?:(\d{4})[/-])?(\d\d?)[/-](\d\d?)(?:/(\d{4}|\d\d))?[ T](\d\d):(\d\d):(\d\d)"
    r"(?:[.,](\d+))?(Z|[+-]\d\d:?\d\d)?"
)
_DIRECTIVES = {
    **dict.fromkeys("dmHIMSy", r"\d\d?"),
    **dict.fromkeys("aAbB", r"[A-Za-z]{2,9}"),
    "p": "[AaPp][Mm]",
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "z": r"[+-]\d{4}",
    "Z": r"[A-Z]{2,5}",
    "%": "%",
}
_SHORTHANDS = {
    "%F": "%Y-%m-%d",
    "%T": "%H:%M:%S",
    "%X": "%H:%M:%S",
    "%D": "%m/%d/%y",
    "%x": "%m/%d/%y",
    "%R": "%H:%M",
    "%c": "%a %b %d %H:%M:%S %Y",
    "%e": "%d",
    "%k": "%H",
    "%h": "%b",
}
_SLASHED = re.compile(r"(\d\d?)/(\d\d?)/(\d{4}|\d\d)[ T]")
_FRACTION = re.compile(r" ?\.(\d{1,9})$")
_LEAP_YEAR = 2000
# Logs only grow, so a date this far back is next year's; a smaller step is a clock being set.
_NEW_YEAR_DAYS = 45
_SAME_YEAR = timedelta(days=30)
_MOST_MINUTES = 4096
_SECONDS = {f"{second:02}": timedelta(seconds=second) for second in range(60)}
# Writers of one file disagree by seconds. More than this, and the clocks have been put back.
_STEP_BACK = timedelta(minutes=5)


class TimeFormat:
    """The built-in forms, and a site's DEBUG_TIME_FORMAT if it has one."""

    def __init__(self, custom: str = "", swapped: bool = False) -> None:
        self._swapped = swapped
        self._custom = custom.strip().strip('"').strip()
        for short, long in _SHORTHANDS.items():
            self._custom = self._custom.replace(short, long)
        if self._custom == "%s":
            self._custom = ""
        self._own = re.compile(_pattern_of(self._custom)) if self._custom else None
        self.pattern = f"{self._own.pattern}|{BUILT_IN}" if self._own else BUILT_IN
        self.parse = lru_cache(maxsize=8192)(self._parse)
        self.minutes: dict[tuple[tzinfo, int], dict[str, datetime]] = {}
        """Stamps without their seconds that some clock has read, outside the repeated hour."""

    @cached_property
    def day_first(self) -> "TimeFormat":
        """The same, but for reading 03/04/26 as the third of April."""
        return self if self._own else TimeFormat(swapped=True)

    @cached_property
    def line_start(self) -> re.Pattern[str]:
        """Finds the stamp that follows a newline."""
        return re.compile(rf"\n[ >]{{0,8}}+({self.pattern})")

    def may_be_day_first(self, stamp: str) -> bool:
        return not self._own and _SLASHED.match(stamp) is not None

    def states_zone(self, stamp: str) -> bool:
        parsed = self.parse(stamp)
        return parsed is not None and parsed[0].tzinfo is not None

    def ends_in_seconds(self, stamp: str) -> bool:
        return not self._own and stamp[-6:-5] == ":" and stamp[-9:-8] in (" ", "T")

    def _parse(self, stamp: str) -> tuple[datetime, bool] | None:
        """The time as written, and whether it has a year. One without is put in a leap year."""
        try:
            if self._own and self._own.fullmatch(stamp):
                return self._parse_custom(stamp)
            if not (parts := _PARTS.fullmatch(stamp)):
                return datetime.fromtimestamp(float(stamp), UTC), True
            iso_year, month, day, us_year, hour, minute, second, fraction, zone = parts.groups()
            if self._swapped and us_year:
                month, day = day, month
            year = int(iso_year or us_year or _LEAP_YEAR)
            year += 0 if year > 99 else 2000 if year < 70 else 1900
            time = datetime(
                year, int(month), int(day), int(hour), int(minute), min(int(second), 59),
                _microseconds(fraction), datetime.strptime(zone, "%z").tzinfo if zone else None,
            )  # fmt: skip
        except (ValueError, OverflowError, OSError):
            return None
        return (time, bool(iso_year or us_year)) if 1970 <= year <= 2200 else None

    def _parse_custom(self, stamp: str) -> tuple[datetime, bool] | None:
        fraction = _FRACTION.search(stamp) if len(stamp) > 4 else None
        form = self._custom
        if fraction and self._own and self._own.fullmatch(stamp[: fraction.start()]):
            stamp = stamp[: fraction.start()]
        else:
            fraction = None
        if "%Z" in form:  # A zone's abbreviation is ambiguous, so --timezone decides.
            form, stamp = (
                form.replace("%Z", "UTC"),
                re.sub(r"\b(?![AP]M)[A-Z]{2,5}\b", "UTC", stamp),
            )
        has_year = "%y" in form.lower()
        if not has_year:
            form, stamp = f"%Y {form}", f"{_LEAP_YEAR} {stamp}"
        time = datetime.strptime(stamp, form)
        time = time.replace(microsecond=_microseconds(fraction[1] if fraction else None))
        return (time, has_year) if 1970 <= time.year <= 2200 else None


class Clock:
    """Turns one file's stamps into UTC. They must be given in the file's order."""

    def __init__(self, form: TimeFormat, zone: tzinfo, last: datetime, shift: int = 0) -> None:
        """`shift` is seconds to add, for a log that has turned out to be in another zone."""
        self._shift = timedelta(seconds=shift)
        self.form = form
        self.zone = zone
        self.last = last
        self.in_repeated_hour = False
        self._minutes = form.minutes.setdefault((zone, shift), {})

    def read(self, stamp: str) -> datetime | None:
        minute, _, seconds = stamp.rpartition(":")
        start = self._minutes.get(minute)
        if start and seconds in _SECONDS and abs(start - self.last) < _SAME_YEAR:
            self.last, self.in_repeated_hour = start + _SECONDS[seconds], False
            return self.last
        parsed = self.form.parse(stamp)
        if parsed is None:
            return None
        written, has_year = parsed
        if not has_year:
            last = self.last
            year = last.year + _years_on(last.month, last.day, written.month, written.day)
            try:
                written = written.replace(year=year)
            except ValueError:
                return None
        time, repeated = _in_utc(written, self.zone)
        self.in_repeated_hour = repeated is not None
        time += self._shift
        if repeated is not None and time < self.last - _STEP_BACK:
            time = repeated + self._shift
        if repeated is None and seconds in _SECONDS and self.form.ends_in_seconds(stamp):
            if len(self._minutes) >= _MOST_MINUTES:
                self._minutes.clear()
            self._minutes[minute] = time - _SECONDS[seconds]
        self.last = time
        return time


def is_day_first(stamps: Iterable[str]) -> bool | None:
    """What the dates of one log show by a number above 12. None if they fit either order."""
    dates = {tuple(map(int, found.groups())) for found in map(_SLASHED.match, stamps) if found}
    # With the year in front, it is the last number that changes from day to day.
    if any(date[1] > 12 for date in dates) or len({date[:2] for date in dates}) < len(dates):
        return False
    return True if any(12 < date[0] <= 31 for date in dates) else None


def first_day(
    days: Iterable[tuple[int, int]], near: datetime | None, year: int, modified: datetime
) -> datetime:
    """The day on which a year-less log begins, given every (month, day) in it, in order.

    The log is put as close as it can be to `near`, a time in a neighbouring log. Failing that it
    begins in `year`, and failing that it ends in the year before it was last `modified`.
    """
    first = last = None
    years, leap_years = 0, set()
    for month, day in days:
        if last:
            years += _years_on(*last, month, day)
        first, last = first or (month, day), (month, day)
        if last == (2, 29):
            leap_years.add(years)
    if first is None or last is None:
        return near or modified

    def date(year: int, month_and_day: tuple[int, int]) -> datetime:
        return datetime(year, month_and_day[0], 1, tzinfo=UTC) + timedelta(month_and_day[1] - 1)

    if year and not near:
        return date(year, first)
    anchor = near or modified
    candidates = range(anchor.year - abs(years) - 8, anchor.year + 5)
    possible = [y for y in candidates if all(calendar.isleap(y + n) for n in leap_years)]
    spans = [(date(y, first), date(y + years, last)) for y in possible or candidates]
    if near:
        return min(spans, key=lambda span: max(span[0] - anchor, anchor - span[1]))[0]
    return max(span for span in spans if span[1] <= anchor + timedelta(days=1))[0]


def _years_on(last_month: int, last_day: int, month: int, day: int) -> int:
    days = (month - last_month) * 30.5 + day - last_day
    return 1 if days < -_NEW_YEAR_DAYS else -1 if days > 366 - _NEW_YEAR_DAYS else 0


def _in_utc(written: datetime, zone: tzinfo) -> tuple[datetime, datetime | None]:
    """The time in UTC, and its second meaning if it falls in the hour that is repeated."""
    if written.tzinfo:
        return written.astimezone(UTC), None
    first = written.replace(tzinfo=zone).astimezone(UTC)
    second = written.replace(tzinfo=zone, fold=1).astimezone(UTC)
    return first, second if second > first else None


def _microseconds(fraction: str | None) -> int:
    return int(fraction[:6].ljust(6, "0")) if fraction else 0


def _pattern_of(form: str) -> str:
    parts = []
    for token in re.findall(r"%.?| +|[^% ]", form):
        if token[0] != "%":
            parts.append(" +" if token[0] == " " else re.escape(token))
        elif token[1:] in _DIRECTIVES:
            parts.append(_DIRECTIVES[token[1:]])
        else:
            raise UserError(f"bad setting time_format: {token} is not a directive that can be read")
    directives = [token for token in re.findall("%.", form) if token != "%%"]
    if len(set(directives)) < len(directives):
        raise UserError("bad setting time_format: it has a directive twice; give each once")
    if not ({"%d", "%j"} & set(directives) and "%M" in form):
        raise UserError("bad setting time_format: it must give the day and the time, as %d and %M")
    return "".join(parts) + r"(?: ?\.\d{1,9})?"
