"""Asks detectors for their steps when a finding is shown, so that they fit the pool as it is."""

import logging
from collections.abc import Mapping
from itertools import islice

from msgspec.structs import astuple, replace

from poolwatch.engine.detectors.guard import Guard, TookTooLong
from poolwatch.engine.detectors.runner import error_in_words
from poolwatch.model.findings import StoredFinding
from poolwatch.model.steps import Step, UnsafeText
from poolwatch.registry.plugins import Plugins
from poolwatch.reports.knobs import Knobs, configured_hosts
from poolwatch.reports.unnamed import in_words
from poolwatch.sdk._remedies import Case

log = logging.getLogger(__name__)

_MOST_STEPS, _MOST_TEXT = 40, 8000
_UNSAFE = (
    "A name in these logs cannot safely be put in a command or in configuration, so there are no "
    "steps to copy. Follow the advice."
)


class Remedies:
    """Good for one report. A remedy that fails is not asked again in it."""

    def __init__(self, plugins: Plugins) -> None:
        self._detectors = plugins.detectors
        self._guard = Guard(plugins.settings.plugin_timeout.total_seconds())
        self._failed: set[tuple[str, str]] = set()

    def steps(
        self, finding: StoredFinding, knobs: Knobs, managers: Mapping[str, str]
    ) -> list[Step]:
        header = finding.header
        found, key = self._detectors.get(header.detector), (header.detector, header.cause)
        if not (found and found.detector.remedies) or key in self._failed:
            return []
        with self._guard:
            began = self._guard.begin(1)
            try:
                remedy = found.detector.remedies.get(header.cause)
                steps = remedy(_case(finding, knobs, managers)) if remedy else ()
                return [_checked(step) for step in islice(steps, _MOST_STEPS)]
            except UnsafeText:
                return [Step.by_hand("any host", _UNSAFE)]
            except (Exception, SystemExit, TookTooLong) as error:
                self._failed.add(key)
                log.error("the remedy of %s for %s failed: %s", *key, error_in_words(error))
                return []
            finally:
                self._guard.end(began)


def _case(finding: StoredFinding, knobs: Knobs, managers: Mapping[str, str]) -> Case:
    header, nameless = finding.header, knobs.get("")
    if nameless:  # It may be another host's, and a list that is rewritten from it would lose names.
        nameless = {knob: value for knob, value in nameless.items() if "DENY_" not in knob}
    collector = managers.get("collector") or managers.get("negotiator") or "the central manager"
    negotiator = managers.get("negotiator") or collector
    return Case(
        cause=header.cause,
        ongoing=header.open,
        subject=dict(header.subject),
        machines=tuple(sorted(header.machines, key=lambda name: (-header.machines[name], name))),
        details=dict(finding.details),
        collector=collector,
        negotiator=negotiator,
        configuration={
            host: dict(known)
            for host in (*configured_hosts(finding), collector, negotiator)
            if (known := knobs.get(host, nameless)) is not None
        },
    )


def _checked(step: object) -> Step:
    if type(step) is not Step or any(type(text) is not str for text in astuple(step)):
        raise TypeError("a remedy must yield Steps of text")
    if sum(map(bool, (step.command, step.config, step.manual))) != 1:
        raise TypeError("a Step has exactly one of command, config and manual")
    copied = step.command + step.config.replace("\n", " ")
    if not copied.isprintable() or sum(map(len, astuple(step))) > _MOST_TEXT:
        raise UnsafeText(copied)
    (step.host + step.manual + step.why).encode()  # JSON cannot hold a lone surrogate.
    host = in_words(f" {step.host}")[1:]  # It does not begin a sentence.
    return replace(step, host=host, manual=in_words(step.manual), why=in_words(step.why))
