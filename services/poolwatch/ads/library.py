"""The one place that imports `classad2`, which is optional and slow to load."""

import warnings
from typing import Any

from poolwatch.ads import AdsUnavailable

# HTCondor 24.0 warns on import of a host with no configuration, which ClassAds do not need.
warnings.filterwarnings("ignore", "The environment variable CONDOR_CONFIG is unset")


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
