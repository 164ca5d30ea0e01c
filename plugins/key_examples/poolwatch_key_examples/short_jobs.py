from datetime import timedelta

from poolwatch.sdk import Count, Counter, Finding, KeyDetector, KeyNote, RunEnded, WakeAt, burst


class ShortJobs(KeyDetector):
    """An owner floods the pool with very short jobs."""

    group_by, wakes_on, unit = ["owner"], {RunEnded}, "job"
    alert_advice = "Each job costs the schedd a shadow. Ask the owner to put more work in each."
    jobs: Count = 50
    shorter_than: timedelta = timedelta(seconds=10)
    window: timedelta = timedelta(hours=1)
    seen = Counter("Jobs that were very short.", labels=["owner"])

    def notes_of(self, job):
        for run in job.runs:
            if run.outcome == "completed" and run.executed and run.duration < self.shorter_than:
                yield KeyNote("short", run)

    def check(self, owner):
        notes = owner.notes["short"]
        yield self.seen.reach(notes.total, owner=owner.name)
        if burst(notes, self.jobs, self.window):
            yield WakeAt(quiet := notes[-1].time + self.window)
            yield Finding(
                summary=f"{owner.name} ran {notes.total:,} jobs that each ended within seconds.",
                advice=self.alert_advice, cause="short_jobs", confidence="confirmed",
                count=notes.total, evidence=notes, ongoing=owner.now < quiet,
            )  # fmt: skip
