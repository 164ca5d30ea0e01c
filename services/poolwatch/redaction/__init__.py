"""Masks secrets. Text from logs, ads and configuration passes through here as it is read."""

from poolwatch.redaction.expressions import (
    is_secret_attribute,
    is_secret_setting,
    redact_expression,
    redact_setting,
)
from poolwatch.redaction.rule import MASK
from poolwatch.redaction.text import is_plain, redact, redact_fragment

__all__ = [
    "MASK",
    "is_plain",
    "is_secret_attribute",
    "is_secret_setting",
    "redact",
    "redact_expression",
    "redact_fragment",
    "redact_setting",
]
