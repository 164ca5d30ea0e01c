"""Values as a settings file gives them."""

from datetime import timedelta

from poolwatch.settings.values import show_duration


def as_written(value: object) -> object:
    return show_duration(value) if isinstance(value, timedelta) else value
