"""The few kinds of panel that the dashboards use, and the frame around them."""

import json
import warnings
from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from poolwatch.metrics import series

# The SDK warns that its classic format has a successor, which older Grafanas do not read.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from grafana_foundation_sdk.builders import (
        common,
        dashboard,
        prometheus,
        stat,
        table,
        timeseries,
    )
    from grafana_foundation_sdk.cog.encoder import JSONEncoder
    from grafana_foundation_sdk.models import common as style
    from grafana_foundation_sdk.models import dashboard as model
    from grafana_foundation_sdk.models.prometheus import PromQueryFormat

Panel = stat.Panel | table.Panel | timeseries.Panel
PAGE = "${page:raw}"
"""The base URL of the findings page."""

_SOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")
_TAG = "poolwatch"
_COLUMNS = 24
# Grafana makes its rate interval four of these. Recorded series may have only a point a minute.
_LEAST_STEP = "1m"


def number(title: str, description: str, query: str, unit: str = "short", alarm: str = "") -> Panel:
    """The present value. It takes the colour `alarm` when it is above zero."""
    steps = [model.Threshold(None, "green"), model.Threshold(1, alarm)]
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .unit(unit)
        .height(4)
        .with_target(_query(query).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(style.BigValueGraphMode.NONE)
        .thresholds(
            dashboard.ThresholdsConfig()
            .mode(model.ThresholdsMode.ABSOLUTE)
            .steps(steps if alarm else [model.Threshold(None, "text")])
        )
    )


def graph(
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str = "short",
    stacked: bool = True,
    link: str = "",
) -> Panel:
    """`queries` has the query for each legend. `link` is a query string of the findings page."""
    stacking = style.StackingMode.NORMAL if stacked else style.StackingMode.NONE
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .unit(unit)
        .height(8)
        .min(0)
        .fill_opacity(30 if stacked else 0)
        .stacking(common.StackingConfig().mode(stacking))
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(style.LegendDisplayMode.LIST)
            .placement(style.LegendPlacement.BOTTOM)
        )
    )
    for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(_query(query, letter).range().legend_format(legend).interval(_LEAST_STEP))
    return panel.data_links([_link("Show the findings", link)]) if link else panel


def listing(
    title: str,
    description: str,
    query: str,
    columns: Mapping[str, str],
    unit: str = "none",
    links: Mapping[str, tuple[str, str]] | None = None,
) -> Panel:
    """`columns` has a heading for each label and for `Value`.

    `links` has, for a heading, a title and a query string of the findings page.
    """
    arrangement = {
        "excludeByName": {"Time": True},
        "indexByName": {name: place for place, name in enumerate(columns)},
        "renameByName": dict(columns),
    }
    panel = (
        table.Panel()
        .title(title)
        .description(description)
        .unit("string")
        .height(8)
        .no_value("None")
        .filterable(True)
        .with_target(_query(query).instant().format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig("organize", options=arrangement))
        .override_by_name(columns["Value"], [model.DynamicConfigValue("unit", unit)])
    )
    for heading, (label, parameters) in (links or {}).items():
        target = [_link(label, parameters).build()]
        panel.override_by_name(heading, [model.DynamicConfigValue("links", target)])
    return panel


def board(
    name: str,
    title: str,
    description: str,
    *rows: list[Panel],
    metrics: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """`metrics` has variables that stand for the names of all the metrics that a selector finds."""
    made = (
        dashboard.Dashboard(f"poolwatch / {title}")
        .uid(f"poolwatch-{name}")
        .description(description)
        .tags([_TAG])
        .readonly()
        .refresh("1m")
        .time("now-6h", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(_variable("pool", "poolwatch_build_info").label("Pool"))
        .with_variable(
            _variable("page", f'{series.LINKS}{{pool="$pool"}}').hide(
                model.VariableHide.HIDE_VARIABLE
            )
        )
        .link(_link("Findings page", ""))
        .link(
            dashboard.DashboardLink("poolwatch")
            .type(model.DashboardLinkType.DASHBOARDS)
            .tags([_TAG])
            .include_vars(True)
            .keep_time(True)
        )
    )
    for variable, selector in (metrics or {}).items():
        made.with_variable(
            _variable("__name__", selector)
            .name(variable)
            .multi(True)
            .include_all(True)
            .current(model.VariableOption(text="All", value="$__all"))
        )
    placed = [(panel, _COLUMNS // len(row)) for row in rows for panel in row]
    for place, (panel, width) in enumerate(placed, 1):
        made.with_panel(panel.id(place).span(width).datasource(_SOURCE))
    return dict(json.loads(JSONEncoder(sort_keys=True).encode(made.build()), object_hook=_shown))


def _shown(part: dict[str, Any]) -> dict[str, Any]:
    """The SDK puts every link into a menu, where nobody looks for it."""
    return {key: value for key, value in part.items() if value != "inControlsMenu"}


def _query(expression: str, letter: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(_SOURCE).expr(expression).ref_id(letter)


def _variable(label: str, selector: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .datasource(_SOURCE)
        .query(f"label_values({selector}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def _link(title: str, parameters: str) -> dashboard.DashboardLink:
    return (
        dashboard.DashboardLink(title)
        .type(model.DashboardLinkType.LINK)
        .url(f"{PAGE}/?{parameters}".removesuffix("?"))
        .target_blank(True)
    )
