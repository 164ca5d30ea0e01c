"""Where in a line HTCondor may have copied a user's text, which it does not escape."""

import re

_OPENS = re.compile(
    r"""["'{\\]|(?<![\w.])/"""  # A string, an expression or a path.
    r"|\bfiles? |\bexec |Args|Env"
    # A reason follows some words and a colon.
    r"| [^\s:]++(?<!state)(?<!activity)(?<!change)(?<!DaemonCore): "
)


def may_be_users(text: str, start: int, position: int) -> bool:
    """Whether the text at `position` may be a user's, in the message that begins at `start`."""
    return _OPENS.search(text, start, position) is not None
