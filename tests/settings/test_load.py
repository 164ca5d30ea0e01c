from datetime import timedelta

import pytest

from poolwatch.model.errors import UserError
from poolwatch.settings.load import host_and_port, load_settings, secret, state_dir, variables
from poolwatch.settings.schema import Settings
from poolwatch.settings.values import convert, show_duration


@pytest.fixture(autouse=True)
def _no_variables(monkeypatch):
    for name in variables():
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8", **flags):
        (tmp_path / "poolwatch.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "poolwatch.toml", **flags)

    return from_text


def test_a_flag_beats_the_environment_which_beats_the_file(load, monkeypatch):
    monkeypatch.setenv("POOLWATCH_POOL", "environment")
    monkeypatch.setenv("POOLWATCH_HOST", "environment")
    found = load('pool = "file"\nhost = "file"\nyear = 2007', pool="flag", host=None, timezone=())
    assert (found.pool, found.host, found.year, found.timezone) == ("flag", "environment", 2007, [])


def test_variables_reach_tables_lists_and_types(load, monkeypatch):
    monkeypatch.setenv("POOLWATCH_KAFKA_PARTITIONS", "12")
    monkeypatch.setenv("POOLWATCH_POLL_ENABLED", "true")
    monkeypatch.setenv("POOLWATCH_PLUGIN_DIRS", "/a, /b,")
    found = load('[kafka]\nusername = "ada"')
    assert (found.kafka.partitions, found.kafka.username) == (12, "ada")
    assert (found.poll.enabled, found.plugin_dirs) == (True, ["/a", "/b"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_from_windows(load, encoding):
    assert load('# caf\u00e9\r\npool = "a"\r\n', encoding).pool == "a"


@pytest.mark.parametrize("given", ['["plugins"]', '"plugins"'])
def test_plugin_folders_are_relative_to_the_file(load, tmp_path, given):
    assert load(f"plugin_dirs = {given}").plugin_dirs == [str(tmp_path / "plugins")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pool = ", "is not valid TOML: .*end of document"),
        ('pol = "a"', "unknown setting pol: did you mean po"),
        ("[kafka]\npartition = 1", "unknown setting kafka.partition: did you mean partitions"),
        ('[kafka]\npool = "a"', r"unknown setting kafka.pool: .*above the first \[table\]"),
        ("[kafka]\npartitions = 0", "bad setting kafka.partitions: .*>= 1"),
        ('pool = "a b"', "bad setting pool"),
        ("kafka = 1", "bad setting kafka"),
        ('profile = "x"', "choose from dedicated, opportunistic"),
        ('plugin_timeout = "soon"', 'give a duration such as "90s"'),
        ('[poll]\ninterval = "1s"', "poll.interval: give at least 5s"),
        ('listen = "9680"', "listen = '9680': give HOST:PORT"),
        ('brokers = "a:1,b"', "brokers = 'b': give HOST:PORT"),
        ('brokers = "kafka://a:1"', "give HOST:PORT"),
        ("year = 26", "bad setting year = 26: give all four digits"),
        ('[[rules]]\nname = "a"', r"bad setting rules\[0\]: .*pattern"),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


def test_a_file_that_cannot_be_read(load, tmp_path):
    with pytest.raises(UserError, match="save it as UTF-8"):
        load('pool = "a"', "utf-16")
    with pytest.raises(UserError, match="check --config"):
        load_settings(tmp_path / "missing.toml")


@pytest.mark.parametrize(
    ("given", "seconds", "shown"),
    [(90, 90, "90s"), ("0.5s", 0.5, "0.5s"), ("15 m", 900, "15m"), ("1.5h", 5400, "90m"),
     ("1d", 86400, "1d")],
)  # fmt: skip
def test_durations(given, seconds, shown):
    span = convert(given, timedelta, "wait")
    assert (span.total_seconds(), show_duration(span)) == (seconds, shown)


@pytest.mark.parametrize("given", [-1, True, "1M", "1w", "9999d", "", [1]])
def test_what_is_no_duration(given):
    with pytest.raises(UserError, match="bad setting wait"):
        convert(given, timedelta, "wait")


def test_addresses():
    assert host_and_port("[::1]:80", "listen") == ("::1", 80)
    assert host_and_port(":80", "listen") == ("127.0.0.1", 80)


def test_a_secret_comes_from_its_file(tmp_path):
    file = tmp_path / "token"
    assert secret("given", "", "token") == "given"
    with pytest.raises(UserError, match="cannot read token_file"):
        secret("", str(file), "token")
    file.write_text("\n")
    with pytest.raises(UserError, match="is empty"):
        secret("", str(file), "token")
    file.write_bytes(b"\xef\xbb\xbfkept\r\n")
    assert secret("given", str(file), "token") == "kept"


def test_the_state_folder_is_made(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert state_dir(Settings()) == tmp_path / "poolwatch"
    assert (tmp_path / "poolwatch").is_dir()
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="--state-dir"):
        state_dir(Settings(state_dir=str(tmp_path / "file/state")))
