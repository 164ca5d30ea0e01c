"""One step of a remedy. What comes from logs stays data in it."""

import re
import shlex

from msgspec import Struct

from poolwatch.redaction import MASK

_PLAIN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@:/+-]{0,254}")


class UnsafeText(ValueError):
    """Text from a log that no quoting would keep from changing what a step does."""


def plain(value: object) -> str:
    """The value, if it means nothing to a shell, a ClassAd string or HTCondor's configuration."""
    if not _PLAIN.fullmatch(text := str(value)):
        raise UnsafeText(text)
    return text


def _quoted(value: object) -> str:
    text = str(value)
    # A program takes a leading dash for an option, and a terminal acts on control characters.
    if not text or text[0] == "-" or not text.isprintable() or MASK in text:
        raise UnsafeText(text)
    return shlex.quote(text)


def _filled(template: str, values: list[str]) -> str:
    """Only `{}` is a place, as awk and ClassAds have braces of their own."""
    parts = template.split("{}") if values else [template]
    if len(parts) != len(values) + 1:
        raise TypeError(f"{template!r} has {len(parts) - 1} places for {len(values)} values")
    return "".join(part + value for part, value in zip(parts, [*values, ""], strict=True))


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thing to do on `host`. It has exactly one of `command`, `config` and `manual`.

    A `command` is for root's shell, `config` is lines for the end of the host's HTCondor
    configuration, and `manual` is for a person. `why` says what the step does or should show.
    """

    host: str
    command: str = ""
    config: str = ""
    manual: str = ""
    why: str = ""

    def in_words(self) -> str:
        """All of it but what is to be copied."""
        if self.manual:
            return f"On {self.host}: {self.manual}"
        verb = "run" if self.command else "add to the end of the configuration"
        return f"{self.why} On {self.host}, {verb}:".lstrip()

    @classmethod
    def run(cls, host: str, command: str, *values: object, why: str = "") -> "Step":
        """Each `{}` becomes one value, quoted as one word of the shell."""
        return cls(host=host, command=_filled(command, list(map(_quoted, values))), why=why)

    @classmethod
    def configure(cls, host: str, lines: str, *values: object, why: str = "") -> "Step":
        """Each `{}` becomes one value. Configuration has no quoting, so each must be `plain`."""
        return cls(host=host, config=_filled(lines, list(map(plain, values))), why=why)

    @classmethod
    def by_hand(cls, host: str, what: str) -> "Step":
        return cls(host=host, manual=what)
