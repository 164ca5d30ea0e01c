"""Which host wrote a log, and in which time zone."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, tzinfo
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import PurePath
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from poolwatch.files.listing import Found
from poolwatch.logs.recognise import Head
from poolwatch.model.errors import UserError
from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.rotation import family_of
from poolwatch.model.routing import MANAGER_LOGS, SUBMIT_LOGS

_HOST_NAME = re.compile(
    r"(?!tmp\.)(?:[A-Za-z0-9][\w-]*\.)+(?!(?:logs?|old|bak|d|dag|tar|eml|mbox|txt)$)[A-Za-z]{2,}"
)
_USUAL_FOLDERS = ("log", "logs", "condor", "htcondor", "var", "home", "users")
_HOMES = re.compile(r"home\d*|[Uu]sers?")


class HostNames:
    """A flag beats a folder named for a host, which beats the name in the logs.

    Job logs lie in users' folders, so a folder names their host only if daemons' logs are in it.
    """

    def __init__(self, given: str, fallback: str) -> None:
        self._given, self._fallback = given, fallback
        self._named: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._own_names: set[str] = set()
        self._daemon_folders: set[str] = set()
        self._full_names: dict[str, set[str]] = defaultdict(set)
        self._above_daemons: set[str] = set()
        self._submit_hosts: dict[str, set[str]] = defaultdict(set)
        """By the name that their own logs give them, or by none."""

    def learn(self, folder: str, kind: str, host: str) -> None:
        if kind not in ("events", "dagman", "system") and folder not in self._daemon_folders:
            self._daemon_folders.add(folder)
            self._above_daemons.update(PurePath(folder).parts)
        if host:
            self.learn_full_name(host)
            self._own_names.add(host)
            self._named[folder, _role(kind)].add(host)

    def learn_full_name(self, host: str) -> None:
        if "." in host:
            self._full_names[host.partition(".")[0]].add(host)

    def learn_submit_host(self, host: str, own_name: str) -> None:
        """Before `of` is asked about job logs, which are to get the host of their schedd's logs."""
        self._submit_hosts[own_name].add(host)
        self._submit_hosts[""].add(host)

    def of(self, found: Found, head: Head) -> str:
        if found.pasted and found.pasted.host and not (head.host and found.folders):
            return found.pasted.host
        if sender := found.forwarded and found.forwarded[0]:
            names = self._full_names.get(sender, ())
            return next(iter(names)) if len(names) == 1 else sender
        if self._given:
            return self._given
        job_log = head.is_users
        # What a user's folder is called, such as first.last, says nothing of the host.
        users = {name for name in homes_of(found) if "." in name or name not in self._above_daemons}
        folders = [name for name in found.folders if name not in users]
        neighbours = self._named.get((found.folder, "submit"), set())
        told = head.host or (next(iter(neighbours)) if len(neighbours) == 1 else "")
        for name in filter(_HOST_NAME.fullmatch, reversed(folders)):
            agrees = not told or told.partition(".")[0] == name.lower().partition(".")[0]
            if not job_log or agrees or name in self._above_daemons:
                return name
        at_home = not users.isdisjoint(found.folders or PurePath(found.folder).parts[-1:])
        if job_log and (told or at_home) and len(hosts := self._submit_hosts.get(told, ())) == 1:
            return next(iter(hosts))
        if head.host:
            return head.host
        # A system log lies apart from HTCondor's, but is of the same host.
        if head.kind == "system" and not found.folders and len(self._own_names) == 1:
            return next(iter(self._own_names))
        for role in _role(head.kind), "any":
            if len(names := self._named.get((found.folder, role), ())) == 1:
                return next(iter(names))
        if job_log and at_home:
            folders = list(takewhile(lambda name: name not in users, found.folders))
        inner = [name for name in folders if name.lower() not in _USUAL_FOLDERS]
        if inner:
            return inner[-1]
        parent = PurePath(found.folder).name
        if _HOST_NAME.fullmatch(parent) and parent not in users:
            return parent
        if self._fallback == UNKNOWN_HOST and len(self._daemon_folders) > 1:
            # As in `analyze ep1 ep2`, where one name for both would mix up two machines.
            outer = [n for n in PurePath(found.folder).parts if n.lower() not in _USUAL_FOLDERS]
            if found.folder in self._daemon_folders and len(outer) > 1:
                return outer[-1]
        return self._fallback

    def other_name(self, host: str, found: Found, head: Head) -> str:
        """What else the file may have been shipped as: its host's short or full name, if known."""
        host = host.lower()
        folder = next(filter(_HOST_NAME.fullmatch, reversed(found.folders)), host).lower()
        if folder != host and not (self._given or found.forwarded):
            return folder
        if "." in host:
            return host.partition(".")[0] if _HOST_NAME.fullmatch(host) else ""
        if head.host.startswith(f"{host}."):
            return head.host
        return next(iter(names)) if len(names := self._full_names.get(host, ())) == 1 else ""


def source_of(host: str, name: str, head: Head) -> str:
    """What a file is known by, wherever and however it is read."""
    # Logs of one kind on one host start alike if they are per slot, per job or per daemon.
    many = head.kind in ("starter", "other", "system") or head.is_users
    which = family_of(name) if many else head.local_name
    return digest("\0".join((host.lower(), head.kind, which, head.identity)))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


def homes_of(found: Found) -> set[str]:
    """The folders above the file that may be users' homes."""
    parts = pairwise(PurePath(found.folder).parts)
    return {name for above, name in parts if _HOMES.fullmatch(above) and name.count(".") < 2}


def _role(kind: str) -> str:
    if kind in ("master", "other", "system"):
        return "any"
    return "submit" if kind in SUBMIT_LOGS else "manager" if kind in MANAGER_LOGS else "execute"


class Zones:
    def __init__(self, choices: Iterable[str]) -> None:
        self.by_host: dict[str, tzinfo] = {}
        for choice in choices:
            host, _, name = choice.strip().rpartition("=")
            try:
                fixed = name.startswith(("+", "-")) and datetime.strptime(name, "%z").tzinfo
                self.by_host[host.lower()] = fixed or ZoneInfo(name)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                raise UserError(
                    f"unknown time zone {name!r}; give --timezone a name such as UTC or "
                    "Europe/Paris"
                ) from None

    def of(self, host: str) -> tzinfo:
        host, known = host.lower(), self.by_host
        own = known.get(host) or known.get(host.partition(".")[0])
        # syslog gives only a host's short name.
        own = own or next(
            (zone for name, zone in known.items() if name.startswith(f"{host}.")), None
        )
        return own or known.get("") or self._local

    def unused(self, hosts: Iterable[str]) -> list[str]:
        names = {name for host in hosts for name in (host.lower(), host.lower().partition(".")[0])}
        short = {host.lower() for host in hosts}
        return sorted(n for n in self.by_host.keys() - names - {""} if n.split(".")[0] not in short)

    @cached_property
    def _local(self) -> tzinfo:
        from tzlocal import get_localzone

        try:
            return get_localzone()
        except (LookupError, ValueError, OSError):
            raise UserError("cannot tell this host's time zone; give it with --timezone") from None
