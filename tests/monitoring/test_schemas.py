import json
import re
import tomllib

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from poolwatch.cli.main import poolwatch
from poolwatch.model import wire
from poolwatch.model.errors import UserError
from poolwatch.model.routing import route
from poolwatch.registry.plugins import load_plugins
from poolwatch.settings.load import load_settings
from scripts.devtools import ROOT, pools

RECORDINGS = ["evict-user-priority", "hold-memory", "stale-updates-denied", "restart-ap-down"]


def validator(name):
    return Draft202012Validator(json.loads((ROOT / f"schemas/{name}.v1.json").read_text()))


def output(*arguments):
    result = CliRunner().invoke(poolwatch, [*map(str, arguments), "--timezone", "UTC"])
    assert result.exit_code == 0, result.output
    return result.stdout


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("name", ["event", "report", "finding", "story", "settings"])
def test_it_is_a_schema_that_refuses_something(name):
    Draft202012Validator.check_schema(validator(name).schema)
    assert not validator(name).is_valid({"pool": 1})


@pytest.mark.parametrize("recording", RECORDINGS)
def test_parse_gives_events_that_fit(recording):
    events = map(json.loads, output("parse", pools.recording(recording)).splitlines())
    # The validator is slow, so it gets one event of each shape.
    shapes = {(event["type"], *((k, type(v)) for k, v in event.items())): event for event in events}
    assert len({shape[0] for shape in shapes}) >= 10
    schema = validator("event")
    for event in shapes.values():
        schema.validate(event)


@pytest.mark.parametrize("recording", RECORDINGS)
def test_analyze_gives_a_report_that_fits(recording):
    report = json.loads(output("analyze", "--format", "json", pools.recording(recording)))
    validator("report").validate(report)
    validator("finding").validate(report["findings"][0])


@pytest.mark.parametrize("table", ["slots", "machines", "jobs", "findings"])
def test_list_gives_tables_that_fit(table):
    listed = json.loads(output("list", table, "--format", "json", pools.recording(RECORDINGS[2])))
    assert listed[table]
    validator(table.replace("findings", "report")).validate(listed)


@pytest.mark.parametrize("subject", [("job", "230.0"), ("machine", "ap2.example.org")])
def test_explain_gives_stories_that_fit(subject):
    logs = pools.recording("restart-ap-down")
    told = json.loads(output("explain", *subject, "--format", "json", logs))
    assert told["stories"][0]["findings"]
    validator("story").validate(told)


@pytest.mark.parametrize(
    ("change", "is_good"),
    [
        ({}, True),
        ({"added_later": 1}, True),
        ({"v": 99}, False),
        ({"type": "no_such_event"}, False),
        ({"outcome": "exploded"}, False),
        ({"offset": -1}, False),
        ({"job": None}, False),
    ],
)
def test_the_schema_and_a_worker_agree_on_an_event(change, is_good):
    event = json.loads(example("schemas/README.md", "json")) | change
    _, refused = wire.decode(json.dumps(event).encode())
    assert validator("event").is_valid(event) == (not refused) == is_good


def test_the_readmes_example_goes_where_it_says():
    events, _ = wire.decode(example("schemas/README.md", "json").encode())
    [(stage, partition)] = route(events, 8)
    assert f"partition {partition} of `default-poolwatch-{stage}`" in readme()


def readme():
    return " ".join((ROOT / "schemas/README.md").read_text().split())


def test_the_readme_routes_every_kind_of_event():
    tags = {kind.__struct_config__.tag for kind in wire.PUBLIC_TYPES}
    assert {tag for tag in tags if f"`{tag}`" not in readme()} == set()


@pytest.mark.parametrize(
    ("text", "is_good"),
    [
        ("", True),
        (example("docs/settings.md", "toml"), True),
        ('[retention]\nfindings = "1.5d"\nfinished_jobs = 90', True),
        ('[[rules]]\nname = "x"\npattern = "y"\nmessage = "z"\nwindow = "15m"', True),
        ('[[silences]]\nuntil = "2030-01-01T00:00:00Z"', True),
        ('[detectors.stale_ad]\nenabled = false\nseverity = "info"', True),
        ('[retention]\nfindings = "PT15M"', False),
        ('[[rules]]\nname = "x"', False),
        ("[kafka]\npartitions = 0", False),
        ("[kafka]\npartition = 4", False),
        ('pool = "two words"', False),
        ("[detectors.eviction_loop]\nevictions = 0", False),
        ('[detectors.eviction_loop]\nwindow = "soon"', False),
        ("[detectors.eviction_loop]\neviction = 3", False),
    ],
)
def test_the_schema_and_poolwatch_agree_on_settings(text, is_good, tmp_path):
    (file := tmp_path / "poolwatch.toml").write_text(text)
    try:
        accepted = bool(load_plugins(load_settings(file)))
    except UserError:
        accepted = False
    assert validator("settings").is_valid(tomllib.loads(text)) == accepted == is_good


def test_each_default_is_written_as_a_file_would_give_it():
    schema = validator("settings")
    tables = list(schema.schema["$defs"].values())
    tables += schema.schema["$defs"]["Settings"]["properties"]["detectors"]["properties"].values()
    settings = [s for table in tables for s in table["properties"].values() if "default" in s]
    assert "15m" in [setting["default"] for setting in settings]
    for setting in settings:
        schema.evolve(schema=setting).validate(setting["default"])
