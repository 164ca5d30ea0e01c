"""The routes that change something: silences and retirements."""

import logging
import secrets
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web
from msgspec import Meta, Struct, field

from poolwatch.model.errors import UserError
from poolwatch.model.ids import machine_name
from poolwatch.model.words import listed, when
from poolwatch.reports.presence import Arrivals
from poolwatch.reports.service import Service
from poolwatch.reports.silences import (
    AddedSilence,
    Listing,
    Retirement,
    retirement_key,
    silence_key,
)
from poolwatch.settings.values import convert, unknown_name
from poolwatch.web.replies import json_reply, problem

log = logging.getLogger(__name__)

_MOST_SILENCES, _MOST_RETIRED = 1000, 20_000
_LONGEST = timedelta(days=366)
_Pattern = Annotated[str, Meta(max_length=200)]
_B = TypeVar("_B")


class NewSilence(Struct, kw_only=True, omit_defaults=True):
    reason: Annotated[str, Meta(max_length=500)] = ""
    span: timedelta | None = field(default=None, name="for")
    until: Annotated[datetime, Meta(tz=True)] | None = None
    machine: _Pattern = ""
    job: _Pattern = ""
    owner: _Pattern = ""
    detector: _Pattern = ""


class NewRetirement(Struct):
    machine: _Pattern = ""


class SilenceRoutes:
    def __init__(self, source: Service, find: Callable[[str], Awaitable[list[Arrivals]]]) -> None:
        """`find` asks every worker for the machines of a name."""
        self._source, self._find = source, find

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/silences", self._list),
            web.post("/api/silences", self._add),
            web.delete("/api/silences/{id}", self._remove),
            web.post("/api/retired", self._retire),
            web.delete("/api/retired/{name}", self._watch_again),
        ]

    async def _list(self, request: web.Request) -> web.Response:
        policy = self._source.policy()
        retired = sorted(map(policy.retirements.__getitem__, policy.retired), key=_newest_first)
        return json_reply(Listing(policy.silences, retired, self._source.silences.problem))

    async def _add(self, request: web.Request) -> web.Response:
        silence = self._checked(await _body(request, NewSilence))
        if len(self._source.silences.added()) >= _MOST_SILENCES:
            raise UserError(f"there are {_MOST_SILENCES:,} silences; put patterns in their place")
        await self._source.silences.put(silence_key(silence.id), silence)
        log.info("added the silence %s of %r in %r", silence.id, silence.detector, silence.subject)
        return json_reply(silence, 201)

    async def _remove(self, request: web.Request) -> web.Response:
        name = request.match_info["id"]
        missing = f"no silence has the id {name}; `poolwatch silence list` shows them"
        return await self._delete(silence_key(name), missing)

    async def _retire(self, request: web.Request) -> web.Response:
        name = machine_name((await _body(request, NewRetirement)).machine)
        answers, silences = await self._find(name), self._source.silences
        found = {key: time for answer in answers for key, time in answer.machines.items()}
        if name not in found:
            answered = {place for answer in answers for place in answer.partitions}
            if not answered.issuperset(self._source.expected()):
                return problem(503, "some workers did not answer, and may have it; try again")
            if not found:
                return problem(404, f"nothing is known of machine {name}, so it is not missed")
            name = _only(name, list(found))
        if len(silences.retirements()) >= _MOST_RETIRED:
            raise UserError(f"{_MOST_RETIRED:,} machines are retired; silence more by a pattern")
        retirement = Retirement(machine=name, created=_now(), arrived=found[name])
        await silences.put(retirement_key(name), retirement)
        log.info("retired %r", name)
        return json_reply(retirement, 201)

    async def _watch_again(self, request: web.Request) -> web.Response:
        name, retired = machine_name(request.match_info["name"]), self._source.policy().retired
        if name not in retired and (alike := [n for n in retired if n.startswith(f"{name}.")]):
            name = _only(name, alike)
        return await self._delete(retirement_key(name), f"{name} is not retired")

    async def _delete(self, key: str, missing: str) -> web.Response:
        silences = self._source.silences
        if (entry := silences.entries.get(key)) is None:
            return problem(503, silences.problem) if silences.problem else problem(404, missing)
        await silences.put(key, None)
        log.info("removed %r", key)
        return json_reply(entry)

    def _checked(self, new: NewSilence) -> AddedSilence:
        now = _now()
        if not new.reason.strip():
            raise UserError("a silence needs a reason, for whoever meets it next")
        until = new.until if new.span is None else None if new.until else now + new.span
        if until is None:
            raise UserError('a silence needs one end: give "for", such as "2d", or "until"')
        if not timedelta() < until - now <= _LONGEST:
            raise UserError(
                f"a silence must end within a year from now, which is {when(now)}; one that lasts "
                "belongs in the settings file"
            )
        job, _, schedd = new.job.strip().partition("@")
        patterns = {
            "machine": new.machine.strip().rpartition("@")[2],
            "job": f"{job}.*" if job.isdigit() else job,
            "schedd": schedd,
            "owner": new.owner.strip(),
        }
        subject = {key: pattern for key, pattern in patterns.items() if pattern}
        if new.machine.strip() and new.job.strip():
            raise UserError("a finding is about a machine or a job; make a silence for each")
        if not (subject or new.detector.strip()):
            raise UserError("say what to silence: a machine, a job, an owner or a detector")
        detector, known = new.detector.strip() or "*", self._source.plugins.detectors
        if detector not in known and set(detector).isdisjoint("*?["):
            raise unknown_name("detector", detector, known)
        return AddedSilence(
            id=secrets.token_hex(4),
            detector=detector,
            subject=subject,
            until=until.astimezone(UTC),
            reason=new.reason.strip(),
            created=now,
        )


async def _body(request: web.Request, kind: type[_B]) -> _B:
    try:
        given = msgspec.json.decode(await request.read(), type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise UserError(f"the request must be a JSON object: {error}") from None
    try:
        body: _B = convert(given, kind, "")
    except UserError as error:
        raise UserError(str(error).replace("setting", "field", 1)) from None
    return body


def _only(name: str, machines: list[str]) -> str:
    if len(machines) > 1:
        raise UserError(f"{name} may be {listed(sorted(machines))}; give the whole name")
    return machines[0]


def _newest_first(retirement: Retirement) -> tuple[float, str]:
    return -retirement.created.timestamp(), retirement.machine


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
