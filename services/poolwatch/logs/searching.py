"""Searches users' text for a site's regular expression, with bounded work.

Python's own engine can backtrack for years on one hold reason. PCRE2 reads the same syntax and
counts its steps, so where it gives up does not depend on the machine's speed. RE2 then answers in
linear time, unless the expression looks ahead, looks behind or refers back.
"""

import logging
import re
from typing import Any

log = logging.getLogger(__name__)

_STEPS_BEFORE_RE2, _MOST_STEPS = 1000, 100_000
"""From each place in the text."""
# It is the default, and only Python has a letter for it.
_UNICODE_FLAG = re.compile(r"^\(\?([imsx]*)u")


def checked(regex: str) -> re.Pattern[str]:
    """Raises ValueError, with the reason, unless it can be searched for."""
    try:
        compiled = re.compile(regex)
        compiled.search("")  # One of bytes would fail only in the shipper.
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(error) from None
    BoundedSearch("", compiled.pattern)
    return compiled


class BoundedSearch:
    def __init__(self, name: str, regex: str) -> None:
        """Raises ValueError if PCRE2 cannot read it."""
        import pcre2

        regex = _UNICODE_FLAG.sub(r"(?\1", regex)
        self._name, self._linear = name, _linear(regex)
        self._out_of_steps = pcre2.LibraryError
        steps = _STEPS_BEFORE_RE2 if self._linear else _MOST_STEPS
        try:
            # Machine code counts steps differently on each processor, and systemd may forbid it.
            self._limited = pcre2.compile(f"(*LIMIT_MATCH={steps}){regex}", jit=False)
        except pcre2.PatternError as error:
            raise ValueError(str(error).rpartition("; ")[2]) from None
        self.gave_up = False
        """Whether some text was taken not to fit, for want of an answer."""

    def __call__(self, text: str) -> Any:
        """The match, or None."""
        try:
            return self._limited.search(text)
        except self._out_of_steps:
            if self._linear:
                return self._linear.search(text)
        if not self.gave_up:
            self.gave_up = True
            log.warning("%s", self.complaint)
        return None

    @property
    def complaint(self) -> str:
        return (
            f"The pattern {self._name} took over {_MOST_STEPS:,} steps on some lines, which were "
            "not counted. Write it without nested repeats, or without (?=, (?!, (?< and \\1."
        )


def _linear(regex: str) -> Any:
    import re2

    if "{," in regex:  # RE2 would take `a{,3}` for plain text.
        return None
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(regex, options)
    except re2.error:
        return None
