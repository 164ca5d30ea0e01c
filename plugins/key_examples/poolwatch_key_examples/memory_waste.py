from datetime import timedelta

from poolwatch.sdk import Count, Finding, KeyDetector, KeyNote, RunEnded, WakeAt, burst


class MemoryWaste(KeyDetector):
    """An owner's jobs ask for ten times the memory that they use."""

    group_by, wakes_on, unit = ["owner"], {RunEnded}, "job"
    alert_advice = "Ask the owner to lower request_memory to a little over what the jobs use."
    jobs: Count = 20
    least_mb: Count = 1024  # A smaller request keeps no other job from running.
    window: timedelta = timedelta(hours=12)

    def notes_of(self, job):
        for run in job.runs:
            if run.outcome == "completed" and run.exit_code == 0 and run.usage:
                asked, used = run.usage.requested.memory, run.usage.used.memory
                if asked and used and asked >= max(10 * used, self.least_mb):
                    yield KeyNote("wasteful", run, amounts={"asked": asked, "used": used})

    def check(self, owner):
        if burst(notes := owner.notes["wasteful"], self.jobs, self.window):
            asked, used = (f"{notes.sums[name] / notes.total:,.0f}" for name in ("asked", "used"))
            yield WakeAt(quiet := notes[-1].time + self.window)
            yield Finding(
                summary=f"{notes.total} jobs of {owner.name} asked for {asked} MB and used {used}.",
                advice=self.alert_advice, cause="request_memory", confidence="confirmed",
                count=notes.total, evidence=notes, ongoing=owner.now < quiet,
            )  # fmt: skip
