"""The routes that list slots, machines and jobs."""

import asyncio

from aiohttp import web

from poolwatch.reports import tables
from poolwatch.reports.job_table import JobShare, PartialJobs, covers_page, job_selection, job_table
from poolwatch.reports.listings import make_listings
from poolwatch.reports.machine_table import PartialMachines, machine_part, machine_table
from poolwatch.reports.service import Service
from poolwatch.reports.slot_table import FetchedSlots, SlotPage, fetch_slots
from poolwatch.web.parameters import paged
from poolwatch.web.peers import Peers
from poolwatch.web.replies import json_reply

_SLICE = 0.3
"""The seconds for which listings are made in one go, while logs wait."""


class TableRoutes:
    def __init__(self, source: Service, peers: Peers) -> None:
        self._source, self._peers = source, peers
        self._catching_up: dict[str, asyncio.Task[None]] = {}
        self._turn = asyncio.Lock()
        peers.answers |= {
            "jobs": (JobShare, self._own_jobs),
            "machines": (tables.MachineQuery, self._own_machines),
            "slots": (list[str], self._own_slots),
        }

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/slots", self._slots),
            web.get("/api/machines", self._machines),
            web.get("/api/jobs", self._jobs),
        ]

    async def _slots(self, request: web.Request) -> web.Response:
        query, peers = paged(request, tables.SlotQuery), list(self._source.peers())
        named = tables.MachineQuery(machine=query.machine, search=query.search)
        page = SlotPage(query, await self._peers.ask(peers, "machines", named, PartialMachines))
        fetched = await self._peers.ask(peers, "slots", page.machines, FetchedSlots)
        return json_reply(page.table(fetched, self._expected("slots")))

    async def _machines(self, request: web.Request) -> web.Response:
        query, peers = paged(request, tables.MachineQuery), list(self._source.peers())
        parts = await self._peers.ask(peers, "machines", query, PartialMachines)
        return json_reply(machine_table(query, parts, self._expected("slots")))

    async def _jobs(self, request: web.Request) -> web.Response:
        query, peers = paged(request, tables.JobQuery), list(self._source.peers())
        query.states()
        share = JobShare(query, self._source.partitions)
        parts = await self._peers.ask(peers, "jobs", share, PartialJobs)
        if not covers_page(query, parts):
            parts = await self._peers.ask(peers, "jobs", JobShare(query), PartialJobs)
        table = await asyncio.to_thread(job_table, query, parts, self._expected("jobs"))
        return json_reply(table)

    async def _own_jobs(self, asked: JobShare) -> PartialJobs:
        # One at a time, as each holds all the jobs' listings.
        async with self._turn:
            unlisted = self._unlisted("jobs")
            return await asyncio.to_thread(job_selection(self._source.stages(), asked, unlisted))

    def _own_machines(self, query: tables.MachineQuery) -> PartialMachines:
        unlisted, source = self._unlisted("slots"), self._source
        return machine_part(source.stages(), query, source.policy().retired, unlisted)

    def _own_slots(self, machines: list[str]) -> FetchedSlots:
        return fetch_slots(self._source.stages(), machines, self._source.policy().retired)

    def _unlisted(self, stage: str) -> int:
        """How many subjects still have no listing. The rest are made in the background."""
        left = make_listings(self._source.stages(), stage, _SLICE)
        if left and stage not in self._catching_up:
            self._catching_up[stage] = asyncio.create_task(self._catch_up(stage))
        return left

    async def _catch_up(self, stage: str) -> None:
        try:
            await asyncio.sleep(_SLICE)
            while make_listings(self._source.stages(), stage, _SLICE):
                await asyncio.sleep(_SLICE)
        finally:
            del self._catching_up[stage]

    def _expected(self, stage: str) -> list[str]:
        return [name for name in self._source.expected() if name.startswith(stage)]
