"""Makes a plain log of each log that is quoted in a mail, a ticket or a terminal's transcript."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path

from poolwatch.files.listing import Found, Listing, Pasted, found_at
from poolwatch.logs.paste.ads import ads_among
from poolwatch.logs.paste.entries import HEADING, Entry, find_entries
from poolwatch.logs.paste.excerpts import Excerpt, joined, split_excerpts
from poolwatch.logs.paste.hosts import UNNAMED, name_hosts
from poolwatch.logs.paste.lines import FENCE, Line, is_prose, lines_of
from poolwatch.logs.paste.mail import MOST_MAIL_BYTES, is_mail, is_page
from poolwatch.logs.recognise import foreign_kinds, has_usual_name, looks_like_daemon_log
from poolwatch.logs.stamps import TimeFormat
from poolwatch.model.errors import TooLarge, UserError
from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.routing import SUBMIT_LOGS

MOST_BYTES = 2 << 20
MOST_EXCERPTS = 500
# People paste into a few small files. Any others that begin as a log does are logs.
_FEW_FILES, _SMALL = 8, 256 << 10
_LONG_LOG, _STRAY_NULS = 100, 4
_AD_FORMS = (b"{", b"[", b"<c>", b"<?xml", b"<classads")
_SET_OFF = re.compile(rb"\n\s*\n[^\t\n\d]|\n(?:==> |```|> )")


@dataclass
class Paste:
    found: Found
    excerpts: list[Excerpt]
    others: list[Line]
    """The lines that are of no log."""
    settings: list[str]
    """Its lines of configuration: a text for each host."""
    ads: list[str]
    logs: dict[str, list[Entry]] = field(default_factory=dict)
    """By the path of the plain log that was made of them."""
    setting_files: list[Path] = field(default_factory=list)


def split_pastes(listing: Listing, scratch: Path, form: TimeFormat) -> list[Paste]:
    """Put each paste's logs in its place in the listing."""
    unusual = sum(not has_usual_name(found.name) for found in listing.files)
    pastes = {}
    for found in (found for found in listing.files if not found.forwarded):
        # The catalogue says what cannot be read, and takes what is past a limit for one log.
        with suppress(OSError, UserError):
            few = unusual <= _FEW_FILES and not has_usual_name(found.name)
            try:
                if paste := _read(found, form, few, alone=len(listing.files) == 1):
                    pastes[found] = paste
            except TooLarge as error:
                listing.unreadable[found.shown] = f"it was read as plain text, as {error}"
    writer = _Writer(scratch, form, list(pastes.values()))
    listing.files = [
        log
        for found in listing.files
        for log in (writer.logs_of(pastes[found]) if found in pastes else [found])
    ]
    return list(pastes.values())


def _read(found: Found, form: TimeFormat, few: bool, alone: bool) -> Paste | None:
    with found.open() as stream:
        head = stream.read(512)
        start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
        is_encoded = is_mail(start) or is_page(start)
        begins_as_log = _begins_as_log(start, form)
        most = MOST_MAIL_BYTES if is_encoded else _SMALL * few if begins_as_log else MOST_BYTES
        if found.size > most or head.count(b"\0") > _STRAY_NULS:
            return None
        content = head + stream.read()
    if begins_as_log:
        if not _SET_OFF.search(content) and len(foreign_kinds(b"\n" + content, "")) < 2:
            return None
    elif not (is_encoded or alone or _may_quote_a_log(content)):
        return None
    try:
        lines = lines_of(content)
    except TooLarge:
        if _may_quote_a_log(content):
            raise
        return None
    if sum(len(line.text) for line in lines) > MOST_BYTES:
        return None
    entries, others = find_entries(lines, form)
    excerpts = split_excerpts(entries)
    if len(excerpts) > MOST_EXCERPTS:
        return None
    from poolwatch.config_check.pasted import pasted_settings, settings_among

    ads = list(ads_among(lines, others))
    if not any(excerpt.kind for excerpt in excerpts):
        settings = pasted_settings(content) if alone or is_encoded else None
        if settings is None or not (settings or ads):
            return None
        return Paste(found, excerpts, others, settings, ads)
    paste = Paste(found, excerpts, others, settings_among(others), ads)
    return paste if is_encoded or _is_pasted(paste, entries, begins_as_log) else None


def _begins_as_log(start: bytes, form: TimeFormat) -> bool:
    text = start[:80].decode("latin-1")
    is_event = re.match(r"\d\d\d \(", text) or start.startswith(_AD_FORMS)
    return bool(is_event or form.line_start.match(f"\n{text}")) and not re.match(r">|\[\w", text)


def _may_quote_a_log(content: bytes) -> bool:
    sample = content[:_SMALL]
    is_event = re.search(rb"\(\d+\.\d+\.\d+\) \d", sample)
    return bool(is_event or foreign_kinds(sample, "") or looks_like_daemon_log(sample))


def _is_pasted(paste: Paste, entries: list[Entry], begins_as_log: bool) -> bool:
    """A real log has odd lines too, so it takes something that no daemon writes."""
    dated = [entry for entry in entries if entry.stamp]
    if len({entry.kind for entry in dated} - {""}) > 1 or any(
        e.file or e.line.depth for e in dated
    ):
        return True
    between = [line for entry in entries[1:] for line in entry.above]
    if any(HEADING.match(line.text) for line in between):
        return True
    if has_usual_name(paste.found.name) and not dated:
        return False  # Its stamps are in a site's own format.
    if any(FENCE.match(line.text) for line in paste.others):
        return True
    if len(dated) >= _LONG_LOG and (begins_as_log or len(entries[0].above) < 2):
        return False
    blank = {line.number for line in paste.others if not line.text}
    remarks = [
        line
        for line in paste.others
        if not blank.isdisjoint((line.number - 1, line.number + 1))
        and line.text[:1].isalpha()
        and (is_prose(line.text) or line.text.endswith(":"))
        and not line.text.startswith("The Requirements expression")
    ]
    indented = any(entry.offset > entry.line.offset for entry in dated[:1])
    return bool(paste.settings or remarks or indented or not dated)


class _Writer:
    def __init__(self, scratch: Path, form: TimeFormat, pastes: list[Paste]) -> None:
        self._scratch, self._form = scratch, form
        self._files, self._unnamed = count(), count(2)
        for paste in pastes:
            name_hosts([excerpt for excerpt in paste.excerpts if excerpt.kind])
        # One host is left to be named as any log's is. A submit host has the first claim, since its
        # logs must join those that were given as files.
        self._left = any(
            excerpt.kind in SUBMIT_LOGS and excerpt.host.startswith(UNNAMED)
            for paste in pastes
            for excerpt in paste.excerpts
        )

    def logs_of(self, paste: Paste) -> list[Found]:
        logs: dict[tuple[str, str], list[Excerpt]] = defaultdict(list)
        for excerpt in paste.excerpts:
            if excerpt.kind:
                logs[excerpt.host, excerpt.kind].append(excerpt)
        submit_host = next((h for h, kind in logs if kind in SUBMIT_LOGS and UNNAMED in h), None)
        hosts = {submit_host: ""}
        if len(logs) == 1 and paste.found.folders:
            hosts |= {host: "" for host, _ in logs if UNNAMED in host}
        for text in paste.settings:
            paste.setting_files.append(self._save(text.encode()))
        found = paste.found
        written = [
            found_at(self._save(text.encode()), found.shown, found.folders, found.modified)
            for text in paste.ads
        ]
        for (host, kind), excerpts in logs.items():
            if host not in hosts:
                hosts[host] = self._stand_in() if host.startswith(UNNAMED) else host
            written.append(self._write(paste, hosts[host], kind, joined(excerpts)))
        return written

    def _save(self, content: bytes) -> Path:
        path = self._scratch / f"pasted-{next(self._files)}"
        path.write_bytes(content)
        return path

    def _stand_in(self) -> str:
        taken, self._left = self._left, True
        return f"{UNKNOWN_HOST}-{next(self._unnamed)}" if taken else ""

    def _write(self, paste: Paste, host: str, kind: str, entries: list[Entry]) -> Found:
        content, starts, added = bytearray(), [], []
        dated = [e.time for x in paste.excerpts for e in x.entries if e.time and x.kind]
        time = next((entry.time for entry in entries if entry.time), None) or min(
            dated, default=datetime.fromtimestamp(paste.found.modified)
        )
        for entry in entries:
            time, stamp = entry.time or time, ""
            if not entry.stamp and kind != "events":
                # The parsers need a time, so it borrows that of the line above.
                stamp = f"{time:%m/%d} " if time.year == 2000 else f"{time:%m/%d/%y} "
                stamp += "" if re.match(r"\d\d:\d\d:\d\d ", entry.texts[0]) else f"{time:%T} "
            starts.append(len(content))
            added.append(len(stamp))
            unclosed = kind == "events" and entry.stamp and entry.texts[-1] != "..."
            content += (stamp + "\n".join(entry.texts) + "\n..." * bool(unclosed) + "\n").encode()
        path, found = self._save(bytes(content)), paste.found
        paste.logs[str(path)] = entries
        pasted = Pasted(kind, host, tuple(starts), tuple(e.offset for e in entries), tuple(added))
        return found_at(path, found.shown, found.folders, found.modified)._replace(pasted=pasted)
