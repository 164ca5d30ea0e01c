"""Shows results to a person."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from poolwatch.config_check.results import Result
from poolwatch.model.findings import SEVERITIES
from poolwatch.model.words import plural

_STYLES = {"info": "cyan", "warning": "bold yellow", "critical": "bold red"}
_MOST_PLACES = 5


def show(console: Console, results: Sequence[Result], summary: str, notes: Sequence[str]) -> None:
    """Everything goes through `Text`, so that nothing in a file is taken for markup."""
    alike: dict[tuple[str, ...], list[Result]] = defaultdict(list)
    for found in results:
        alike[found.severity, found.check, found.setting, found.problem].append(found)
    for group in alike.values():
        first = group[0]
        title = (first.severity, _STYLES[first.severity]), (f" [{first.check}] ", "dim")
        console.print(Text.assemble(*title, (first.problem, "bold")))
        for found in group[:_MOST_PLACES]:
            origin = f" (from {found.origin})" if found.origin else ""
            console.print(Text(f"  {found.file}:{found.line}{origin}"), soft_wrap=True)
        if len(group) > _MOST_PLACES:
            console.print(Text(f"  and {plural(len(group) - _MOST_PLACES, 'more place')}"))
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", no_wrap=True)
        table.add_column(overflow="fold")
        rows = {"Setting": first.setting, "Effect": first.consequence, "Fix": first.fix}
        for label, text in rows.items():
            if text:
                table.add_row(label, Text(text))
        console.print(Padding(table, (0, 0, 0, 2), expand=False))
        console.print()
    tally = Counter(group[0].severity for group in alike.values())
    totals = ", ".join(
        plural(tally[name], name) if name == "warning" else f"{tally[name]} {name}"
        for name in reversed(SEVERITIES)
        if tally[name]
    )
    console.print(Text(f"{summary}: {totals or 'nothing found'}."))
    for note in notes:
        console.print(Text(note, "dim"))
