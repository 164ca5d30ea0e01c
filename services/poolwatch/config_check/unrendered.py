"""Recognises a template of Puppet, Ansible, Helm or a script, given in place of its output."""

import re

from poolwatch.config_check.config import split_prefix
from poolwatch.config_check.knobs import is_typed
from poolwatch.config_check.statements import statements

# `{{1, 2}}` is a list of lists, and `{{.Id}}` an argument of Docker's.
_MARK = re.compile(r"<%[-=#| ]|\{%[-+ ]|^\s*\{#|\{\{-?(?: +[\w.$(]|[A-Za-z_$]|\.Values)")
# A command's arguments may hold these, but no name, number or expression does.
_PLACEHOLDER = re.compile(r"\$\{(\w+)|@(\w+)@|%(\w+)%|(?<![\w$])\$([A-Z_]\w*+)(?!\()")


def first_mark(text: str) -> int | None:
    """The number of the first line that shows the text to be a template."""
    for number, line in enumerate(text.split("\n"), 1):
        if _MARK.search(line) and not line.lstrip().startswith("#"):
            return number
    if not _PLACEHOLDER.search(text):
        return None
    found = list(statements(text[: 2**20] + "\n"))
    # `${NAME}` for a macro of the same file is a slip for `$(NAME)`.
    own = {statement.name.upper() for statement in found}
    for statement in found:
        typed = statement.kind in ("flow", "use") or is_typed(split_prefix(statement.name)[1])
        bare = statement.name + " " + re.sub(r'"[^"]*"', "", statement.value) * typed
        if any("".join(name).upper() not in own for name in _PLACEHOLDER.findall(bare)):
            return statement.line
    return None


def without_marks(text: str) -> str:
    """Without the template's own program, which would make it look like no configuration."""
    if not _MARK.search(text):
        return text
    text = re.sub(r"(?s)<%.{0,4000}?%>|\{%.{0,4000}?%\}|\{\{.{0,4000}?\}\}", "", text)
    return re.sub(r"(?m)^[ \t]*[=,\\].*", "", text)
