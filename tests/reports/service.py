"""Analysed logs behind a real HTTP server, in this process."""

import asyncio
import json
import threading
from contextlib import contextmanager
from functools import cache
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from aiohttp import web

from poolwatch.drivers.analysis import analyse
from poolwatch.registry.plugins import load_plugins
from poolwatch.reports.service import Service
from poolwatch.settings.schema import Settings
from poolwatch.settings.values import convert
from poolwatch.web.server import make_app
from scripts.devtools import pools


def plugins_with(**settings):
    return load_plugins(convert({"timezone": ["UTC"], **settings}, Settings, ""))


def analysed(*paths, **settings):
    return analyse([str(path) for path in paths], plugins_with(**settings))


@cache
def recorded(name):
    """Shared between tests, so not to be changed."""
    return analysed(pools.recording(name))


def source_of(analysis, **settings):
    source = Service(plugins_with(**settings), analysis.pipeline.stages)
    source.knobs = analysis.knobs
    return source


@contextmanager
def served(source, under="", port=0):
    """Yields the URL. With `under`, a proxy takes that prefix off each path, as nginx would."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    runners = []

    async def listen(app, port):
        runners.append(web.AppRunner(app, access_log=None, shutdown_timeout=0.1))
        await runners[-1].setup()
        await web.TCPSite(runners[-1], "127.0.0.1", port).start()
        return f"http://127.0.0.1:{runners[-1].addresses[0][1]}"

    def run(work):
        return asyncio.run_coroutine_threadsafe(work, loop).result(60)

    try:
        url = run(listen(make_app(source), port))
        yield run(listen(_proxy(url, under), 0)) + under if under else url
    finally:
        for runner in runners:
            run(runner.cleanup())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _proxy(target, prefix):
    async def forward(request):
        status, headers, body = await asyncio.to_thread(
            ask, target + "/" + request.raw_path.removeprefix(prefix).removeprefix("/")
        )
        passed = {k: v for k, v in headers.items() if k.startswith("Content-")}
        return web.Response(status=status, body=body, headers=passed)

    app = web.Application()
    app.add_routes([web.get(prefix + "{rest:.*}", forward)])
    return app


def ask(url, headers=None, data=None):
    try:
        with urlopen(Request(url, data, headers or {}), timeout=60) as reply:
            return reply.status, reply.headers, reply.read()
    except HTTPError as error:
        with error:
            return error.code, error.headers, error.read()


def get(url, status=200, **options):
    got, _, body = ask(url, **options)
    assert got == status, body
    return json.loads(body)
