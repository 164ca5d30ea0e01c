import re
import sys
import textwrap

from click.testing import CliRunner

from poolwatch.cli.main import poolwatch
from poolwatch.drivers.analysis import analyse
from poolwatch.metrics.collector import Metrics
from poolwatch.registry.plugins import load_plugins
from poolwatch.reports.service import Service
from poolwatch.settings.load import load_settings
from scripts.devtools.pools import ROOT

IMPORTS = "from datetime import *\nimport sys, time\nfrom poolwatch.sdk import *\n"


def configure(folder, toml="", **files):
    """A settings file, with a plugin folder that holds these single-file plugins."""
    (folder / "plugins").mkdir(exist_ok=True)
    for name, source in files.items():
        (folder / "plugins" / f"{name}.py").write_text(IMPORTS + textwrap.dedent(source))
    config = folder / "poolwatch.toml"
    config.write_text('timezone = ["UTC"]\nplugin_dirs = ["plugins"]\n' + textwrap.dedent(toml))
    return config


def load(folder, toml="", **files):
    return load_plugins(load_settings(configure(folder, toml, **files)))


def analysed(logs, plugins):
    return analyse([str(logs)], plugins)


def scrape(plugins, pipeline):
    return Metrics(Service(plugins, pipeline.stages)).render().decode()


def write_log(file, *messages):
    """One message a minute."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"01/15/26 09:{n:02}:00 {text}\n" for n, text in enumerate(messages)))


def command(*arguments):
    """Runs `poolwatch` in this process. A UserError is raised, not printed."""
    path, modules = sys.path[:], set(sys.modules)
    try:
        return CliRunner().invoke(poolwatch, [str(a) for a in arguments], catch_exceptions=False)
    finally:
        sys.path[:] = path
        for name in set(sys.modules) - modules:
            if name.startswith("poolwatch_") and not name.startswith("poolwatch_detectors"):
                del sys.modules[name]


def code_blocks(page):
    """Each fenced block of a page of the docs: the text before it, its language and its code."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(r"(.*?)^```(\w+)\n(.*?)^```\n", text, re.DOTALL | re.MULTILINE)
