"""Whether an expression can tell one job from another."""

import re

from poolwatch.ads import syntax
from poolwatch.config_check.attributes import job_references
from poolwatch.config_check.config import Config
from poolwatch.config_check.expressions import code
from poolwatch.config_check.macros import substitute

# Each operand is brought down to one sign: J if it depends on the job, S for a string, 0 for zero,
# and K for anything else.
_OPERAND = re.compile(r'""|\.?\d[\w.]*|[A-Za-z_][\w.]*(\s*(?=\())?', re.ASCII)
_INNERMOST = re.compile(r"(F?)\(([^()]*)\)")
_TEST = re.compile(r"(?>=[?!]=|[^&|?:,()])+")
_STRING_ARITHMETIC = re.compile(r"S[-+*/]|[-+*/]S|[-+*/][JK](=[?!]?=|!=)S")
_PRODUCT = re.compile(r"[JK0](\*[JK0])+")
_DEEPEST = 100


def multiplies_a_string(text: str) -> bool:
    """As in `Dept == "x" * 10`, which is `Dept == ("x" * 10)`, and so an error."""
    return bool(_STRING_ARITHMETIC.search(_signs(text, set())))


def depends_on_job(text: str, config: Config) -> bool:
    signs = _signs(text, {ref.name.lower() for ref in job_references(text, config)})
    for _ in range(_DEEPEST):
        signs, found = _INNERMOST.subn(lambda match: _reduced(match[2], bool(match[1])), signs)
        if not found:
            break
    return _reduced(signs, False) == "J"


def _signs(text: str, of_job: set[str]) -> str:
    def sign(match: re.Match[str]) -> str:
        word = match[0].lower()
        if word == '""':
            return "S"
        if word.rstrip() in ("is", "isnt"):
            return "=?="
        if match[1] is not None:
            return "F"
        if word == "false" or not word.strip("0."):
            return "0"
        named = syntax.references(word)
        return "J" if named and named[0].name in of_job else "K"

    bare = code(substitute(text, lambda _: "1"), string='""')
    return "".join(_OPERAND.sub(sign, bare).split())


def _reduced(flat: str, in_call: bool) -> str:
    flat = _TEST.sub(lambda test: "K" if _STRING_ARITHMETIC.search(test[0]) else test[0], flat)
    flat = _PRODUCT.sub(lambda product: "0" if "0" in product[0] else product[0], flat)
    if not in_call and (flat == "0" or (flat.startswith("0&&") and not re.search(r"[|?]", flat))):
        return "0"
    return "J" if "J" in flat else "K"
