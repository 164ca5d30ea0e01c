"""`poolwatch explain`"""

from collections.abc import Callable
from typing import Any

import click

from poolwatch.cli import options
from poolwatch.cli.output import print_json, progress_bar
from poolwatch.drivers.explanation import explain as explain_saved
from poolwatch.drivers.explanation import explain_user
from poolwatch.model.errors import UserError
from poolwatch.model.ids import job_id, machine_name, user_name
from poolwatch.model.subjects import Subject
from poolwatch.reports import public
from poolwatch.reports.stories import within


@click.group()
def explain() -> None:
    """Tell one job's, machine's or user's story, merged from every log."""


def _story_options(command: Callable[..., None]) -> Callable[..., None]:
    for add in (
        options.flags(*options.READING),
        options.verbose,
        options.text_or_json,
        options.until,
        options.since,
        options.server,
        click.argument("paths", nargs=-1, metavar="[PATH]..."),
    ):
        command = add(command)
    return command


@explain.command()
@click.argument("name", metavar="ID")
@_story_options
def job(name: str, **rest: Any) -> None:
    """Each run of a job, why it ended, and why the job waits. ID is 101.0, or 101.0@SCHEDD."""
    _tell(Subject("job", *job_id(name)), **rest)


@explain.command()
@click.argument("name")
@_story_options
def machine(name: str, **rest: Any) -> None:
    """A machine's slots, absences and daemons. NAME may leave out the domain."""
    _tell(Subject("machine", machine_name(name)), **rest)


@explain.command()
@click.argument("name")
@_story_options
def user(name: str, **rest: Any) -> None:
    """An owner's jobs, what held them up, the time lost, and who must act."""
    _tell(Subject("owner", user_name(name)), **rest)


def _tell(
    subject: Subject,
    paths: tuple[str, ...],
    server: str | None,
    since: str,
    until: str,
    form: str,
    verbose: bool,
    **flags: Any,
) -> None:
    if bool(paths) == bool(server):
        raise UserError("give either the logs to read, or --server URL")
    plugins = options.plugins_from(flags)
    span = options.span_from(since, until, plugins.settings)
    if server:
        from poolwatch.web.client import Client

        client, query = (
            Client(server, plugins.settings),
            {"schedd": subject.schedd} | span.parameters(),
        )
        route = "users" if subject.kind == "owner" else f"{subject.kind}s"
        stories = client.get(public.Stories, route, subject.name, query=query)
    else:
        with progress_bar("Reading") as progress:
            if subject.kind == "owner":
                stories = explain_user(subject.name, span, paths, plugins, progress)
            else:
                stories = within(explain_saved(subject, paths, plugins, progress), span)
    if form == "json":
        print_json(stories)
    else:
        from poolwatch.terminal.printer import make_console
        from poolwatch.terminal.stories import print_stories

        print_stories(make_console(), stories, verbose)
