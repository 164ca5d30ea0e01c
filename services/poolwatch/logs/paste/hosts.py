"""Which host each excerpt is from. Two machines are one only where the text says so."""

import re
from collections.abc import Iterator

from poolwatch.logs.paste.excerpts import Excerpt
from poolwatch.logs.recognise import own_name, usual_kind
from poolwatch.model.routing import MANAGER_LOGS, SUBMIT_LOGS

_NAME = r"[A-Za-z][\w-]*(?:\.[A-Za-z][\w-]*)*"
_IN_LOGS = re.compile(
    rf'(?:\b(?:slot|vm)[\d_.]+@|alias=(?=[\w.-]+[&>])|"< )((?>{_NAME}))(?!@|\.\.)'
)
_AFTER_PLACE = re.compile(rf"\b(?i:on|of|from|at|to|into|host|machine|node|worker) +`?({_NAME})")
_BEFORE_LOG = re.compile(rf"^\W*({_NAME})\W*$|({_NAME})(?:'s|:|,)? \W?\w+Log\b")
_SSH = re.compile(rf"\bssh +(?:[\w.-]+@)?({_NAME}) ")
_NO_HOST = re.compile(
    r"(?:slot|vm|job|cluster|line|v|python|el|rhel)[\d_.]+|x86.*|ipv[46]|\w+log\b.*"
    r"|.*\.(?:log|txt|out|err|old|sub|dag|conf|config|local|d|g|e)|(?:ht)?condor[\d_-].*"
)
_ANOTHER_HOST = re.compile(
    r"\b(?:(?:an)?other|different|second) (?:\w+ )?(?:host|machine|node|worker|one|box|schedd|pool"
    r"|manager|collector|access point)|\b(?:unlike|elsewhere|neighbou?r|but not|on another)",
    re.IGNORECASE,
)
_GOES_ON = re.compile(r"\b(?:same (?:host|machine|node|log|slot)|later|then|followed)\b", re.I)
UNNAMED = "?"
"""What the hosts start with that the text does not name. The rest tells them apart."""


def name_hosts(excerpts: list[Excerpt]) -> None:
    text = "\n".join(t for excerpt in excerpts for entry in excerpt.entries for t in entry.texts)
    known = {name.lower() for name in _IN_LOGS.findall(text)}
    for excerpt in excerpts:
        own = own_name("\n".join(entry.texts[0] for entry in excerpt.entries))
        excerpt.host = _in_full(own or _stated(excerpt, known), known)
    named = {excerpt.host for excerpt in excerpts}
    for excerpt in excerpts:
        excerpt.host = _in_full(excerpt.host, named)
    first_quoted: dict[str, str] = {}
    for number, excerpt in enumerate(excerpts):
        opening = "".join("".join(e.texts[0] for e in excerpt.entries[:3]).split())
        is_reply = excerpt.entries[0].line.depth > 0
        excerpt.host = (
            excerpt.host
            or (is_reply and first_quoted.get(opening))
            or _by_neighbours(excerpt, excerpts[:number], excerpts)
            or f"{UNNAMED}{number}"
        )
        first_quoted.setdefault(opening, excerpt.host)


def _by_neighbours(excerpt: Excerpt, before: list[Excerpt], every: list[Excerpt]) -> str:
    if _ANOTHER_HOST.search(excerpt.remark):
        return ""
    # A question is about one pool and one queue, unless it says otherwise.
    for kinds in SUBMIT_LOGS, MANAGER_LOGS:
        if excerpt.kind in kinds:
            hosts = {other.host for other in every if other.kind in kinds} - {""}
            return hosts.pop() if len(hosts) == 1 else ""
    if before and _GOES_ON.search(excerpt.remark):
        last = before[-1]
        if last.kind == excerpt.kind or "same" in excerpt.remark:
            return last.host
    file = excerpt.entries[0].file
    same_file = (o.host for o in before if usual_kind(file) and o.entries[0].file == file)
    return next(same_file, "") if not excerpt.remark and not excerpt.heading else ""


def _stated(excerpt: Excerpt, known: set[str]) -> str:
    heading = excerpt.heading.groupdict("") if excerpt.heading else {}
    command = heading.get("typed") or heading.get("command", "")
    if remote := _SSH.search(command):
        return remote[1].lower()
    for path in (excerpt.entries[0].file, heading.get("file", ""), *command.split()[-1:]):
        names = [name for name in re.split(r"[/\\]", path.lower()) if _is_host(name, known)]
        if names and excerpt.kind != "events":
            return names[-1]
    # A job's log lies on a shared disk as often as not, so where it was read says little.
    if excerpt.kind == "events":
        return ""
    if heading.get("host"):
        return heading["host"].lower()
    sentence = re.split(r"[.?!] ", excerpt.remark)[-1]
    mentioned = {_in_full(name, known) for name in _mentions(sentence, known)}
    if excerpt.kind in SUBMIT_LOGS | MANAGER_LOGS:
        # These logs tell of other machines, and so do the words above them.
        mentioned = {n for n in mentioned if re.search(rf"(?i)log (?:on|of|from) {n}\b", sentence)}
    return mentioned.pop() if len(mentioned) == 1 and not _ANOTHER_HOST.search(sentence) else ""


def _mentions(sentence: str, known: set[str]) -> Iterator[str]:
    placed = {*_AFTER_PLACE.findall(sentence), *map("".join, _BEFORE_LOG.findall(sentence))}
    for word in re.findall(_NAME, sentence):
        name = word.lower()
        if _is_host(name, known) and (word in placed or _in_full(name, known) in known):
            yield name


def _is_host(name: str, known: set[str]) -> bool:
    if _in_full(name, known) in known:
        return True
    shaped = re.fullmatch(_NAME, name) and (re.search(r"\d", name) or name.count(".") > 1)
    return bool(shaped) and not _NO_HOST.fullmatch(name)


def _in_full(name: str, known: set[str]) -> str:
    fuller = [other for other in known if name and other.startswith(f"{name}.")]
    return fuller[0] if len(fuller) == 1 else name
