"""A history that is added to a machine's state is bounded, and split into episodes."""

from datetime import UTC, datetime, timedelta
from typing import get_args, get_origin

import pytest
from msgspec.structs import fields

from poolwatch.model.evidence import Evidence
from poolwatch.model.history import History, Occurrence
from poolwatch.state.machines.machine import MachineState
from poolwatch.state.machines.view import restarts

FIRST = datetime(2026, 1, 1, tzinfo=UTC)
SECOND = FIRST + timedelta(days=3)
NAMES = [
    field.name
    for field in fields(MachineState)
    if get_origin(field.type) is list and get_origin(get_args(field.type)[0]) is History
]


@pytest.mark.parametrize("name", NAMES)
def test_it_is_named_in_histories_and_in_restarts(name):
    state = MachineState(FIRST, "ep1")
    for time in FIRST, SECOND:
        line = Evidence(time, "ep1", "StartLog", 0, "")
        getattr(state, name).append(History((Occurrence(line),), 1, time))
    assert getattr(state, name) in state.histories()
    assert restarts(state) == [SECOND]
