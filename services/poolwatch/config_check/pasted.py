"""Takes the lines of configuration out of a mail or a ticket."""

import re
from collections.abc import Iterator
from itertools import groupby

from poolwatch.config_check.config import Config
from poolwatch.config_check.loader import Loader
from poolwatch.config_check.reader import is_config
from poolwatch.logs.parser import is_wrapped
from poolwatch.logs.paste.entries import HEADING, find_entries
from poolwatch.logs.paste.lines import FENCE, Line, is_prose, lines_of
from poolwatch.logs.paste.mail import is_mail, is_page
from poolwatch.logs.stamps import TimeFormat
from poolwatch.model.errors import UserError

_SETTING = re.compile(
    r"(?:[/\w.-]*/[\w.-]+:(?:\d+:)?|[*-] )?`?(([A-Za-z_][\w.]*) *(@?=)(?![=?!]).*?)`?$"
)
_KEYWORD = re.compile(r"(?i)use +\w+ *:|(?:el)?if +(?:!|defined |version |\$)|(?:else|endif)$")
# Submit files and ads are lines of `Name = value` too.
_FOREIGN = re.compile(
    r"(?i)(?:executable|universe|mytype|clusterid|myaddress|jobstatus) *=|queue\b"
)
_UNFINISHED = re.compile(r"(?:[-+*/(,=?:<>]|&&|\|\|)$")
_GOES_ON = re.compile(r"[-+*/()?:<>=!&|]")
_MOST_HOSTS, _LONGEST = 50, 20_000


def pasted_settings(content: bytes) -> list[str] | None:
    """None unless it is plainly no file of configuration, whose broken lines must be reported."""
    lines = lines_of(content)
    texts = [line.text for line in lines if line.text and not line.text.lstrip().startswith("#")]
    prose = [text for text in texts if is_prose(text) and "=" not in text]
    is_pasted = (
        is_mail(content)
        or is_page(content)
        or any(line.depth and _SETTING.match(line.text.strip()) for line in lines)
        or any(text.startswith(("```", "{code", "{noformat")) for text in texts)
        or (texts and HEADING.match(texts[0]))
        or (prose and prose[0] is texts[0] and (len(prose) > 1 or prose[0].endswith((":", "?"))))
    )
    if not (is_pasted or prose):
        return None
    entries, others = find_entries(lines, TimeFormat())
    is_pasted = is_pasted or any(entry.kind and entry.stamp for entry in entries)
    return settings_among(others) if is_pasted else None


def settings_among(lines: list[Line]) -> list[str]:
    """Texts in which each setting is on its own line's number, and all other lines are blank.

    A knob that is set again further down is from another host, or is what someone proposes. So it
    begins another text.
    """
    used = set(re.findall(r"\$\((\w+)", "\n".join(line.text for line in lines).upper()))
    hosts: list[dict[int, str]] = []
    values: dict[str, str] = {}
    for block in _blocks(lines):
        found = dict(_statements(block))
        own = {m[2].upper(): m[1] for m in map(_SETTING.match, found.values()) if m}
        has_knob = any(map(_is_knob, found.values())) or not used.isdisjoint(own)
        if not has_knob or any(_FOREIGN.match(line.text.strip()) for line in block):
            continue
        again = [name for name in own if name in values and f"$({name})" not in own[name].upper()]
        if not hosts or any(values[name].split() != own[name].split() for name in again):
            if len(hosts) == _MOST_HOSTS:
                raise UserError(
                    f"the text sets knobs anew over {_MOST_HOSTS} times; give less of it"
                )
            hosts.append({})
            values = {}
        hosts[-1] |= found
        values |= own
    return ["\n".join(host.get(n, "") for n in range(1, max(host) + 1)) + "\n" for host in hosts]


def _is_knob(statement: str) -> bool:
    """A misspelt knob is in no list, but it has a knob's shape."""
    name = statement.partition("=")[0].rstrip(" @")
    shaped = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", name) and not name.endswith(("PATH", "THREADS"))
    return bool(shaped) or is_config(
        f"{name} = 1\n".encode() if "=" in statement else name.encode()
    )


def _blocks(lines: list[Line]) -> Iterator[list[Line]]:
    """Lines in a row, without a blank one or a log's between them."""
    filled = [line for line in lines if line.text and not FENCE.match(line.text)]
    for _, block in groupby(enumerate(filled), lambda item: item[1].number - item[0]):
        yield [line for _, line in block]


def _statements(block: list[Line]) -> Iterator[tuple[int, str]]:
    rest = [line for line in reversed(block) if not line.text.lstrip().startswith("#")]
    while rest:
        line = rest.pop()
        text, before = line.text.strip(), line.text
        if _KEYWORD.match(text):
            yield line.number, text
        elif (setting := _SETTING.match(text)) and setting[3] == "@=":
            yield line.number, setting[1]
            while rest and not text.startswith("@"):
                line = rest.pop()
                yield line.number, (text := line.text.strip())
        elif setting:
            text = setting[1]
            while rest and len(text) < _LONGEST and _continues(text, before, rest[-1]):
                before = rest.pop().text
                text = text.removesuffix("\\").rstrip() + " " + before.strip()
            if not is_prose(text.partition("=")[2].partition("#")[0]):
                yield line.number, text.removesuffix("\\")


def _continues(statement: str, before: str, line: Line) -> bool:
    """A line break that no mail program would have made is the writer's own mistake, and stays."""
    text = line.text.strip()
    if statement.endswith("\\") or text == "\\":
        return True
    if _SETTING.match(text) or _KEYWORD.match(text) or is_prose(text):
        return False
    is_open = statement.count("(") > statement.count(")") or statement.count('"') % 2
    joins = is_open or _UNFINISHED.search(statement) or _GOES_ON.match(text) or " " not in text
    return bool(joins) and is_wrapped("> " * (line.depth + 2) + before, text)


def as_config(text: str, name: str) -> Config:
    config = Config()
    Loader(config, name).load(text)
    return config
