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


def may_be_users(text: str, start: int, position: int) -> bool:
    """Whether the text at `position` may be a user's, in the message that begins at `start`."""
    return _OPENS.search(text, start, position) is not None
