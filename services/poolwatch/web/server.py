"""The HTTP server of `demo`, `run` and `worker`."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from poolwatch.metrics.collector import Metrics
from poolwatch.model.errors import UserError
from poolwatch.reports.presence import Housekeeper
from poolwatch.reports.service import Service
from poolwatch.reports.silences import NotStored
from poolwatch.settings.load import host_and_port
from poolwatch.web.access import Access
from poolwatch.web.api import Api
from poolwatch.web.page.document import content_security_policy, served_page
from poolwatch.web.replies import problem

_LARGEST_REQUEST = 16 << 20
_PATHS = (
    "/, /api/findings, /api/slots, /api/jobs, /api/jobs/ID, /api/machines, /api/machines/NAME, "
    "/api/users/NAME, /api/silences or /metrics"
)
_CHANGING = ("/api/silences", "/api/retired")
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


def make_app(source: Service) -> web.Application:
    access, metrics = Access(source.plugins.settings), Metrics(source)

    async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not access.answers_to(host := request.headers.get("Host", "")):
            name = host.encode(errors="replace").decode()[:300]
            return problem(
                403,
                f"this server does not answer to the name {name}; use its address, add the name "
                "to api.allowed_hosts, or set api.token",
            )
        protected = request.path == "/metrics" or request.path.startswith("/api/")
        if protected and not access.accepts(request.headers.get("Authorization", "")):
            refusal = problem(401, "this needs the token: send Authorization: Bearer TOKEN")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        if request.method not in ("GET", "HEAD") and request.path.startswith(_CHANGING):
            if why := access.refuses_change(request.headers):
                return problem(403, why)
            # Any site's form can post other types, but must ask first to post this one.
            if request.method == "POST" and request.content_type != "application/json":
                return problem(415, "send Content-Type: application/json")
        try:
            return await handler(request)
        except NotStored as error:
            return problem(503, str(error))
        except UserError as error:
            return problem(400, str(error))
        except web.HTTPNotFound:
            return problem(404, f"nothing is served at this path; try {_PATHS}")
        except web.HTTPMethodNotAllowed as error:
            refusal = problem(405, f"this path takes only {error.headers['Allow']}")
            refusal.headers["Allow"] = error.headers["Allow"]
            return refusal

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        response = await answer(request, handler)
        response.headers.update(_HEADERS)
        return response

    async def page(request: web.Request) -> web.Response:
        headers = {"Content-Security-Policy": content_security_policy(served=True)}
        return web.Response(text=served_page(), content_type="text/html", headers=headers)

    async def docs(request: web.Request) -> web.Response:
        from poolwatch.web import manual  # Markdown is slow to import, and seldom needed.

        if (name := request.match_info["name"]) not in manual.pages():
            raise web.HTTPNotFound
        headers = {"Content-Security-Policy": content_security_policy(served=True)}
        return web.Response(text=manual.rendered(name), content_type="text/html", headers=headers)

    async def scrape(request: web.Request) -> web.Response:
        return web.Response(
            body=metrics.render(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )

    async def healthy(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(request: web.Request) -> web.Response:
        is_ready = source.is_ready()
        return web.Response(
            text="ready\n" if is_ready else "not ready\n", status=200 if is_ready else 503
        )

    app = web.Application(middlewares=[guard], client_max_size=_LARGEST_REQUEST)
    app.add_routes(
        [
            web.get("/", page),
            web.get("/docs/{name:.+}", docs),
            web.get("/metrics", scrape),
            web.get("/healthz", healthy),
            web.get("/readyz", ready),
        ]
    )
    app.add_routes(Api(source, access.token).routes())
    return app


@asynccontextmanager
async def serving(source: Service) -> AsyncIterator[tuple[str, int]]:
    """Yields the host and port. Handlers run on the caller's loop, so they see whole updates."""
    listen = source.plugins.settings.listen
    host, port = host_and_port(listen, "listen")
    runner = web.AppRunner(make_app(source), access_log=None, shutdown_timeout=1)
    await runner.setup()
    housekeeping = asyncio.create_task(Housekeeper(source).run())
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            why = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise UserError(
                f"cannot listen on {listen}: {why}; choose another with --listen"
            ) from None
        port = runner.addresses[0][1]
        source.url = url_of(socket.getfqdn() if host in ("0.0.0.0", "::") else host, port)
        yield host, port
    finally:
        housekeeping.cancel()
        await runner.cleanup()


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
