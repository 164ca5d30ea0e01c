"""The test kit: a pool whose logs and clock a test controls."""

import inspect
import os
import re
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any, get_args

from msgspec.structs import replace

from poolwatch.authoring import arrivals
from poolwatch.authoring.bench import Bench, Engine
from poolwatch.authoring.contract import check_contract
from poolwatch.logs.parser import Ending, Parser
from poolwatch.logs.recognise import PARSERS
from poolwatch.logs.stamps import Clock, TimeFormat
from poolwatch.model import events as e
from poolwatch.model.errors import UserError
from poolwatch.model.usage import Usage
from poolwatch.reports import public
from poolwatch.sdk._detectors import Detector
from poolwatch.settings.schema import Settings
from poolwatch.settings.values import unknown_name

SUBMIT_HOST, EXECUTE_HOST = "ap1.example.org", "ep1.example.org"
_MANAGER = "cm.example.org"
_START = datetime(2026, 1, 15, 9, tzinfo=UTC)
_DAEMON_LOGS = {
    "collector": (_MANAGER, "CollectorLog"),
    "negotiator": (_MANAGER, "NegotiatorLog"),
    "match": (_MANAGER, "MatchLog"),
    "schedd": (SUBMIT_HOST, "SchedLog"),
    "shadow": (SUBMIT_HOST, "ShadowLog"),
    "startd": (EXECUTE_HOST, "StartLog"),
    "starter": (EXECUTE_HOST, "StarterLog.slot1"),
    "master": (EXECUTE_HOST, "MasterLog"),
    "other": (EXECUTE_HOST, "SharedPortLog"),
    "system": (EXECUTE_HOST, "messages"),
}


class ContractBroken(AssertionError):
    """The message names each clause that was broken, and how."""


class Replay:
    """Runs detectors in the real engine. If one fails, the call raises DetectorFailed.

    Keyword arguments are the first detector's settings, as TOML would give them.
    """

    def __init__(self, detector: type[Detector], /, *others: type[Detector], **settings: Any):
        for cls in detector, *others:
            if not (inspect.isclass(cls) and issubclass(cls, Detector)):
                raise UserError(f"Replay takes detector classes, not {cls!r}")
        given = Settings(timezone=["UTC"], detectors={detector.name: settings})
        self._bench = Bench((detector, *others), given)
        self._engine = Engine(self._bench)
        self._now = _START
        self._records: arrivals.Records = []
        self._watermarks: dict[str, e.Watermark] = {}
        self._parsers: dict[tuple[str, str], tuple[Parser, int]] = {}
        self._offsets = count()

    @property
    def now(self) -> datetime:
        """The clock of every host. Only `read`, `advance` and `run` move it."""
        return self._now

    @property
    def findings(self) -> list[public.Finding]:
        """Open and resolved ones, worst first, with the fields of `analyze --format json`."""
        return self._engine.report().findings

    @property
    def metrics(self) -> dict[str, float]:
        """The detectors' own series, without `poolwatch_plugin_` and `_total`."""
        return self._engine.metrics()

    def read(self, *paths: str | os.PathLike[str], timezone: str = "UTC") -> None:
        """Take saved logs, as `analyze` does, and set the clock to their end."""
        plugins = self._engine.plugins
        plugins.settings = replace(plugins.settings, timezone=[timezone])
        records = arrivals.read([os.fspath(path) for path in paths], plugins)
        self._watermarks |= {
            m.host: m for record in records for m in record if isinstance(m, e.Watermark)
        }
        self._now = max(watermark.time for watermark in self._watermarks.values())
        self._feed(records)

    def advance(self, **span: float) -> None:
        """Let time pass with nothing logged: `advance(minutes=5)`."""
        if timedelta(**span) < timedelta():
            raise UserError("the clock cannot go back; give advance() a positive time")
        self._now += timedelta(**span)
        self._send([])

    def line(self, log: str, message: str, host: str = "") -> None:
        """Write a message, without its time stamp, to a daemon's log: `line("startd", "...")`."""
        if log not in _DAEMON_LOGS:
            raise unknown_name("log", log, _DAEMON_LOGS)
        host, file = host or _DAEMON_LOGS[log][0], _DAEMON_LOGS[log][1]
        if (host, log) not in self._parsers:
            patterns = [p for p in self._engine.plugins.patterns if p.applies_to(log)]
            clock = Clock(TimeFormat(), UTC, self._now)
            self._parsers[host, log] = PARSERS[log](host, file, host + file, clock, patterns), 0
        parser, offset = self._parsers[host, log]
        text = f"{self._now:%m/%d/%y %H:%M:%S} {message}\n".encode()
        self._parsers[host, log] = parser, offset + len(text)
        self._send(parser.feed(text, offset, Ending.PAUSE)[0], host, log)

    def start(self, job: str, machine: str = EXECUTE_HOST, owner: str = "alice") -> None:
        """The job begins a run."""
        self._job_event(e.RunStartedEvent, job, 1, machine=machine, slot="slot1", owner=owner)

    def end(
        self,
        job: str,
        outcome: e.Outcome = "completed",
        exit_code: int = 0,
        usage: Usage | None = None,
    ) -> None:
        """The job's run ends."""
        if outcome not in get_args(e.Outcome):
            raise unknown_name("outcome", outcome, get_args(e.Outcome))
        exited = outcome in ("completed", "requeued")
        code = 5 if outcome == "completed" else 7 if outcome == "exception" else 4
        status = exit_code if exited else None
        self._job_event(e.RunEndedEvent, job, code, outcome=outcome, exit_code=status, usage=usage)

    def run(
        self,
        job: str,
        outcome: e.Outcome = "completed",
        machine: str = EXECUTE_HOST,
        *,
        owner: str = "alice",
        usage: Usage | None = None,
        **span: float,
    ) -> None:
        """A whole run, which takes that long: `run("1.0", "evicted", minutes=2)`."""
        self.start(job, machine, owner)
        self.advance(**span)
        self.end(job, outcome, usage=usage)

    def hold(self, job: str, reason: str, code: int | None = None) -> None:
        """The job is put on hold, with HTCondor's HoldReason and HoldReasonCode."""
        self._job_event(e.JobHeldEvent, job, 12, reason=reason, hold_code=code)

    def release(self, job: str) -> None:
        self._job_event(e.JobReleasedEvent, job, 13)

    def restart(self) -> None:
        """Save the state, and go on from it with new instances of the detectors."""
        self._engine.restart(self._engine.save())

    def check_contract(self) -> None:
        """Check it on everything that has been fed so far. Raises ContractBroken."""
        __tracebackhide__ = True
        broken = [
            "\n  ".join([f"{clause.name}:", *clause.breaches, clause.remedy])
            for clause in check_contract(self._bench, self._records)
            if clause.breaches
        ]
        if broken:
            raise ContractBroken("\n".join(broken))

    def _job_event(self, kind: type[e.JobEvent], job: str, code: int, **fields: Any) -> None:
        if not (isinstance(job, str) and re.fullmatch(r"\d+\.\d+", job)):
            raise UserError(f'a job\'s id is text such as "101.0", not {job!r}')
        text = " ".join(
            [
                f"{code:03} ({job})",
                kind.__name__.removesuffix("Event"),
                *map(str, filter(None, fields.values())),
            ]
        )
        origin = self._now, SUBMIT_HOST, "EventLog", "EventLog", next(self._offsets), text
        self._send([kind(*origin, job, "events", code, **fields)], SUBMIT_HOST, "events")

    def _send(self, events: list[e.Event], host: str = "", log: str = "") -> None:
        watermarks, now = self._watermarks, self._now
        if host:
            logs = tuple(sorted({log, *(watermarks[host].logs if host in watermarks else ())}))
            watermarks[host] = e.Watermark(now, host, "", "", 0, "", "clock", now, logs)
        watermarks |= {
            name: replace(watermark, time=now, basis="clock")
            for name, watermark in watermarks.items()
        }
        self._feed([[*events, *watermarks.values()]])

    def _feed(self, records: arrivals.Records) -> None:
        self._records += records
        self._engine.feed(records)
