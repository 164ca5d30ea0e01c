"""Tells from a file's content which log it is."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import islice

from poolwatch.logs.banner import local_name
from poolwatch.logs.collector import CollectorParser
from poolwatch.logs.daemon import DaemonParser
from poolwatch.logs.dagman import DagmanParser
from poolwatch.logs.event_log import HEADER, EventLogParser
from poolwatch.logs.forwarded.parser import FORWARDED, ForwardedParser
from poolwatch.logs.master import MasterParser
from poolwatch.logs.negotiator import NegotiatorParser
from poolwatch.logs.parser import Parser
from poolwatch.logs.schedd import ScheddParser
from poolwatch.logs.service import ServiceParser
from poolwatch.logs.shadow import ShadowParser
from poolwatch.logs.stamps import TimeFormat, is_day_first
from poolwatch.logs.startd import StartdParser
from poolwatch.logs.starter import StarterParser
from poolwatch.logs.system import SystemParser
from poolwatch.logs.users_text import may_be_users

SAMPLE = 64 * 1024
"""How much of a file's start tells what it is."""
PARSERS: dict[str, type[Parser]] = {
    "collector": CollectorParser,
    "dagman": DagmanParser,
    "events": EventLogParser,
    FORWARDED: ForwardedParser,
    "master": MasterParser,
    "match": NegotiatorParser,
    "negotiator": NegotiatorParser,
    "other": ServiceParser,
    "schedd": ScheddParser,
    "shadow": ShadowParser,
    "startd": StartdParser,
    "starter": StarterParser,
    "system": SystemParser,
}
LOG_NAMES = {
    "collector": "CollectorLog",
    "dagman": "dagman.out",
    "events": "job event log",
    "master": "MasterLog",
    "negotiator": "NegotiatorLog",
    "schedd": "SchedLog",
    "shadow": "ShadowLog",
    "startd": "StartLog",
    "starter": "StarterLog",
}
_USUAL_NAMES = {
    "collectorlog": "collector",
    "dagman.out": "dagman",
    "masterlog": "master",
    "matchlog": "match",
    "negotiatorlog": "negotiator",
    "schedlog": "schedd",
    "shadowlog": "shadow",
    "startlog": "startd",
    "starterlog": "starter",
    "sharedportlog": "other",
}
_SIGNS = {
    "collector": r"Housekeeper: |Removing stale ad|Ad *: (?:Inserting|Updating)|Got QUERY_"
    r"|Got INVALIDATE_|Query info: |for command \d+ \(UPDATE_",
    "dagman": r"Event: ULOG_|DAG status: |Of \d+ nodes total|Node \S+ job |Pending DAG nodes"
    r"|ERROR: the following \w+\(s\) failed|Node Name: |Aborting DAG|Writing Rescue DAG"
    r"|Submitting \w*Condor Node",
    "master": r"The \w+ \(pid \d+\) |Started DaemonCore process|restarting \S+ in \d+ sec"
    r"|Sent SIG\w+ to \w+ \(pid|Preen pid",
    "negotiator": r"Negotiation Cycle|Phase [\d.]+: |Negotiating with |Request \d+\.\d+:"
    r"|Successfully matched with",
    "match": r"(?:Matched|Rejected) \d+\.\d+ ",
    "schedd": r"Started shadow for job|Shadow pid \d+|Negotiating for |Match record \("
    r"|Sent ad to |on hold|released from hold|TransferQueueManager |Finished negotiating",
    "shadow": r"\(\d+\.\d+\) \(\d+\):|Initializing a \w+ shadow",
    "startd": r"Changing (?:state|activity)|State change: |Remote job ID|activate_claim"
    r"|Error evaluating (?:machine )?rank|Starter pid \d+|loadavg ",
    "starter": r"Communicating with shadow|universe job with ID|Create_Process succ"
    r"|Process exited, pid|Submitting machine is|Failed to start job",
    "other": r"DC_AUTHENTICATE|PERMISSION DENIED|DaemonCore: |condor_(?:read|write)\(\)",
}
_SURE_SIGNS = {
    "collector": r"Housekeeper: |\*\*\*\* Removing stale ad|Ad *: Inserting \*\*",
    "dagman": r" Event: ULOG_\w+ for | ERROR: the following \w+\(s\) failed",
    "events": r"\n\d\d\d \(\d+\.\d+\.\d+\) \d",
    "master": r"Started DaemonCore process| The [A-Z_]+ \(pid \d+\) ",
    "negotiator": r" Negotiation Cycle -| Rejected \d+\.\d+ \S+ <",
    "schedd": r" Started shadow for job| Shadow pid \d",
    "shadow": r" \(\d+\.\d+\) \(\d+\):",
    "startd": r" Changing (?:state|activity)| Error evaluating (?:machine )?rank",
    "starter": r" universe job with ID",
}
# Messages that nobody would write by chance, so that they are known even without a stamp.
_UNMISTAKABLE = re.compile(
    r"Housekeeper: |Removing stale ad: |Cleaning \w+Ads |\w+Ad *: Inserting|Got INVALIDATE_"
    r"|Changing (?:state|activity)[a-z ]*: |State change: |Remote job ID is \d|loadavg thread"
    r"|Error evaluating (?:machine )?rank(?:\.$| expression: )|(?:Started|Finished) Negotiation C"
    r"|(?:Matched|Rejected) \d+\.\d+ \S+ <|Successfully matched with \S+$|Started shadow for job"
    r"|Shadow pid \d|The [A-Z_]+ \(pid \d+\) |\(\d+\.\d+\) \(\d+\):"
)
_LEAD = re.compile(r"\s*(?:\((?:[a-z]+:|D_)[^)]*\)\s*)*(?:[A-Za-z]+\d[\d_.]*: +)?(?:[*-]{4,} )?")
_BANNER = re.compile(r"\(CONDOR_(\w+)\) STARTING UP")
_NEW_FILE = re.compile(r"Now in new log file (\S+)")
_AD_TIME = re.compile(r'"EventTime"(?: *: *"|><s>)(?P<stamp>[^"<]{15,40})')
_FILE_HEADER = re.compile(
    r"Global JobLog: (ctime=\d+ id=\S+ sequence=(\d{1,12}))"
    r"(?: size=\d+ events=\d+ offset=(\d{1,19}))?"
)
_OWN_NAME = re.compile(
    r'(?:ommand [sS]ocket at|Job submitted from host:|"?SubmitHost\W+(?:s>&lt;)?) ?'
    r"\S{0,400}?[&?;]alias=([\w.-]*\w)[&>;]"
)


@dataclass(frozen=True)
class Head:
    """What the start of a log says of it."""

    kind: str
    identity: str
    """Text that tells this file from the log's other files, and that appending does not change."""
    stamp: str
    host: str
    rotated_in: bool = False
    """It says that it follows a file that was rotated away."""
    sequence: int | None = None
    bytes_before: int | None = None
    """The EventLog's header numbers its files, and sums up the sizes of the earlier ones."""
    local_name: str = ""

    @property
    def is_users(self) -> bool:
        """Whether it is a log of some jobs or of a DAG, which lies in a user's folder."""
        return self.kind == "dagman" or (self.kind == "events" and self.sequence is None)


def recognise(data: bytes, name: str, form: TimeFormat, known_kind: str = "") -> Head | None:
    """None if `data` is not from an HTCondor log. The file's name only breaks ties."""
    text = "\n" + data.decode("latin-1").replace("\xef\xbb\xbf", "").replace("\0", "\n")
    lines = _stamped_lines(form.pattern).finditer(text)
    first_line, first_event = next(lines, None), HEADER.search(text) or _AD_TIME.search(text)
    host = own_name(text)
    if first_event and (not first_line or first_event.start() < first_line.start()):
        if first_event.re is HEADER or "EventTypeNumber" in text:
            return _event_log(text, first_event, host)
        return None
    if first_line is None:
        return None
    rotated = _NEW_FILE.search(text, 0, first_line.end() + 1)
    usual = usual_kind(rotated[1] if rotated else name) or usual_kind(name)
    # What the file says of itself in its first line comes before any user's text.
    kind = known_kind or (rotated and usual_kind(rotated[1])) or kind_by_votes(text, usual)
    if kind is None:
        return _event_log(text, first_event, host) if first_event else None
    sample = [first_line, *islice(lines, 20)]
    stamps = [line["stamp"] for line in sample]
    stamp = next(filter(form.parse, stamps), None)
    if stamp is None and is_day_first(stamps + [line["stamp"] for line in lines]):
        stamp = next(filter(form.day_first.parse, stamps), None)
    if stamp is None or _has_longer_stamps(text, sample, kind, form):
        return None
    local = local_name(text[first_line.start() : first_line.end() + 2048])
    return Head(kind, first_line[0].rstrip(), stamp, host, rotated is not None, local_name=local)


def looks_like_daemon_log(data: bytes) -> bool:
    """Whether a file that was not recognised has HTCondor's messages, behind unknown stamps."""
    text = data[:8000].decode("latin-1")
    return bool(_BANNER.search(text)) or sum(_votes(text).values()) >= 3


def foreign_kinds(data: bytes, kind: str) -> set[str]:
    """The other logs of which `data` has a part, as when several were pasted into one file."""
    text = data.decode("latin-1")
    return {
        other
        for other, signs in _SURE_SIGNS.items()
        if other != ("negotiator" if kind == "match" else kind)
        and any(
            not (kind and _is_quoted(text, at.start(), kind)) for at in re.finditer(signs, text)
        )
    }


def _is_quoted(text: str, position: int, kind: str = "") -> bool:
    start = text.rfind("\n", 0, position + 1) + 1
    is_note = kind == "events" and text.startswith(" ", start)
    return is_note or text.startswith(("\t", "008 "), start) or may_be_users(text, start, position)


def own_name(text: str) -> str:
    """The host, if the log names it."""
    for named in _OWN_NAME.finditer(text, 0, 20_000):
        start = text.rfind("\n", 0, named.start()) + 1
        if not _is_quoted(text, named.start()) or text.startswith(("{", "<c>"), start):
            return named[1].lower()
    return ""


def kind_of_message(message: str, sure: bool = False) -> str:
    """The log that a message belongs to by its first words, if they say."""
    lead = _LEAD.match(message := message[:400])
    message = message[lead.end() if lead else 0 :]
    if sure and not _UNMISTAKABLE.match(message):
        return ""
    found = _first_words().match(message)
    return {"match": "negotiator"}.get(kind := (found and found.lastgroup) or "", kind)


def kind_by_votes(text: str, usual: str | None) -> str | None:
    """The daemon's log that `text` is most like. `usual` is what it is said to be."""
    if banner := _BANNER.search(text):
        daemon = banner[1].lower()
        return daemon if daemon in PARSERS and daemon != FORWARDED else "other"
    votes = _votes(text[:16_000]) or _votes(text)
    general = votes.pop("other", 0)
    if votes["negotiator"] or usual == "negotiator":
        votes["negotiator"] += votes.pop("match", 0)
    if votes["shadow"] and usual != "schedd":  # Its prefix is sure, while its words overlap.
        votes["shadow"] *= 2
    if votes := +votes:
        return max(votes, key=lambda kind: (votes[kind], kind == usual))
    return usual or ("other" if general else None)


def has_usual_name(name: str) -> bool:
    return usual_kind(name) is not None or name.startswith("EventLog")


def _has_longer_stamps(text: str, lines: list[re.Match[str]], kind: str, form: TimeFormat) -> bool:
    """Whether a site's own format goes on after what looks like a stamp, as with a zone's name."""
    words = {"".join(text[line.end("stamp") : line.end()].split(None, 1)[:1]) for line in lines}
    if len(words) > 1 or words.pop().startswith("("):
        return False
    parser = PARSERS[kind]
    assert issubclass(parser, DaemonParser)
    if parser.knows_a_line_of(text, form.pattern):
        return False
    return parser.knows_a_line_of(text, rf"(?:{form.pattern})(?: *+\S++){{1,3}}?")


def _event_log(text: str, first: re.Match[str], host: str) -> Head:
    header = _FILE_HEADER.search(text, 0, first.end() + 400)
    if header is None:
        return Head("events", text[: first.end()].rstrip(), first["stamp"], host)
    second = first.re.search(text, first.end()) or first
    sequence, before = int(header[2]), int(header[3]) if header[3] else None
    return Head("events", header[1], second["stamp"], host, sequence > 1, sequence, before)


def usual_kind(name: str) -> str | None:
    lowered = re.split(r"[/\\]", name)[-1].lower()
    return next((kind for usual, kind in _USUAL_NAMES.items() if usual in lowered), None)


def _votes(text: str) -> Counter[str]:
    return +Counter({kind: len(re.findall(signs, text)) for kind, signs in _SIGNS.items()})


@cache
def _first_words() -> re.Pattern[str]:
    before = {"collector": r"Cleaning \w+Ads |\w*?", "negotiator": "(?:Started |Finished )?"}
    return re.compile(
        "|".join(
            f"(?P<{kind}>{before.get(kind, '')}(?:{signs}))"
            for kind, signs in _SIGNS.items()
            if kind != "other"
        )
    )


@cache
def _stamped_lines(stamp: str) -> re.Pattern[str]:
    return re.compile(rf"\n[ >]{{0,8}}+(?P<stamp>{stamp}).*")
