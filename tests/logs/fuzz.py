"""Fuzzes the log parsers with atheris, which is no dependency of the project: install it first.

python -m tests.logs.fuzz TARGET [-max_total_time=60]

TARGET is a kind of log, such as `startd` or `events`, or `recognise` or `unpack`. Flags go to
libFuzzer. The corpus, and any input that fails, are kept under .cache/fuzz.
"""

import gzip
import io
import sys
import tarfile
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["poolwatch"]):
    from poolwatch.files.unpack import unpack
    from poolwatch.model.errors import UserError
    from tests.logs import properties


def check_unpacking(data):
    with tempfile.TemporaryDirectory() as scratch, suppress(UserError):
        Path(scratch, "input").write_bytes(data)
        unpack([f"{scratch}/input"], Path(scratch))


def archives():
    log = properties.samples("startd")[0]
    tarred, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tarred, mode="w") as archive:
        member = tarfile.TarInfo("host\u00e9/StartLog")
        member.size = len(log)
        archive.addfile(member, io.BytesIO(log))
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("host/StartLog", log)
    return [tarred.getvalue()[:3072], zipped.getvalue(), gzip.compress(log)]


def main():
    target, *flags = sys.argv[1:] or [""]
    if target in properties.KINDS:
        seeds = properties.samples(target)

        def check(data):
            properties.check_parser(target, data, seed=zlib.crc32(data))

    elif target == "recognise":
        seeds = [seed for kind in properties.KINDS for seed in properties.samples(kind)]
        check = properties.check_recognising
    elif target == "unpack":
        seeds, check = archives(), check_unpacking
    else:
        sys.exit(__doc__)
    corpus = Path(__file__).resolve().parents[2] / ".cache/fuzz" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate([*seeds, b"".join(seeds[:8]), b"".join(seeds[-8:])]):
        (corpus / f"seed-{number}").write_bytes(seed)
    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={corpus}-", *flags], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
