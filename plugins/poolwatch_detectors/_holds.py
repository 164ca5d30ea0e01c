"""A hold in words."""

from poolwatch.sdk import Hold


def what_happened(hold: Hold) -> str:
    what = hold.meaning
    if what and hold.file:
        return f"{what} ({hold.file})"
    return what or hold.reason or "the logs give no reason"
