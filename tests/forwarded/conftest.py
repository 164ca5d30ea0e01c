from types import SimpleNamespace

import pytest

from poolwatch.files import senders, streams


@pytest.fixture
def clock(monkeypatch):
    """Stands in for the wall clock of forwarded logs. Add to `now` to let them fall quiet."""
    fake = SimpleNamespace(now=streams.time.time(), time=lambda: fake.now)
    for module in senders, streams:
        monkeypatch.setattr(module, "time", fake)
    return fake
