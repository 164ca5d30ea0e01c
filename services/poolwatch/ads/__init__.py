"""Why does it not match? Sets job ads against slot ads with HTCondor's own evaluator."""

from poolwatch.model.errors import UserError


class AdsUnavailable(UserError):
    """The optional `ads` extra is not installed."""
