"""`poolwatch retire`"""

from typing import Any

import click

from poolwatch.cli import options
from poolwatch.reports.silences import Retirement
from poolwatch.terminal.printer import safe


@click.command()
@click.argument("name")
@click.option("--undo", is_flag=True, help="Miss it again.")
@options.of_client
def retire(name: str, undo: bool, **flags: Any) -> None:
    """Resolve a machine's findings and stop missing it, until it comes back."""
    client = options.client_from(flags)
    if undo:
        click.echo(safe(f"{client.delete(Retirement, 'retired', name).machine} is watched again."))
    else:
        machine = client.post(Retirement, "retired", body={"machine": name}).machine
        click.echo(safe(f"{machine} is retired. It is watched again if it comes back."))
