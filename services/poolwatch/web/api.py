"""The JSON API. Any worker answers for the whole pool, by asking the others."""

from collections.abc import Callable

from aiohttp import web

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
from poolwatch.web.parameters import paged
from poolwatch.web.peers import Peers
from poolwatch.web.replies import json_reply, problem
from poolwatch.web.selector import Selector
from poolwatch.web.silences import SilenceRoutes
from poolwatch.web.tables import TableRoutes

INCIDENTS = 200


class Api:
    def __init__(self, source: Service, token: Callable[[], str]) -> None:
        self._source = source
        self._peers = Peers(token)
        self._peers.answers |= {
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
            web.post("/api/internal/{query}", self._peers.answer_peer),
            *TableRoutes(self._source, self._peers).routes(),
            *SilenceRoutes(self._source, self._arrivals).routes(),
        ]

    async def look_up_lately(self, asked: RelatedQuery) -> list[Related]:
        return await self._peers.ask(list(self._source.peers()), "look-up-lately", asked, Related)

    async def _arrivals(self, name: str) -> list[Arrivals]:
        return await self._peers.ask(list(self._source.peers()), "arrivals", name, Arrivals)

    async def _findings(self, request: web.Request) -> web.Response:
        defaults = {"state": "open", "incidents": INCIDENTS}
        query = paged(request, FindingQuery, defaults, _span(request).parameters())
        return json_reply(await self._report(query))

    async def _report(self, query: FindingQuery) -> public.Report:
        source = self._source
        peers = list(source.peers())
        selections = await self._peers.ask(peers, "select", query, Selection)
        draft = Draft(source.policy(), query, selections)
        draft.take(await self._peers.ask(peers, "fetch", draft.wanted, FetchedFindings))
        related = await self._peers.ask(peers, "look-up", draft.related_query, Related)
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
        parts = await self._peers.ask(list(self._source.peers()), "user", asked, users.PartialUser)
        job = users.first_idle_job(parts)
        idle = await self._stories(job) if job else public.Stories([])
        told = users.user_stories(asked, report, parts, idle)
        return self._told(Subject("user", asked.name), told)

    async def _stories(self, subject: Subject) -> public.Stories:
        source = self._source
        peers = list(source.peers())
        answers = await self._peers.ask(peers, "story-parts", subject, stories.PartialStories)
        related = await self._peers.ask(
            peers, "look-up", stories.related_query_of(answers), Related
        )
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


def _span(request: web.Request) -> Span:
    return span_of(request.query.get("since", ""), request.query.get("until", ""))
