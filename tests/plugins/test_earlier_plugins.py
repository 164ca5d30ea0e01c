"""A plugin that was written for an earlier release passes its own tests, unchanged."""

import re
import shutil
import subprocess
import sys

import pytest

from scripts.devtools.release import RELEASES, python_path, release_root


def python(*arguments, path, cwd):
    env = {"PYTHONPATH": str(path), "PYTHONDONTWRITEBYTECODE": "1", "HOME": str(cwd)}
    done = subprocess.run([sys.executable, *arguments], env=env, cwd=cwd, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode()


def passes(folder):
    said = python("-m", "pytest", "-q", "-p", "no:cacheprovider", path=folder, cwd=folder)
    return int(re.search(r"(\d+) passed", said)[1])


@pytest.mark.parametrize("version", RELEASES)
def test_its_example(tmp_path, version):
    folder = shutil.copytree(release_root(version) / "plugins/example", tmp_path / "example")
    # Its tests look for its entry point.
    python("-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target",
           tmp_path / "installed", folder, path="", cwd=tmp_path)  # fmt: skip
    shutil.copytree(tmp_path / "installed", folder, dirs_exist_ok=True)
    assert passes(folder) > 1


@pytest.mark.parametrize("version", RELEASES)
def test_what_its_plugin_new_made(tmp_path, version):
    old = python_path(release_root(version))
    python("-m", "poolwatch", "plugin", "new", "site_fault", path=old, cwd=tmp_path)
    assert passes(tmp_path / "site_fault") == 2


@pytest.mark.parametrize("version", RELEASES)
def test_the_code_in_its_reference(tmp_path, version):
    page = (release_root(version) / "docs/sdk.md").read_text()
    code = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    (tmp_path / "test_reference.py").write_text("\n".join(code))
    assert passes(tmp_path) == 2
