"""The one place that imports `classad2`, which is optional and slow to load."""

from typing import Any

from poolwatch.ads import AdsUnavailable


def classad() -> Any:
    try:
        import classad2
    except ImportError:
        raise AdsUnavailable(
            "matching ads, and reading -long or -xml output, needs HTCondor's ClassAd library, "
            "which is the `ads` extra; install it beside poolwatch with `pip install htcondor`"
        ) from None
    return classad2


def available() -> bool:
    try:
        classad()
    except AdsUnavailable:
        return False
    return True
