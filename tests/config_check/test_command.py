import json

import pytest
from click.testing import CliRunner

from poolwatch.cli.check_config import check_config
from poolwatch.model.errors import UserError
from scripts.devtools import pools

UDP = "UPDATE_COLLECTOR_WITH_TCP = False\n"


def run(*arguments, stdin=None):
    arguments = [str(argument) for argument in arguments]
    return CliRunner().invoke(check_config, arguments, input=stdin, catch_exceptions=False)


def report(*arguments, stdin=None):
    return json.loads(run(*arguments, "--format=json", stdin=stdin).output)


def test_a_folder_of_hosts_with_their_logs():
    folder = pools.recording("stale-lifetime-too-short")
    found = report(folder)
    (only,) = found["results"]
    assert found["hosts"] == 5
    assert only["file"] == str(folder / "cm.example.org/config.dump")
    assert only["origin"] == "/etc/condor/config.d/10-site.config"
    lines = (folder / "cm.example.org/config.dump").read_text().splitlines()
    assert lines[only["line"] - 1] == only["setting"] == "CLASSAD_LIFETIME = 30"
    assert only["consequence"] and "300" in only["fix"]


def test_a_hosts_folder_is_read_in_htcondors_order(tmp_path):
    (tmp_path / "config.d").mkdir()
    files = {
        "condor_config": "UPDATE_COLLECTOR_WITH_TCP = $(TCP)\nTCP = True",
        "config.d/10-a": "TCP = True",
        "config.d/20-b": "TCP = False",
        "config.d/30-c.rpmsave": "TCP = True",
        "README": "These files are\nmanaged by hand.",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert [found["check"] for found in report(tmp_path)["results"]] == ["udp-updates"]
    (tmp_path / "condor_config.local").write_text("TCP = True")
    assert report(tmp_path)["results"] == []


def test_the_same_mistake_on_many_hosts_is_shown_once():
    output = run(pools.recording("stale-udp-flapping")).output
    assert output.count("[udp-updates]") == 1
    assert output.count("config.dump:") == 3
    assert "of 5 hosts: 1 warning." in output


@pytest.mark.parametrize(
    ("flags", "status"), [([], 0), (["--fail-on=critical"], 0), (["--fail-on=warning"], 1)]
)
def test_exit_status(flags, status):
    done = run("-", *flags, stdin=UDP)
    assert done.exit_code == status
    assert "<stdin>:1" in done.output


def test_text_stays_text():
    text = 'START = [bold]x[/nope] \x1b[2J "https://bob:hunter2@example.org'
    output = run("-", stdin=text).output
    assert "[bold]x[/nope]" in output
    assert "\x1b" not in output
    assert "hunter2" not in output


def test_it_says_what_needs_the_library(no_library):
    assert "pip install htcondor" in report("-", stdin=UDP)["notes"][0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "cannot read .*given"),
        (b"", "no settings in .*given"),
        (b"12/25/26 11:32:21 Started\n12/25/26 11:32:22 Done\n", "given is not HTCondor"),
        (b"\x1f\x8b\x08\x00\x00", "given is not HTCondor"),
    ],
)
def test_bad_input(tmp_path, content, words):
    if content is not None:
        (tmp_path / "given").write_bytes(content)
    with pytest.raises(UserError, match=words):
        run(tmp_path / "given")


def test_an_empty_folder(tmp_path):
    with pytest.raises(UserError, match="no configuration in the folder"):
        run(tmp_path)


def test_poolwatchs_own_settings_are_checked(tmp_path):
    (tmp_path / "settings.toml").write_text("pool = ")
    with pytest.raises(UserError, match="not valid TOML"):
        run("-", "--config", tmp_path / "settings.toml", stdin=UDP)


def test_the_version_that_will_read_it():
    text = "use SECURITY : Recommended\n"
    assert report("-", stdin=text)["results"] == []
    (found,) = report("-", "--htcondor-version=23.0", stdin=text)["results"]
    assert "HTCondor 23.0 has no template" in found["problem"]
    assert run("-", "--htcondor-version=new", stdin=text).exit_code == 2


def test_a_file_past_the_limit_is_named_and_the_others_are_checked(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(300 * 2**20)
    with pytest.raises(UserError, match="huge is over the limit of 16 MB"):
        run(tmp_path / "huge")
    done = CliRunner().invoke(check_config, [str(tmp_path / "huge"), "-"], input=UDP)
    assert "[udp-updates]" in done.output
    assert "huge is over the limit" in str(done.exception)


@pytest.mark.parametrize("files", [12, 21])
def test_includes_that_multiply(tmp_path, files):
    for number in range(files):
        (tmp_path / f"f{number}").write_text(f"include : f{number + 1}\n" * 3)
    with pytest.raises(UserError, match=r"f\d+ takes one host past the limit of 1,000 included"):
        run(tmp_path / "f0")


@pytest.mark.parametrize(
    "text",
    [
        "A = 1\n" * 50_001,
        f"A = {'x' * 20_000}\n" + "A = $(A)x\n" * 6_000,
        f"A = {'x' * 20_000}\nSTART = {'$(A)' * 6_000}",
    ],
    ids=["lines", "appending", "expanding"],
)
def test_small_files_that_grow(text):
    with pytest.raises(UserError, match="<stdin> takes one host past the limit"):
        run("-", stdin=text)


def test_utf_16_is_a_fault_in_a_file_but_not_in_a_dump():
    (found,) = report("-", stdin="START = True\r\n".encode("utf-16"))["results"]
    assert found["problem"] == "The file is in UTF-16."
    dump = "# Configuration from machine: pc\r\nSTART = True\r\n"
    assert report("-", stdin=dump.encode("utf-16"))["results"] == []
