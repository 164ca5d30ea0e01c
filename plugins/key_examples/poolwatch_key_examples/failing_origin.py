import re
from datetime import timedelta

from poolwatch.sdk import Count, Finding, JobHeld, KeyDetector, KeyNote, WakeAt, burst, plural

ORIGIN = re.compile(r"URL file = [\w+]+://(?:[^/@\s]*@)?([\w.-]+)")
USERS_FAULT = re.compile(r"(?i)(?:error|status|code|HTTP)\W+40[134]\b|not found|no such file")


class FailingOrigin(KeyDetector):
    """Transfers keep failing at one origin or cache."""

    group_by, wakes_on, unit = ["origin"], {JobHeld}, "transfer"
    alert_advice = "Try one of the URLs from an execute host, and tell those who run the server."
    failures: Count = 10
    window: timedelta = timedelta(hours=1)

    def notes_of(self, job):
        for hold in job.holds:
            if (url := ORIGIN.search(hold.reason)) and not USERS_FAULT.search(hold.reason):
                yield KeyNote("failed", hold, {"origin": url[1].lower()})

    def check(self, origin):
        if burst(notes := origin.notes["failed"], self.failures, self.window):
            yield WakeAt(quiet := notes[-1].time + self.window)
            yield Finding(
                summary=f"{plural(notes.total, 'transfer')} failed at {origin.name}.",
                advice=self.alert_advice, cause="origin_fails", count=notes.total,
                evidence=notes, ongoing=origin.now < quiet,
            )  # fmt: skip
