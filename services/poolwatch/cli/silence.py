"""`poolwatch silence`"""

from typing import Any

import click

from poolwatch.cli import options
from poolwatch.cli.output import print_json
from poolwatch.model.words import plural, when
from poolwatch.reports import public
from poolwatch.reports.silences import AddedSilence, Listing
from poolwatch.terminal.printer import safe


@click.group()
def silence() -> None:
    """Keep findings from alerting for a while, with no restart."""


@silence.command()
@click.option("--for", "span", required=True, metavar="DURATION", help="Such as 90m, 12h or 2d.")
@click.option("--reason", required=True, metavar="TEXT", help="Why, for whoever meets it next.")
@click.option("--machine", default="", metavar="PATTERN", help="Such as ep7 or 'gpu*'.")
@click.option("--job", default="", metavar="PATTERN", help="Such as 101.0, 101 or '*@ap1'.")
@click.option("--owner", default="", metavar="PATTERN", help="Whose jobs.")
@click.option("--detector", default="", metavar="PATTERN", help="Such as stale_ad or 'hold_*'.")
@options.text_or_json
@options.of_client
def add(span: str, form: str, **flags: Any) -> None:
    """Silence the findings that fit all the patterns. They stay in the lists, as info."""
    body = {name: flags.pop(name) for name in ("reason", "machine", "job", "owner", "detector")}
    client = options.client_from(flags)
    added = client.post(AddedSilence, "silences", body=body | {"for": span})
    if form == "json":
        print_json(added)
        return
    click.echo(f"Added the silence {_described(added)}")
    query = {"silence": added.id, "limit": 0, "incidents": 0}
    covered = client.get(public.Report, "findings", query=query).total
    click.echo(f"It covers {plural(covered, 'open finding')} now.")


@silence.command("list")
@options.text_or_json
@options.of_client
def list_(form: str, **flags: Any) -> None:
    """The silences that have not ended, and the machines that are retired."""
    listing = options.client_from(flags).get(Listing, "silences")
    if form == "json":
        print_json(listing)
        return
    lines = [_described(each) for each in listing.silences]
    lines += [safe(f"{r.machine} is retired since {when(r.created)}") for r in listing.retired]
    if listing.problem:
        lines.append(safe(f"This may not be all: {listing.problem}."))
    click.echo("\n".join(lines) or "Nothing is silenced or retired.")


@silence.command()
@click.argument("name", metavar="ID")
@options.of_client
def remove(name: str, **flags: Any) -> None:
    """End a silence now."""
    removed = options.client_from(flags).delete(AddedSilence, "silences", name)
    click.echo(f"Removed the silence {_described(removed)}")


def _described(each: AddedSilence) -> str:
    patterns = each.subject | ({"detector": each.detector} if each.detector != "*" else {})
    what = ", ".join(f"{key} {pattern}" for key, pattern in patterns.items()) or "everything"
    end = f"until {when(each.until)}" if each.until else "for good"
    return safe(f"{each.id or '(settings)'}  {what}  {end}  {each.reason}".strip())
