"""Puts a question to every worker, and answers those of the others."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import aiohttp
import msgspec
from aiohttp import web

from poolwatch.model.errors import UserError

log = logging.getLogger(__name__)

_PEER_SECONDS = 4
_A = TypeVar("_A")


class Peers:
    def __init__(self, token: Callable[[], str]) -> None:
        self._token = token
        self.answers: dict[str, tuple[type[Any], Callable[[Any], Any]]] = {}
        """For each question's name, its type and what answers it in this process."""

    async def answer_peer(self, request: web.Request) -> web.Response:
        if (name := request.match_info["query"]) not in self.answers:
            raise web.HTTPNotFound
        kind, _ = self.answers[name]
        try:
            asked = msgspec.msgpack.decode(await request.read(), type=kind)
        except ValueError as error:
            raise UserError(f"bad query: {error}") from None
        return web.Response(body=msgspec.msgpack.encode(await self._answer(name, asked)))

    async def _answer(self, name: str, asked: object) -> Any:
        answer = self.answers[name][1](asked)
        return await answer if inspect.isawaitable(answer) else answer

    async def ask(self, peers: list[str], name: str, asked: object, kind: type[_A]) -> list[_A]:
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
