"""Says where a plugin's counts may be too low."""

from poolwatch.model.words import plural
from poolwatch.registry.plugins import Plugins
from poolwatch.reports.partitions import Stages
from poolwatch.state.notes import NOTES_KEPT


def shortfalls(plugins: Plugins, stages: Stages) -> list[str]:
    saved = [stage.store.saved for stage in stages.values()]

    def total(name: str) -> int:
        return round(sum(s.ledger.counters.get(name, 0) + s.gauges.get(name, 0) for s in saved))

    notes = []
    for name, found in plugins.detectors.items():
        notes += [
            f"The detector {name} saw only the latest {NOTES_KEPT} of the pool's {count:,} notes "
            f"called {called}, so it may have counted too few. A KeyDetector counts them all."
            for called, count in found.health.notes_missed.items()
        ]
        if dropped := total(f"keys_dropped|{name}"):
            notes.append(
                f"The detector {name} reached its limit of {plugins.settings.retention.keys:,} "
                f"keys and dropped {dropped:,}, so it may have counted too few. Raise "
                "retention.keys."
            )
        if waiting := total(f"notes_without_key|{name}"):
            names = found.detector.group_by
            hint = " The SchedLog names a job's owner." * ("owner" in names)
            notes.append(
                f"The detector {name} left out {plural(waiting, 'note')} whose "
                f"{' or '.join(names)} no log gave.{hint}"
            )
    return notes
