"""The sample Alertmanager configuration. Inhibitions come from each detector's `explained_by`."""

from collections.abc import Iterator, Sequence

from scripts.generate import built_in

_START = """\
# A sample, made by `python -m scripts.generate`.
# Its receivers send nothing until you give them an address: see docs/alerts.md.
route:
  receiver: team
  group_by: [alertname, pool, detector, cause]
  # Long enough for the alert of a root cause to arrive and inhibit those of its effects.
  group_wait: 2m
  group_interval: 15m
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
    equal: [pool, detector, cause]

  # A cause, and then its effects.
"""
_END = """
  - source_matchers: [alertname=~"Poolwatch(NoWorker|PartitionsUnowned|NoLogs)"]
    target_matchers: [alertname=~"Poolwatch(ShipperSilent|Lagging)"]
    equal: [pool]
  - source_matchers: [alertname=~"Poolwatch(CollectorDown|ManagerSilent)", severity="critical"]
    target_matchers: [alertname="PoolwatchShipperSilent"]
    equal: [pool]
"""


def render() -> str:
    return _START + "".join(_inhibitions()) + _END


def _inhibitions() -> Iterator[str]:
    for name, detector in built_in.detectors().items():
        for source, causes in detector.explained_by.items():
            # An unknown cause may be anything, so its alert must get through.
            known = [cause for cause in causes if cause != "unknown"]
            if known or not causes:
                yield _inhibition(source, name, known)


def _inhibition(source: str, target: str, causes: Sequence[str]) -> str:
    matchers = ['alertname=~"Poolwatch.+"', f'detector="{target}"', 'severity="warning"']
    matchers += [f'cause=~"{"|".join(causes)}"'] if causes else []
    return (
        f'  - source_matchers: [alertname=~"Poolwatch.+", detector="{source}"]\n'
        "    target_matchers:\n"
        + "".join(f"      - {matcher}\n" for matcher in matchers)
        + f"    equal: [pool{'' if causes else ', cause'}]\n"
    )
