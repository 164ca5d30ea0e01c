"""`poolwatch list`"""

from collections.abc import Callable
from typing import Any

import click
import msgspec

from poolwatch.cli import options
from poolwatch.cli.output import print_json, progress_bar
from poolwatch.drivers.tables import Query, saved_table
from poolwatch.model.errors import UserError
from poolwatch.model.findings import SEVERITIES
from poolwatch.reports import public, tables
from poolwatch.reports.queries import FindingQuery

_Command = Callable[..., None]
_SERVERS_PAGE = 5000
_machine = click.option("--machine", default="", metavar="NAME", help="The domain may be left out.")
_search = click.option("--search", default="", metavar="TEXT", help="A part of a machine's name.")
_owner = click.option("--owner", default="", metavar="NAME")


@click.group("list")
def list_() -> None:
    """List slots, machines, jobs or findings, from saved logs or a running service."""


def _common(command: _Command) -> _Command:
    count = click.IntRange(0, 10**9)
    for add in (
        options.flags(*options.READING),
        options.text_or_json,
        options.server,
        click.option("--offset", type=count, default=0, metavar="N", help="Skip this many."),
        click.option("--limit", type=count, metavar="N", help="At most this many.  [default: all]"),
        click.argument("paths", nargs=-1, metavar="[PATH]..."),
    ):
        command = add(command)
    return command


def _of_table(kind: type[tables.TableQuery]) -> Callable[[_Command], _Command]:
    orders = kind.orders()
    order = click.option(
        "--order",
        type=click.Choice(orders),
        default=orders[0],
        metavar="[-]COLUMN",
        help=f"By {', '.join(orders[::2])}. A minus reverses it.",
    )
    states = f"Any of {', '.join(kind.STATES)}, with commas between them."
    state = click.option("--state", default="", metavar="STATE", help=states)
    return lambda command: state(_machine(order(_common(command))))


@list_.command()
@_search
@_of_table(tables.SlotQuery)
def slots(**given: Any) -> None:
    """Each slot, with its state and job. A slot whose ad has expired is Missing."""
    _show("slots", tables.SlotQuery, tables.SlotTable, given)


@list_.command()
@_search
@_of_table(tables.MachineQuery)
def machines(**given: Any) -> None:
    """Each execute host, with its slots by state."""
    _show("machines", tables.MachineQuery, tables.MachineTable, given)


@list_.command()
@_owner
@click.option("--schedd", default="", metavar="NAME")
@click.option("--cluster", type=click.IntRange(0, 2**31 - 1), metavar="N")
@_of_table(tables.JobQuery)
def jobs(**given: Any) -> None:
    """Each job, with its state and the machine of its last run."""
    _show("jobs", tables.JobQuery, tables.JobTable, given)


@list_.command()
@click.option(
    "--state", type=click.Choice(["open", "resolved", "all"]), default="all", show_default=True
)
@click.option("--severity", type=click.Choice(SEVERITIES), help="This or worse.")
@click.option("--detector", default="", metavar="NAME")
@click.option("--cause", default="", metavar="NAME")
@_owner
@click.option("--search", default="", metavar="TEXT", help="A part of a subject or an owner.")
@options.since
@options.until
@_common
def findings(**given: Any) -> None:
    """Each finding in one row, the worst first."""
    _show("findings", FindingQuery, public.Report, {**given, "incidents": 0})


def _show(name: str, kind: type[Query], answer: type[Any], given: dict[str, Any]) -> None:
    paths, server, form = given.pop("paths"), given.pop("server"), given.pop("form")
    if bool(paths) == bool(server):
        raise UserError("give either the logs to read, or --server URL")
    asked = {field: given.pop(field, None) for field in kind.__struct_fields__}
    plugins = options.plugins_from(given)
    if kind is FindingQuery:
        span = options.span_from(asked.pop("since"), asked.pop("until"), plugins.settings)
        asked |= span.parameters()
    asked = {field: value for field, value in asked.items() if value not in (None, "")}
    query = msgspec.convert(asked, kind)
    if isinstance(query, tables.TableQuery):
        query.states()  # A misspelt state should not cost the reading of the logs.
    if server:
        from poolwatch.web.client import Client

        client = Client(server, plugins.settings)
        table = _pages(name, query, lambda page: client.get(answer, name, query=asked | page))
    else:
        with progress_bar("Reading") as progress:
            table = saved_table(query, paths, plugins, progress)
    if form == "json":
        print_json(table)
    else:
        from poolwatch.terminal.tables import print_table

        print_table(table)


def _pages(name: str, query: Query, get: Callable[[dict[str, int]], Any]) -> Any:
    """As many of the server's pages as were asked for, joined into one."""
    rows, missing = list[object](), dict[str, None]()
    offset, end = query.offset, 10**9 if query.limit is None else query.offset + query.limit
    while True:
        table = get({"offset": offset, "limit": min(end - offset, _SERVERS_PAGE)})
        rows += getattr(table, name)
        missing |= dict.fromkeys(table.missing_partitions)
        if not table.next_offset or not offset < table.next_offset < end:
            whole = {name: rows, "omitted": max(table.total - len(rows), 0)}
            return msgspec.structs.replace(table, missing_partitions=list(missing), **whole)
        offset = table.next_offset
