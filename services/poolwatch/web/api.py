"""The JSON API. Any worker answers for the whole pool, by asking the others."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import aiohttp
import msgspec
from aiohttp import web

from poolwatch.model.errors import UserError
from poolwatch.model.ids import job_id, machine_name, user_name
from poolwatch.model.span import Span, span_of
from poolwatch.model.subjects import Subject
from poolwatch.reports import public, stories, users
from poolwatch.reports.lately import LateLookUp
from poolwatch.reports.lookups import (
    FetchedFindings,
    FetchQuery,
    Related,
    RelatedQuery,
    fetch,
    look_up,
)
from poolwatch.reports.presence import Arrivals, arrivals
from poolwatch.reports.queries import FindingQuery, Selection
from poolwatch.reports.report import Draft
from poolwatch.reports.service import Service
from poolwatch.settings.values import convert
from poolwatch.web.replies import json_reply, problem
from poolwatch.web.selector import Selector
from poolwatch.web.silences import SilenceRoutes

log = logging.getLogger(__name__)

PAGE, LARGEST_PAGE = 500, 5000
INCIDENTS = 200
_LARGEST_OFFSET = 10**9
_PEER_SECONDS = 4
_A = TypeVar("_A")


class Api:
    def __init__(self, source: Service, token: Callable[[], str]) -> None:
        self._source = source
        self._token = token
        self._answers: dict[str, tuple[type[Any], Callable[[Any], Any]]] = {
            "select": (FindingQuery, Selector(source).select),
            "fetch": (FetchQuery, lambda asked: fetch(source.stages(), asked)),
            "look-up": (RelatedQuery, lambda asked: look_up(source.stages(), asked)),
            "look-up-lately": (RelatedQuery, LateLookUp(source)),
            "arrivals": (str, lambda name: arrivals(source.stages(), name)),
            "user": (users.UserQuery, lambda asked: users.user_part(source.stages(), asked)),
            "story-parts": (
                Subject,
                lambda asked: stories.StoryReader(source.stages()).parts(asked),
            ),
        }

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/findings", self._findings),
            web.get("/api/jobs/{name}", self._job),
            web.get("/api/machines/{name}", self._machine),
            web.get("/api/users/{name}", self._user),
            web.post("/api/internal/{query}", self._answer_peer),
            *SilenceRoutes(self._source, self._arrivals).routes(),
        ]

    async def look_up_lately(self, asked: RelatedQuery) -> list[Related]:
        return await self._ask_all(list(self._source.peers()), "look-up-lately", asked, Related)

    async def _arrivals(self, name: str) -> list[Arrivals]:
        return await self._ask_all(list(self._source.peers()), "arrivals", name, Arrivals)

    async def _findings(self, request: web.Request) -> web.Response:
        return json_reply(await self._report(_query(request)))

    async def _report(self, query: FindingQuery) -> public.Report:
        source = self._source
        peers = list(source.peers())
        selections = await self._ask_all(peers, "select", query, Selection)
        draft = Draft(source.policy(), query, selections)
        draft.take(await self._ask_all(peers, "fetch", draft.wanted, FetchedFindings))
        related = await self._ask_all(peers, "look-up", draft.related_query, Related)
        return draft.report(source.plugins.settings.pool, related, source.expected(), source.knobs)

    async def _job(self, request: web.Request) -> web.Response:
        job, schedd = job_id(request.match_info["name"])
        subject, span = Subject("job", job, request.query.get("schedd", schedd)), _span(request)
        return self._told(subject, stories.within(await self._stories(subject), span))

    async def _machine(self, request: web.Request) -> web.Response:
        subject, span = Subject("machine", machine_name(request.match_info["name"])), _span(request)
        return self._told(subject, stories.within(await self._stories(subject), span))

    async def _user(self, request: web.Request) -> web.Response:
        asked = users.UserQuery(user_name(request.match_info["name"]), _span(request))
        report = await self._report(asked.findings())
        parts = await self._ask_all(list(self._source.peers()), "user", asked, users.PartialUser)
        job = users.first_idle_job(parts)
        idle = await self._stories(job) if job else public.Stories([])
        told = users.user_stories(asked, report, parts, idle)
        return self._told(Subject("user", asked.name), told)

    async def _stories(self, subject: Subject) -> public.Stories:
        source = self._source
        peers = list(source.peers())
        answers = await self._ask_all(peers, "story-parts", subject, stories.PartialStories)
        related = await self._ask_all(peers, "look-up", stories.related_query_of(answers), Related)
        return stories.assemble(answers, related, source.policy(), source.expected(), source.knobs)

    def _told(self, subject: Subject, told: public.Stories) -> web.Response:
        if told.stories:
            return json_reply(told)
        if told.missing_partitions:
            return problem(503, "some workers did not answer, so it may be with them; try again")
        why = "; a finished job is forgotten after retention.finished_jobs" * (
            subject.kind == "job"
        )
        return problem(404, f"nothing is known of {subject.kind} {subject.name}{why}")

    async def _answer_peer(self, request: web.Request) -> web.Response:
        if (name := request.match_info["query"]) not in self._answers:
            raise web.HTTPNotFound
        kind, _ = self._answers[name]
        try:
            asked = msgspec.msgpack.decode(await request.read(), type=kind)
        except ValueError as error:
            raise UserError(f"bad query: {error}") from None
        return web.Response(body=msgspec.msgpack.encode(await self._answer(name, asked)))

    async def _answer(self, name: str, asked: object) -> Any:
        answer = self._answers[name][1](asked)
        return await answer if inspect.isawaitable(answer) else answer

    async def _ask_all(
        self, peers: list[str], name: str, asked: object, kind: type[_A]
    ) -> list[_A]:
        """A worker that does not answer is taken off `peers`. Its partitions show as missing."""
        if not peers:
            return [await self._answer(name, asked)]
        answers: list[_A] = []
        body, timeout = msgspec.msgpack.encode(asked), aiohttp.ClientTimeout(total=_PEER_SECONDS)

        async def ask(peer: str) -> None:
            try:
                async with session.post(f"{peer}/api/internal/{name}", data=body) as reply:
                    reply.raise_for_status()
                    answers.append(msgspec.msgpack.decode(await reply.read(), type=kind))
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                log.debug("the worker at %s did not answer: %s", peer, type(error).__name__)
                peers.remove(peer)

        headers = {"Authorization": f"Bearer {token}"} if (token := self._token()) else {}
        async with aiohttp.ClientSession(timeout=timeout, headers=headers) as session:
            own, *_ = await asyncio.gather(self._answer(name, asked), *map(ask, peers))
        return [own, *answers]


def _span(request: web.Request) -> Span:
    return span_of(request.query.get("since", ""), request.query.get("until", ""))


def _query(request: web.Request) -> FindingQuery:
    given = {name: value for name, value in request.query.items() if value}
    if repeated := next((name for name in given if len(request.query.getall(name)) > 1), None):
        raise UserError(f"the parameter {repeated} is given twice; give it once")
    given |= _span(request).parameters()
    try:
        query: FindingQuery = convert(
            {"state": "open", "limit": PAGE, "incidents": INCIDENTS, **given}, FindingQuery, ""
        )
    except UserError as error:
        raise UserError(str(error).replace("setting", "parameter", 1)) from None
    for name, value, most in (
        ("offset", query.offset, _LARGEST_OFFSET),
        ("limit", query.limit, LARGEST_PAGE),
        ("incidents", query.incidents, LARGEST_PAGE),
    ):
        if value is None or not 0 <= value <= most:
            raise UserError(f"bad parameter {name}: give a number from 0 to {most}")
    return query
