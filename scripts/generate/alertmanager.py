"""The sample Alertmanager configuration. Inhibitions come from each detector's `explained_by`."""

from collections.abc import Iterator, Sequence

from poolwatch.sdk import PoolDetector
from scripts.generate import built_in

_START = """\
# A sample, made by `python -m scripts.generate`.
# Its receivers send nothing until you give them an address: see docs/alerts.md.
route:
  receiver: team
  # Not by machine, so that a storm is one message. A machine that joins it sends it again.
  group_by: [alertname, pool, detector, cause]
  # Long enough for the alert of a root cause to arrive and inhibit those of its effects.
  group_wait: 2m
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      group_wait: 30s
      repeat_interval: 4h
    - matchers: [severity="info"]
      receiver: nobody

receivers:
  - name: pager
  - name: team
  - name: nobody

# Only warnings are ever inhibited, so a critical alert always gets through.
inhibit_rules:
  - source_matchers: [alertname=~"Poolwatch.+", severity="critical", detector!=""]
    target_matchers: [alertname=~"Poolwatch.+", severity="warning"]
    equal: [pool, detector, cause, machine]
  - source_matchers: [alertname="PoolwatchWidespread"]
    target_matchers: [alertname=~"Poolwatch.+", severity="warning"]
    equal: [pool, detector, cause]

  # A cause, and then its effects: on the same machine, unless the cause is about the whole pool.
"""
_END = """
  - source_matchers: [alertname=~"Poolwatch(NoWorker|PartitionsUnowned|NoLogs)"]
    target_matchers: [alertname=~"Poolwatch(ShipperSilent|Lagging)"]
    equal: [pool]
  - source_matchers: [alertname=~"Poolwatch(CollectorDown|ManagerSilent)", severity="critical"]
    target_matchers: [alertname="PoolwatchShipperSilent"]
    equal: [pool]
  - source_matchers: [alertname="PoolwatchStaleAd", cause="host_unreachable", machine!=""]
    target_matchers: [alertname="PoolwatchShipperSilent"]
    equal: [pool, machine]
"""


def render() -> str:
    return _START + "".join(_inhibitions()) + _END


def _inhibitions() -> Iterator[str]:
    detectors = built_in.detectors()
    for name, detector in detectors.items():
        for source, causes in detector.explained_by.items():
            # An unknown cause may be anything, so its alert must get through.
            known = [cause for cause in causes if cause != "unknown"]
            if known or not causes:
                yield _inhibition(source, name, known, of_pool=False)
                # Such a detector may name a machine or the pool, which only its findings show.
                if issubclass(detectors[source], PoolDetector):
                    yield _inhibition(source, name, known, of_pool=True)


def _inhibition(source: str, target: str, causes: Sequence[str], of_pool: bool) -> str:
    about = 'about="pool"' if of_pool else 'machine!=""'
    matchers = ['alertname=~"Poolwatch.+"', f'detector="{target}"', 'severity="warning"']
    matchers += [f'cause=~"{"|".join(causes)}"'] if causes else []
    equal = ["pool", *["machine"] * (not of_pool), *["cause"] * (not causes)]
    return (
        f'  - source_matchers: [alertname=~"Poolwatch.+", detector="{source}", {about}]\n'
        "    target_matchers:\n"
        + "".join(f"      - {matcher}\n" for matcher in matchers)
        + f"    equal: [{', '.join(equal)}]\n"
    )
