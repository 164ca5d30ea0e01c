"""No stored layout changes without an upgrade: see "Stored formats" in docs/architecture.md."""

import hashlib

from poolwatch.storage.formats import FORMAT
from scripts.devtools.pools import ROOT
from scripts.devtools.release import RELEASES
from scripts.layout import layout

FOLDER = ROOT / "tests/data/formats"
# What was released: each file's first twelve digits of SHA-256.
FROZEN = {
    "v1/changelogs.msgpack.xz": "7300b9efbb6a",
    "v1/logs.tar.xz": "33cef6f2e127",
    "v1/positions.json.xz": "b7a8dc4c426d",
    "v1/records.jsonl.xz": "6ea239050daa",
    "v1/state.sqlite.xz": "4762327b81b4",
    "v1-every-type/changelogs.msgpack.xz": "9b06573d4928",
    "v1-every-type/logs.tar.xz": "113fa2e92dd8",
    "v1-every-type/positions.json.xz": "3412f8b5b88c",
    "v1-every-type/records.jsonl.xz": "19ce3cce3e0e",
    "v1-every-type/settings.json.xz": "7449828e11c4",
    "v1-every-type/state.sqlite.xz": "47e087809b40",
}


def test_the_layout_is_that_of_the_present_format():
    advice = (
        "The layout has changed. If this format was released, add an upgrade to "
        "poolwatch.storage.formats; if not, mend the last one. Then write the output of "
        "`python -m scripts.layout` to tests/data/formats/layout-vN.txt."
    )
    assert layout() == (FOLDER / f"layout-v{FORMAT}.txt").read_text(), advice


def test_what_was_released_is_never_made_anew():
    files = [file for n in RELEASES for file in FOLDER.glob(f"v{n}*/*")]
    files += [file for n in RELEASES for file in FOLDER.glob(f"layout-v{n}.txt")]
    digests = {
        str(file.relative_to(FOLDER)): hashlib.sha256(file.read_bytes()).hexdigest()[:12]
        for file in files
    }
    assert digests == FROZEN
