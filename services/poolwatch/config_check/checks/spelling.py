"""Names that are nearly a knob's. HTCondor takes any name for a macro, and says nothing."""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from poolwatch.ads import library
from poolwatch.config_check.config import Config
from poolwatch.config_check.knobs import FORMER, GROUP_STEMS, KNOWN
from poolwatch.config_check.results import Result, result

_SHORTEST_WORD = 4
_SHORTEST_LONE_WORD = 7
_LONG_WORD = 9


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    # A name that some value uses is the site's own, whatever it looks like.
    used = {word for host in hosts for word in host.mentioned}
    for host in hosts:
        for definition in host.live():
            knob = definition.knob
            if (
                knob in used
                or definition.name.upper() in used
                or not (meant := _intended(knob, library.available()))
            ):
                continue
            if (set(knob.split("_")) - set(meant.split("_"))) & used:
                continue  # A name from a list, such as a second schedd's in DAEMON_LIST.
            stays = f"the value set for {meant}" if host.find(meant) else f"the default of {meant}"
            yield result(
                "misspelt-knob",
                "warning",
                definition,
                f"{definition.name} is not a knob, and nothing here uses it. {meant} is one.",
                f"HTCondor ignores the line without a word, and {stays} stays in force.",
                f"Rename it to {meant}.",
                quote=False,
            )


@cache
def _intended(name: str, with_library: bool) -> str:
    """The knob that the name misses by one slip, or nothing."""
    if name in KNOWN or name in FORMER or name.startswith(GROUP_STEMS):
        return ""
    knobs, vocabulary = _knobs(with_library)
    if name in knobs:
        return ""
    words = name.split("_")
    for stem in GROUP_STEMS:
        size = stem.count("_")
        if len(words) > size and _one_slip(words[:size], stem.split("_")[:-1], vocabulary):
            return stem + "_".join(words[size:])
    for knob in _near(name, with_library):
        if _one_slip(words, knobs[knob], vocabulary):
            return knob
        # The rarer knobs come in pairs that differ only so, such as CPU_BUSY and CpuBusy.
        if knob in KNOWN and "_" in name + knob and _near_form(name, knob):
            return knob
    return ""


def _near(name: str, with_library: bool) -> list[str]:
    """The knobs that are worth comparing with it, the common ones first."""
    found = {knob for key in _keys(name) for knob in _index(with_library).get(key, ())}
    return sorted(found, key=lambda knob: (knob not in KNOWN, knob))


def _keys(name: str) -> Iterator[str]:
    """Two names share one if they differ in one word, or only in underscores and a last S."""
    words = name.split("_", 12)
    yield name.replace("_", "").rstrip("S")
    for index in range(len(words)):
        yield "_".join([*words[:index], "*", *words[index + 1 :]])


@cache
def _index(with_library: bool) -> dict[str, list[str]]:
    index = defaultdict(list)
    for knob in _knobs(with_library)[0]:
        for key in _keys(knob):
            index[key].append(knob)
    return index


def _near_form(name: str, knob: str) -> bool:
    return name.replace("_", "") == knob.replace("_", "") or (
        "_" in knob and (name == f"{knob}S" or f"{name}S" == knob)
    )


def _one_slip(words: list[str], proper: list[str], vocabulary: frozenset[str]) -> bool:
    """One word differs, by a typing mistake, and is not itself a word of HTCondor's."""
    if len(words) != len(proper):
        return False
    differing = [pair for pair in zip(words, proper, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    typed, word = differing[0]
    if typed in vocabulary or len(word) < _SHORTEST_WORD or re.search(r"\d", typed + word):
        return False
    if len(words) == 1 and (len(word) < _SHORTEST_LONE_WORD or typed.startswith(word)):
        # SMART and RANKS are words in their own right. STRAT is not.
        return sorted(typed) == sorted(word) and within(typed, word, 1)
    return within(typed, word, 2 if len(word) >= _LONG_WORD and len(words) > 1 else 1)


def within(a: str, b: str, slips: int) -> bool:
    """A slip is a letter added, dropped, changed, or swapped with the next."""
    if abs(len(a) - len(b)) > slips:
        return False
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    if a == b or not slips:
        return a == b
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[:2][::-1]:
        rests.append((a[2:], b[2:]))
    return any(within(x, y, slips - 1) for x, y in rests)


@cache
def _knobs(with_library: bool) -> tuple[dict[str, list[str]], frozenset[str]]:
    """Each knob with its words, the common knobs first; and all the words."""
    names = [*sorted(KNOWN), *(_library_knobs() if with_library else ())]
    knobs = {name: name.split("_") for name in names}
    return knobs, frozenset(word for words in knobs.values() for word in words)


def _library_knobs() -> list[str]:
    # In a process of its own, because htcondor2 would load this host's configuration on import
    # and list its misspellings among the knobs.
    program = "import htcondor2; print(*htcondor2.param.keys())"
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", program],
            env={"CONDOR_CONFIG": "ONLY_ENV", "PYTHONPATH": ":".join(filter(None, sys.path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=30,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return sorted(name for name in done.stdout.upper().split() if "." not in name)
