"""No kind of bad plugin changes what the other detectors find."""

import signal
import sys
from collections.abc import Mapping, MutableMapping, MutableSequence, MutableSet
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache

import pytest
from msgspec import Struct

from poolwatch.authoring import arrivals
from poolwatch.engine.pipeline import Pipeline
from poolwatch.model.idle import IdleSlots
from poolwatch.registry import discovery
from poolwatch.registry.plugins import load_plugins
from poolwatch.reports.policy import Policy
from poolwatch.reports.queries import FindingQuery
from poolwatch.reports.report import local_report
from poolwatch.sdk import Change, JobDetector, MachineDetector, PoolDetector
from poolwatch.settings.schema import Settings
from scripts.devtools import Process, pools
from tests.plugins.support import analysed, configure, load, scrape, write_log

UTC = Settings(timezone=["UTC"])
# Between them they have findings of job, machine and pool detectors.
POOLS = "evict-drain", "unmatched-stale-slot"


def plugin(body, base="JobDetector"):
    lines = "".join(f"\n        {line}" for line in body.splitlines())
    return f"class Bad({base}):\n    def check(self, it):{lines}\n"


def finding(fields):
    return f"yield Finding(**dict(summary='x', evidence=[], first_seen=it.now) | dict({fields}))"


def run(plugins, name):
    """The report and the pipeline. Bad detectors go first, where they could do most harm."""
    plugins.detectors = dict(reversed(plugins.detectors.items()))
    pipeline = Pipeline(plugins.context(keep_findings=True))
    records = arrivals.read([str(pools.recording(name))], plugins) if plugins.patterns else None
    events = [event for record in records or events_of(name) for event in record]
    for start in range(0, len(events), step := len(events) // 8):
        pipeline.feed(events[start : start + step], 0)
        pipeline.commit()
    return local_report("default", pipeline.stages, Policy(plugins), FindingQuery()), pipeline


@cache
def events_of(name):
    return arrivals.read([str(pools.recording(name))], load_plugins(UTC))


@cache
def undisturbed(name):
    report = run(load_plugins(UTC), name)[0]
    assert report.findings
    return report


UNLOADABLE = {
    "import": ("import no_such_module", "No module named 'no_such_module' (bad.py, line 4)"),
    "syntax": ("def (", "SyntaxError: invalid syntax (bad.py, line 4)"),
    "exit": ("sys.exit(1)", "it failed to import: SystemExit: 1"),
    "base exception": ("raise GeneratorExit", "it failed to import: GeneratorExit"),
    "no detector": ("x = 1", "it defines no JobDetector"),
    "no check": ("class Bad(JobDetector): pass", "it has no method check(self, job)"),
    "signature": (
        "class Bad(JobDetector):\n def check(self, job, now): pass",
        "its signature is check(self, job, now), and must be check(self, job)",
    ),
    "async": ("class Bad(JobDetector):\n async def check(self, job): pass", "must not be async"),
    "two bases": (plugin("pass", "JobDetector, PoolDetector"), "must extend just one"),
    "duplicate": (plugin("pass") + "    name = 'eviction_loop'", "name is taken by poolwatch 0."),
    "name": (plugin("pass") + "    name = 'No Good'", "must be a snake_case word"),
    "wakes_on": (plugin("pass") + "    wakes_on = {'RunEnded'}", "must be a set of changes"),
    "wrong change": (plugin("pass") + "    wakes_on = {AdChanged}", "never wakes a job detector"),
    "init": (plugin("pass") + "    def __init__(self): 1 / 0", "ZeroDivisionError"),
    "no default": (plugin("pass") + "    limit: int", "so set detectors.bad.limit"),
    "regex": (plugin("pass") + "    patterns = {'a': '('}", "is not a regular expression"),
    "bytes regex": (plugin("pass") + "    patterns = {'a': b'x'}", "is not a regular expression"),
    "log": (plugin("pass") + "    patterns = {'a': Pattern('x', 'StartLog')}", "choose from"),
    "jobless": (plugin("pass") + "    patterns = {'a': Pattern('x', 'startd')}", "(?P<job>"),
    "series": (plugin("pass") + "    g = Gauge('G.', {'a': [*map(str, range(100))]})", "over 100"),
    "help": (plugin("pass") + "    g = Gauge(None)", "needs a line of text"),
    "metrics": (plugin("pass") + "    g = Counter('G.'); g_total = Gauge('G.')", "two metrics"),
}


@pytest.mark.parametrize(("source", "reason"), UNLOADABLE.values(), ids=UNLOADABLE)
def test_one_that_cannot_be_loaded_is_named_and_left_out(source, reason, tmp_path, caplog):
    plugins = load(tmp_path, bad=source)
    [line] = caplog.messages
    assert "bad.py" in line and reason in line
    report, pipeline = run(plugins, POOLS[0])
    assert report == undisturbed(POOLS[0])
    name = plugins.problems[0].name
    up = float(name == "eviction_loop")
    assert f'detector_up{{detector="{name}",pool="default"}} {up}' in scrape(plugins, pipeline)


@pytest.mark.parametrize(
    "source", ["while True: pass", plugin("pass") + "    def __init__(self): time.sleep(900)"]
)
def test_one_that_hangs_at_start_up_is_left_out(source, tmp_path, monkeypatch):
    load_plugins(UTC)  # So that the short limit meets no real import.
    monkeypatch.setattr(discovery, "_LOAD_SECONDS", 0.3)
    [problem] = load(tmp_path, bad=source).problems
    assert "it took over 0.3 seconds" in problem.reason


HUNG = "did not return within plugin_timeout"
FAILING = {
    "raises": ("1 / 0", "ZeroDivisionError: division by zero"),
    "raises late": (finding("") + "\n1 / 0", "ZeroDivisionError"),
    "exits": ("sys.exit(0)", "SystemExit"),
    "unprintable": ("raise type('E', (Exception,), {'__str__': lambda _: 1 / 0})()", "E: <"),
    "recurses": ("self.check(it)", "RecursionError"),
    "returns a number": ("return 42", "returned a int"),
    "returns in a generator": ("yield WakeAt(it.now)\nreturn ['x']", "returned a list"),
    "yields text": ("yield 'x'", "yielded a str"),
    "yields for ever": ("while True: yield WakeAt(it.now)", "results for one subject"),
    "count": (finding("count='3'"), "`count` must be a int"),
    "vast count": (finding("count=10**30"), "`count` must not be"),
    "vast loss": (finding("lost=timedelta.max"), "`lost` must not be"),
    "severity": (finding("severity='fatal'"), "`severity` must be"),
    "naive time": (finding("first_seen=datetime(2026, 1, 1)"), "needs a time zone"),
    "wild time": (finding("first_seen=datetime.max.replace(tzinfo=UTC)"), "in the year 9999"),
    "evidence": (finding("evidence=['x']"), "`evidence` must hold lines"),
    "other subject": (finding("subject={'job': '0.0'}"), "only a pool detector"),
    "future note": (
        "yield Tell('x', Evidence(it.now.replace(2999), 'a', 'b', 0, 'c'), machine='m')",
        "dated in the future",
    ),
    "memory": ("self.memory['x'] = 'x' * 5000", "the limit is 4,096"),
    "time in memory": ("self.memory['x'] = it.now", "only JSON values"),
    "sets a field": ("it.state = 'held'", "AttributeError"),
    "changes a total": ("it.totals.runs['evicted'] = 0", "TypeError"),
    "loops": ("while True: pass", HUNG),
    "sleeps": ("time.sleep(900)", HUNG),
    "backtracks": ("__import__('re').match('(a+)+$', 'a' * 80 + 'b')", HUNG),
    "retries": ("while True:\n try: time.sleep(900)\n except BaseException: pass", HUNG),
    "swallows": ("try: time.sleep(900)\nexcept BaseException: pass\n" + finding(""), HUNG),
}
CASES = [
    *(pytest.param("JobDetector", POOLS[0], *case, id=name) for name, case in FAILING.items()),
    *(
        pytest.param(base, POOLS[1], *FAILING[name], id=f"{base} {name}")
        for base in ("MachineDetector", "PoolDetector")
        for name in ("raises", "yields text", "sets a field", "sleeps")
    ),
]


@pytest.mark.parametrize(("base", "name", "body", "reason"), CASES)
def test_one_that_fails_is_counted_logged_once_and_switched_off(
    base, name, body, reason, tmp_path, caplog
):
    timeout = f'plugin_timeout = "{0.1 if reason == HUNG else 20}s"'
    plugins = load(tmp_path, timeout, bad=plugin(body, base))
    handler = signal.getsignal(signal.SIGALRM)
    report, pipeline = run(plugins, name)
    assert report == undisturbed(name)
    metrics, errors = scrape(plugins, pipeline), 3 if reason == HUNG else 5
    assert 'detector_up{detector="bad",pool="default"} 0.0' in metrics
    assert f'detector_errors_total{{detector="bad",pool="default"}} {errors}.0' in metrics
    failed, off = [r for r in caplog.records if "detector bad" in r.message]
    assert reason in failed.message and failed.exc_info and "is off" in off.message
    assert signal.getsignal(signal.SIGALRM) is handler
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


def test_the_traceback_of_a_bad_result_shows_where_it_was_yielded(tmp_path, caplog):
    run(load(tmp_path, bad=plugin("yield WakeAt(it.now)\nyield 'x'")), POOLS[0])
    assert 'bad.py", line 7, in check' in caplog.text


def test_good_checks_in_between_do_not_excuse_hangs(tmp_path):
    body = "self.n = getattr(self, 'n', 0) + 1\nif self.n % 2: time.sleep(900)"
    plugins = load(tmp_path, 'plugin_timeout = "0.1s"', bad=plugin(body))
    run(plugins, POOLS[0])
    assert plugins.detectors["bad"].health.switched_off


def test_values_of_its_own_types_can_be_saved(tmp_path):
    fields = "cause=Own('odd'), severity=Own('info'), confidence=Own('likely'), summary=Own('x')"
    source = "class Own(str): pass\n" + plugin(finding(fields) + "\nyield self.g.set(10**30)")
    plugins = load(tmp_path, bad=source + "    g = Gauge('G.')")
    findings = run(plugins, POOLS[0])[0].findings
    assert {(f.cause, f.severity) for f in findings if f.detector == "bad"} == {("odd", "info")}


def vandalise(thing, seen):
    """Wrecks whatever can be reached by public names or `vars`, and can be changed."""
    if id(thing) in seen or isinstance(thing, str | int | float | datetime | timedelta | None):
        return
    seen[id(thing)] = thing
    if isinstance(thing, Mapping):
        parts = [*thing.keys(), *thing.values()]
    elif isinstance(thing, tuple | list | set | frozenset):
        parts = list(thing)
    else:
        if isinstance(thing, IdleSlots) and thing.known:
            thing.absences(datetime.min.replace(tzinfo=seen["zone"]), seen["now"]).clear()
        names = [n for n in dir(thing) if n[0] != "_" and not callable(getattr(thing, n))]
        names += list(getattr(thing, "__dict__", ()))
        parts = [getattr(thing, name) for name in names]
        for name in [*names, "during", "hidden_during"]:
            with suppress(AttributeError):
                setattr(thing, name, None)
                assert not isinstance(thing, Struct), f"{type(thing).__name__}.{name} can be set"
    for part in parts:
        vandalise(part, seen)
    if isinstance(thing, MutableMapping | MutableSequence | MutableSet):
        thing.clear()


def wreck(self, view):
    before = repr(view), repr(dict(view.notes))
    vandalise(view, {"now": view.now, "zone": view.now.tzinfo})
    assert (repr(view), repr(dict(view.notes))) == before


@pytest.mark.parametrize("name", [*POOLS, "black-hole-starter", "hold-memory", "auth-bad-token"])
def test_one_that_changes_all_that_it_can_reach_harms_nobody(name):
    plugins = load_plugins(Settings(timezone=["UTC"], plugin_timeout=timedelta(minutes=1)))
    for base in JobDetector, MachineDetector, PoolDetector:
        patterns = {base.__name__: r"(?P<word>STARTING UP|Request to run)"}
        members = {"check": wreck, "patterns": patterns, "wakes_on": {Change}}
        plugins.add(type(f"Bad{base.__name__}", (base,), members), "the test")
    assert run(plugins, name)[0].findings == undisturbed(name).findings
    vandals = [found.health for found in plugins.detectors.values() if found.origin == "the test"]
    assert [(health.checks > 0, health.last_error) for health in vandals] == [(True, "")] * 3


@pytest.mark.parametrize("fault", ["1 / 0", "try: time.sleep(900)\n except BaseException: return"])
def test_its_open_findings_stay_open(fault, tmp_path):
    body = f"if it.notes['x'].total > 1:\n {fault}\n" + finding("")
    source = plugin(body, "MachineDetector") + "    patterns = {'x': 'boom'}"
    plugins = load(tmp_path, 'plugin_timeout = "0.1s"', bad=source)
    write_log(tmp_path / "logs/ep1.example.org/StartLog", *["boom"] * 9)
    pipeline = Pipeline(plugins.context())
    for record in arrivals.Arrivals(arrivals.read([str(tmp_path / "logs")], plugins)).live():
        pipeline.feed(record, 0)
    pipeline.commit()
    assert plugins.detectors["bad"].health.switched_off
    [kept] = local_report("default", pipeline.stages, Policy(plugins), FindingQuery()).findings
    assert kept.state == "open"


def test_analyze_says_which_plugins_did_not_work(tmp_path):
    plugins = load(tmp_path, bad=plugin("1 / 0", "MachineDetector"), worse="import nothing_here")
    notes = " ".join(analysed(pools.recording(POOLS[0]), plugins).report().input.notes)
    assert "The plugin worse did not run" in notes and "The detector bad failed" in notes


NESTED = """\
while True:
 try:
  while True:
   try: time.sleep(900)
   except BaseException: pass
 except BaseException: pass"""


@pytest.mark.parametrize("body", ["sum(range(10**15))", NESTED], ids=["C code", "nested"])
def test_one_that_cannot_be_interrupted_ends_the_process_and_is_named(body, tmp_path):
    config = configure(tmp_path, 'plugin_timeout = "0.05s"', bad=plugin(body, "MachineDetector"))
    impatient = (
        "from poolwatch.engine.detectors import guard; guard._LEAST_SECONDS_TO_GIVE_UP = 0\n"
        "from poolwatch.cli.main import main; main()"
    )
    logs = pools.recording("v6-rank-error")
    with Process(sys.executable, "-c", impatient, "analyze", logs, "--config", config) as analyze:
        assert analyze.wait() == -signal.SIGVTALRM
    assert 'bad.py", line' in analyze.output()


LINE = "Evidence({}, 'elsewhere', 'Log', 0, 'x')"
TELLS = {
    "another schedd": f"Tell('x', {LINE.format('it.now')}, job=it.id, schedd='ap9.example.org')",
    "its own schedd": f"Tell('x', {LINE.format('it.now')}, job=it.id, schedd=it.schedd)",
    "no such job": f"Tell('x', {LINE.format('it.now')}, job='9999.0', schedd=it.schedd)",
    "the future": f"Tell('x', {LINE.format('it.now.replace(2999)')}, machine='ep1.example.org')",
}


@pytest.mark.parametrize("tell", TELLS.values(), ids=TELLS)
@pytest.mark.parametrize(
    ("name", "host"), [("evict-drain", "ep"), ("stale-host-dead", ("ap", "cm"))]
)
def test_its_notes_change_nothing_for_others(tell, name, host, tmp_path):
    logs = pools.copy_logs(name, tmp_path / "logs", lambda folder: folder.name.startswith(host))
    plugins = load(tmp_path, bad=plugin(f"if not it.notes: yield {tell}"))
    told, untold = analysed(logs, plugins), analysed(logs, load_plugins(UTC))
    assert told.report().findings == untold.report().findings != []
    job_gauges = [a.pipeline.stages["jobs", 0].store.saved.gauges for a in (told, untold)]
    assert job_gauges[0] == job_gauges[1]
