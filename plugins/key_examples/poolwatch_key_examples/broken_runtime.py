from itertools import groupby

from poolwatch.sdk import Count, Finding, KeyDetector, Pattern, listed

FAILED = r"singularity output was (?!.*(?:could not open image|image format not recognized))"
WORKED = r"singularity test returns 0\b"


class BrokenRuntime(KeyDetector):
    """A machine's Apptainer fails for several owners in a row."""

    group_by, unit = ["machine"], "job"
    alert_advice = "Run `apptainer test` on a sound image there, and drain it until that works."
    patterns = {"sif_failed": Pattern(FAILED, "starter"), "sif_worked": Pattern(WORKED, "starter")}
    owners: Count = 2

    def check(self, machine):
        failed, worked = machine.notes["sif_failed"], machine.notes["sif_worked"]
        streaks = groupby(failed, key=lambda note: worked.between(end=note.time))
        for notes in reversed([list(streak) for _, streak in streaks]):
            owners = sorted({note.fields["owner"] for note in notes} - {""})
            if len(owners) >= self.owners and len(notes) >= 3:
                yield Finding(
                    summary=f"No container of {listed(owners)} could start on {machine.name}.",
                    advice=self.alert_advice, cause="container_runtime", evidence=notes,
                    count=len(notes) if len(notes) < len(failed) else failed.total,
                    ongoing=not worked.between(start=notes[-1].time),
                )  # fmt: skip
                break
