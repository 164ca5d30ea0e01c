"""`poolwatch plugin test`: one watched run over some logs, and then the contract."""

import traceback
from collections.abc import Sequence
from pathlib import Path

import click

import poolwatch
from poolwatch.authoring import arrivals
from poolwatch.authoring.bench import Bench, DetectorFailed, Engine
from poolwatch.authoring.contract import check_contract
from poolwatch.authoring.printing import print_table, say
from poolwatch.authoring.wakings import Wakings
from poolwatch.model.words import when
from poolwatch.terminal.printer import make_console, safe
from poolwatch.terminal.report import print_report

_MOST_WAKINGS = 12
_OWN_FOLDER = Path(poolwatch.__file__).parent


def try_out(bench: Bench, paths: Sequence[str], verbose: bool) -> bool:
    """Prints what happened, and returns whether all was well."""
    plugins = bench.plugins()
    records, wakings = arrivals.read(paths, plugins), Wakings(plugins.detectors)
    engine, failure = Engine(bench, wakings.add), None
    try:
        engine.feed(arrivals.Arrivals(records).live())
    except DetectorFailed as error:
        failure = error
    for name in plugins.detectors:
        say(wakings.summary(name))
    _print_wakings(wakings, verbose, len(plugins.detectors) > 1)
    click.echo()
    if failure:
        _print_failure(failure)
        return False
    print_report(make_console(), engine.report(), verbose)
    for shortfall in engine.shortfalls():
        click.echo()
        say(f"Warning: {shortfall}")
    if metrics := engine.metrics():
        click.echo("\nMetrics")
        print_table([(name, f"{value:g}") for name, value in sorted(metrics.items())], 2)
    click.echo("\nContract")
    clauses = check_contract(bench, records)
    for clause in clauses:
        word, colour = ("FAILED", "red") if clause.breaches else ("ok    ", "green")
        click.echo(f"  {click.style(word, fg=colour)}  {clause.name:10}  {clause.promise}")
        for line in [*clause.breaches, clause.remedy] if clause.breaches else ():
            say(line, 10)
    return not any(clause.breaches for clause in clauses)


def _print_wakings(wakings: Wakings, verbose: bool, name_them: bool) -> None:
    shown = wakings.all
    if not verbose and len(shown) > _MOST_WAKINGS:
        shown = [waking for waking in shown if waking.is_news][:_MOST_WAKINGS]
    print_table(
        [(when(w.time), *[w.detector] * name_them, w.subject, w.reason, w.answer) for w in shown], 2
    )
    if shown and (more := len(wakings.all) - len(shown)):
        say(f"And {more:,} more: see --verbose.", 2)


def _print_failure(failure: DetectorFailed) -> None:
    frames = traceback.extract_tb(failure.__cause__.__traceback__ if failure.__cause__ else None)
    theirs = [frame for frame in frames if not Path(frame.filename).is_relative_to(_OWN_FOLDER)]
    click.echo(f"{click.style('FAILED', fg='red')}  {safe(str(failure))}")
    click.echo("".join(traceback.format_list(theirs)), nl=False)
