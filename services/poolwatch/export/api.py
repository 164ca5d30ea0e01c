"""The JSON API. Any worker answers for the whole pool, by asking the others."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import aiohttp
import msgspec
from aiohttp import web

from poolwatch.export import stories
from poolwatch.export.policy import Policy
from poolwatch.export.queries import Background, FollowUp, Question, Selection, look_up, select
from poolwatch.export.report import Draft
from poolwatch.export.source import Source
from poolwatch.model.errors import UserError
from poolwatch.model.ids import job_id, machine_name
from poolwatch.settings.values import convert

log = logging.getLogger(__name__)

PAGE, LARGEST_PAGE = 500, 5000
_PEER_SECONDS = 4
_A = TypeVar("_A")


def problem(status: int, message: str) -> web.Response:
    return _json({"error": message}, status)


class Api:
    def __init__(self, source: Source, token: str) -> None:
        self._source = source
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._answers: dict[str, tuple[type[Any], Callable[[Any], Any]]] = {
            "select": (
                Question,
                lambda asked: select(source.stages(), Policy(source.plugins), asked),
            ),
            "look-up": (FollowUp, lambda asked: look_up(source.stages(), asked)),
            "chapters": (
                stories.Subject,
                lambda asked: stories.chapters_of(source.stages(), asked),
            ),
        }

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/findings", self._findings),
            web.get("/api/jobs/{name}", self._job),
            web.get("/api/machines/{name}", self._machine),
            web.post("/api/internal/{question}", self._answer_peer),
        ]

    async def _findings(self, request: web.Request) -> web.Response:
        try:
            question: Question = convert(
                {"state": "open", "limit": PAGE, **request.query}, Question, ""
            )
        except UserError as error:
            raise UserError(str(error).replace("setting", "parameter", 1)) from None
        if question.offset < 0 or question.limit is None or not 0 <= question.limit <= LARGEST_PAGE:
            raise UserError(f"offset must not be negative, and limit must be 0 to {LARGEST_PAGE}")
        source = self._source
        draft = Draft(
            Policy(source.plugins), question, await self._ask_all("select", question, Selection)
        )
        backgrounds = await self._ask_all("look-up", draft.follow_up, Background)
        return _json(
            draft.report(source.plugins.settings.pool, backgrounds, source.expected(), source.knobs)
        )

    async def _job(self, request: web.Request) -> web.Response:
        job, schedd = job_id(request.match_info["name"])
        return await self._stories(stories.Subject("job", job, request.query.get("schedd", schedd)))

    async def _machine(self, request: web.Request) -> web.Response:
        return await self._stories(
            stories.Subject("machine", machine_name(request.match_info["name"]))
        )

    async def _stories(self, subject: stories.Subject) -> web.Response:
        source = self._source
        answers = await self._ask_all("chapters", subject, stories.Chapters)
        backgrounds = await self._ask_all("look-up", stories.follow_up_on(answers), Background)
        told = stories.assemble(
            answers, backgrounds, Policy(source.plugins), source.expected(), source.knobs
        )
        if told.stories:
            return _json(told)
        if told.missing_partitions:
            return problem(503, "some workers did not answer, so it may be with them; try again")
        why = "; a finished job is forgotten after retention.finished_jobs" * (
            subject.kind == "job"
        )
        return problem(404, f"nothing is known of {subject.kind} {subject.name}{why}")

    async def _answer_peer(self, request: web.Request) -> web.Response:
        if (name := request.match_info["question"]) not in self._answers:
            raise web.HTTPNotFound
        kind, answer = self._answers[name]
        try:
            asked = msgspec.msgpack.decode(await request.read(), type=kind)
        except ValueError as error:
            raise UserError(f"bad question: {error}") from None
        return web.Response(body=msgspec.msgpack.encode(answer(asked)))

    async def _ask_all(self, name: str, asked: object, kind: type[_A]) -> list[_A]:
        """A worker that does not answer is left out. Its partitions then show as missing."""
        answers: list[_A] = [self._answers[name][1](asked)]
        if not (peers := self._source.peers()):
            return answers
        body, timeout = msgspec.msgpack.encode(asked), aiohttp.ClientTimeout(total=_PEER_SECONDS)

        async def ask(peer: str) -> None:
            try:
                async with session.post(f"{peer}/api/internal/{name}", data=body) as reply:
                    reply.raise_for_status()
                    answers.append(msgspec.msgpack.decode(await reply.read(), type=kind))
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                log.debug("the worker at %s did not answer: %s", peer, type(error).__name__)

        async with aiohttp.ClientSession(timeout=timeout, headers=self._headers) as session:
            await asyncio.gather(*map(ask, peers))
        return answers


def _json(content: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(content), status=status, content_type="application/json"
    )
