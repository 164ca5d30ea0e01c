"""Judges scrapes, which must be taken one after another."""

import re
from collections import Counter

_SAMPLE = re.compile(r"^(poolwatch_\w+\{.*\}) (\S+)$", re.M)
# The other counters, such as the time that detectors take, are each process's own.
_KEPT = re.compile(r'_total\{.*partition="|_cycle_\w*(?:bucket|count|sum)\{')
_PLACE = re.compile(r'^poolwatch_events_total\{partition="(\d+)".*stage="(\w+)"', re.M)
_FINDING = re.compile(r'^poolwatch_finding_count\{.*?\b(?:id|finding)="(\w+)"', re.M)


class Watch:
    def __init__(self) -> None:
        self.scrapes = 0
        self.problems: list[str] = []
        self.counters: dict[str, float] = {}
        self.findings: set[str] = set()
        self._exported: dict[str, set[str]] = {}
        self._also: dict[str, dict[str, str]] = {}
        """For each server, what others have exported since its last scrape."""

    def see(self, server: str, scrape: str) -> None:
        """An empty `scrape` is a server that did not answer."""
        self.scrapes += bool(scrape)
        for series, text in _SAMPLE.findall(scrape):
            if _KEPT.search(series):
                value, before = float(text), self.counters.get(series, 0)
                if value < before:
                    self.problems.append(f"{series} fell from {before} to {value} at {server}")
                self.counters[series] = value
        findings = _FINDING.findall(scrape)
        self.findings.update(findings)
        self.problems += [
            f"{server} exported {name} twice" for name, n in Counter(findings).items() if n > 1
        ]
        exported = {*findings, *(f"{stage}/{n}" for n, stage in _PLACE.findall(scrape))}
        # Exported here both before and after another's scrape: that is no handover.
        throughout = exported & self._exported.get(server, set())
        for name, other in self._also.get(server, {}).items():
            if name in throughout:
                self.problems.append(f"{server} and {other} both exported {name}")
        self._exported[server], self._also[server] = exported, {}
        for other, also in self._also.items():
            if other != server:
                also.update(dict.fromkeys(exported, server))
