import json
import tomllib

import pytest

from poolwatch.model.errors import UserError
from tests.plugins.support import command, configure, write_log

BOOMS = '''
    class Booms(MachineDetector):
        """It booms."""
        patterns = {"boom": "boom"}
        window: timedelta = timedelta(hours=1)

        def check(self, machine):
            yield Finding(summary="Boom.", evidence=machine.notes["boom"], count=COUNT)
'''


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log(tmp_path / "logs/ep1.example.org/StartLog", "boom", "boom")


@pytest.mark.parametrize(("given", "name"), [("Disk-Full2", "disk_full2"), ("finding", "finding")])
def test_a_new_plugin_works_as_it_is(given, name, tmp_path):
    assert f"pip install ./{given}" in command("plugin", "new", given).output
    project = tomllib.loads((tmp_path / given / "pyproject.toml").read_text())["project"]
    assert project["dependencies"] == []
    done = command("plugin", "test", given)
    assert done.exit_code == 0
    assert f"{name} made 4 checks of 1 machine, woken by Noted (3)" in done.output
    assert "ep1.example.org ran out of disk space 3 times." in done.output
    tests = {"__file__": str(file := tmp_path / given / f"tests/test_{name}.py")}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(tmp_path / given)
        exec(file.read_text(), tests)
    tests["test_it_fires_on_the_sample_log_and_resolves_when_the_lines_stop"]()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("new logs", "logs exists already"),
        ("new 9lives", "cannot name a detector"),
        ("new stale_ad", "is taken by poolwatch"),
        ("new logs/ep1.example.org/StartLog/mine", "cannot make"),
        ("test stale_add logs", "did you mean stale_ad"),
        ("test stale_ad", "no logs to test stale_ad on"),
        ("test mine.py logs", "mine.py does not exist"),
        ("test logs", "logs has no pyproject.toml"),
        ("test plugins/bad.py logs", r"ZeroDivisionError: division by zero \(bad.py, line 4\)"),
        ("test bad logs --config poolwatch.toml", "cannot be loaded: it failed to import"),
    ],
)
def test_a_mistake_is_explained(arguments, words, tmp_path):
    configure(tmp_path, bad="1 / 0")
    with pytest.raises(UserError, match=words):
        command("plugin", *arguments.split())


@pytest.mark.parametrize(
    ("count", "words"),
    [
        ("1 / 0", 'booms.py", line 11, in check'),
        ("-1", 'booms.py", line 11, in check'),
        ("self.memory.setdefault('n', len(machine.notes['boom']))", "FAILED  reordering"),
    ],
)
def test_a_faulty_detector_fails(count, words, tmp_path):
    configure(tmp_path, booms=BOOMS.replace("COUNT", count))
    done = command("plugin", "test", "plugins/booms.py", "logs")
    assert done.exit_code == 3 and words in done.output


@pytest.mark.parametrize(
    ("pattern", "code", "words"), [("boom", 0, "It boomed."), ("bang", 3, "was never woken")]
)
def test_a_rule_is_tested_by_its_name(pattern, code, words, tmp_path):
    config = configure(tmp_path, f"[[rules]]\nname='x'\npattern='{pattern}'\nmessage='It boomed.'")
    done = command("plugin", "test", "x", "logs", "--config", config)
    assert done.exit_code == code and words in done.output


def test_list_shows_origin_settings_and_state(tmp_path):
    toml = """
        [detectors]
        booms = {window = "90m", severity = "critical"}
        stale_ad.enabled = false
        unwanted.enabled = false
        [[silences]]
        subject = {machine = "gpu*"}
        until = 2001-01-01T00:00:00Z
    """
    config = configure(tmp_path, toml, booms=BOOMS, bad="1 / 0", unwanted="1 / 0")
    listed = json.loads(command("plugin", "list", "--config", config, "--format", "json").output)
    shown = {detector["name"]: detector for detector in listed["detectors"]}
    states = [shown[name]["state"] for name in ("booms", "stale_ad", "unwanted", "bad")]
    assert states == ["on", "off", "off", "broken"]
    assert shown["booms"]["origin"] == str(tmp_path / "plugins/booms.py")
    assert shown["booms"]["settings"] == {
        "window": {"value": "90m", "default": "1h", "meaning": ""}
    }
    assert shown["stale_ad"]["origin"].startswith("poolwatch ")
    text = command("plugin", "list", "--config", config).output
    assert 'severity = "critical", window = "90m" (default "1h")' in text
    assert "It failed to import: ZeroDivisionError" in text
    assert "machine gpu*  ended 2001-01-01" in text
    assert "How many holds make a loop." in command("plugin", "list", "-v").output
