"""Where in a line HTCondor may have copied a user's text, which it does not escape."""

import re

_OPENS = re.compile(
    # A string, but for the key of an ad; an expression; a path.
    r"""(?<! >)"(?!< )|['{\\]|(?<![\w.])/"""
    r"|\bfiles? |\bexec |Args|Env"
    # What brings in a reason, or the text of an error.
    r"|(?i:\b(?:hold|held|remov|releas|job queue|abort|vacat|reason|error|fail|warning|invalid))"
    r"[^:]{0,80}+: "
)
# Event 001 of a grid job names the user's own resource where others have an address.
_FIXED_TITLE = re.compile(r"(?:00[034567]|009|01[0-3]|028|040|001(?!.*host: [^<])) ")
_FIXED_BODIES = tuple(f"{code:03} (" for code in (1, 3, 4, 5, 6, 10, 40))


def may_be_users(text: str, start: int, position: int) -> bool:
    """Whether the text at `position` may be a user's, in the message that begins at `start`."""
    return _OPENS.search(text, start, position) is not None


def is_htcondors_own(event: str) -> bool:
    """Whether a job event that breaks off here has no user's text at its end."""
    if "\n" not in event:
        return _FIXED_TITLE.match(event) is not None
    last = event.rpartition("\n")[2]
    is_free = "Reason" in event or "requeued" in event or re.search("[\"'/]", last)
    return event.startswith(_FIXED_BODIES) and not is_free
