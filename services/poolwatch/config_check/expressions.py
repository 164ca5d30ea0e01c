"""Parses and tries out the ClassAd expressions of a configuration."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import count, product
from typing import Any

from poolwatch.ads import library, syntax
from poolwatch.config_check.conditions import truth
from poolwatch.config_check.config import Config, Definition, Value
from poolwatch.config_check.knobs import reader_of
from poolwatch.config_check.macros import macros, substitute

# A backslash escapes a quote, unless that quote ends the expression, as in "C:\".
_STRING_OR_COMMENT = re.compile(
    r"""(//[^\n]*|/\*.*?(?:\*/|$))|'[^'"\n]*'|"(?>\\"(?!$)|[^"])*(?:"|($))""", re.DOTALL
)
# Not a grammar: each of these is a mistake wherever it stands. They give the words for a refusal
# by HTCondor's parser, and where that is not installed they are all that is found.
_SLIPS = (
    ("[\u201c\u201d\u2018\u2019]", 'it has a typographic quote, where a plain " is needed'),
    ('"', "a quote is not closed"),
    ("#", "a # after a value does not begin a comment"),
    (r"\$\{", "a macro is written $(NAME), with round brackets"),
    (r"\$\(", "a $( ) holds more than a name and a plain fallback, so it is not expanded"),
    ("\u00a0", "it has a no-break space"),
    (r"\\", "it has a backslash that does not end its line"),
    (r"^[^\[]*(?<![=!<>?])=(?![=?!])", "it has a single =, where == compares"),
    (r"(^|\(|&&|\|\|)\s*+(&&|\|\|)|[-+*<>=!,;&|]\s*+($|\))", "an operator lacks one of its sides"),
)
# What a macro that cannot be expanded might stand for.
_STAND_INS = ("x", "", "&& x", "x &&")
_MOST_UNKNOWN = 4
# HTCondor's parser recurses for each of these, and a few thousand would overflow the stack.
_MOST_OPERATORS = 2_000


def live_expressions(config: Config) -> Iterator[tuple[Definition, Value]]:
    """Each knob that a daemon parses as an expression, with its value for that daemon."""
    named = {
        f"{stem}_{item.upper()}"
        for stem in (
            "SYSTEM_PERIODIC_HOLD",
            "SYSTEM_PERIODIC_RELEASE",
            "SYSTEM_PERIODIC_REMOVE",
            "SYSTEM_PERIODIC_VACATE",
            "SUBMIT_REQUIREMENT",
        )
        for item in config.get(f"{stem}_NAMES", "SCHEDD").items
    }
    published = {item.upper() for item in published_attributes(config)}
    for definition in config.live():
        knob = definition.knob
        daemon = reader_of(knob) or ("SCHEDD" if knob in named else "STARTD" * (knob in published))
        overridden = not definition.prefix and config.find(f"{daemon}.{knob}")
        if daemon and not overridden:
            value = config.value(definition, definition.prefix or daemon)
            if value.text:
                yield definition, value


def published_attributes(config: Config) -> list[str]:
    lists = (config.get(name, "STARTD") for name in ("STARTD_ATTRS", "STARTD_EXPRS"))
    return [item for value in lists for item in value.items]


def code(text: str, string: str = "0") -> str:
    """The expression without comments, and with 0 for each string and unexpanded macro."""
    text = substitute(text, lambda _: "0")
    return _STRING_OR_COMMENT.sub(
        lambda match: " " if match[1] else string if match[2] is None else match[0], text
    )


def slip(text: str) -> str:
    """A mistake that shows without a parser."""
    bare = code(text).replace("\n", " ").strip(" \t")
    found = next((why for pattern, why in _SLIPS if re.search(pattern, bare)), "")
    return found or unbalanced(bare)


def unbalanced(text: str) -> str:
    bare = code(text)
    for opening, closing in ("()", "[]", "{}"):
        if surplus := bare.count(opening) - bare.count(closing):
            return f"a {closing} is missing" if surplus > 0 else f"a {closing} closes nothing"
    return ""


@lru_cache(maxsize=1024)
def _parses(text: str) -> bool:
    choices = product(_STAND_INS, repeat=len(list(macros(text))))
    return any(_parse(_filled(text, choice)) is not None for choice in choices)


def fault(text: str) -> str:
    """Why the expression does not parse. Nothing, if it does or may."""
    if not _fit_for_library(text) or len(list(macros(text))) > _MOST_UNKNOWN:
        return slip(text)
    return "" if _parses(text) else slip(text) or "HTCondor's parser refuses it"


def _fit_for_library(text: str) -> bool:
    return library.available() and len(re.findall(r"[^\w\s]", code(text))) <= _MOST_OPERATORS


def evaluate(text: str, slot: Mapping[str, Any], job: Mapping[str, Any]) -> Any:
    """The value in the slot's ad, or None if it cannot be had."""
    if not _fit_for_library(text) or fault(text) or (tree := _parse(text)) is None:
        return None
    classad = library.classad()
    try:
        return tree.eval(classad.ClassAd(dict(slot)), classad.ClassAd(dict(job)))
    except classad.ClassAdException:
        return None


def number(value: Value) -> float | None:
    if not value.exact:
        return None
    # Durations are mostly written as products, and those need no library.
    if re.fullmatch(r"[\s(]*-?[\d.]{1,12}[\s)]*(\*[\s(]*[\d.]{1,12}[\s)]*)*", value.text):
        factors = re.findall(r"-?[\d.]+", value.text)
        if all(re.fullmatch(r"-?(\d+\.?\d*|\.\d+)", factor) for factor in factors):
            return math.prod(map(float, factors))
    found = evaluate(value.text, {}, {})
    return float(found) if type(found) in (int, float) else None


def boolean(value: Value) -> bool | None:
    if not value.exact:
        return None
    plain = truth(value.text)
    if plain is not None or syntax.references(value.text) or syntax.functions(value.text):
        return plain
    found = evaluate(value.text, {}, {})
    return found if isinstance(found, bool) else None


def _filled(text: str, stand_ins: tuple[str, ...]) -> str:
    index = count()
    return substitute(text, lambda _: stand_ins[next(index)])


def _parse(text: str) -> Any:
    classad = library.classad()
    line = _STRING_OR_COMMENT.sub(lambda match: " " if match[1] else match[0], text)
    line = re.sub(r'\\"$', '"', line).replace("\n", " ")
    try:
        # Configuration has the old syntax for strings. Its parser stops quietly at the first
        # thing that it cannot use, unless brackets make it read on. No text closes both kinds.
        classad.parseOne(f"x = {{{line}}}\n", classad.ParserType.Old).lookup("x")
        return classad.parseOne(f"x = ({line})\n", classad.ParserType.Old).lookup("x")
    except (KeyError, ValueError, classad.ClassAdException):
        return None
