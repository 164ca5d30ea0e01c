"""The one kind of error that is shown without a traceback."""

START_ANEW = "start shippers and workers anew under another --pool"
"""The only remedy for topics that can no longer be trusted."""


class UserError(Exception):
    """Something that the user can put right. The message is one line: the cause, then the fix."""


class NewerFormat(UserError):
    """Only a later release can read this."""

    def __init__(self, what: str, version: int) -> None:
        super().__init__(f"{what} has format {version}, from a newer poolwatch; upgrade")


class TooLarge(UserError):
    """An input is past a limit. The others can still be used."""
