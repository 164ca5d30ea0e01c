"""Removes secrets and terminal controls from any text."""

import re
from itertools import islice

from poolwatch.redaction import names, shapes, urls
from poolwatch.redaction.rule import MASK

# URLs come before names, so that `https://token:x@host` keeps its host.
RULES = (*shapes.HTCONDOR_RULES, *urls.RULES, *names.RULES, *shapes.TOKEN_RULES)
_WORDS = tuple({word: None for rule in RULES for word in rule.words})
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"
# Letters go to lower case, digits to 0, and each byte that is not printable ASCII to NUL.
_FOLDED = re.sub(rb"\d", b"0", re.sub(rb"[^\t\n -~]", b"\0", bytes(range(256)))).lower()
_MIGHT_BE_SECRET = r"(?<==)\S+|(?<=#)\S+|(?<![\w+])(?=[A-Za-z+]*+\d)[A-Za-z0-9+]{16,}"
_MOST_PASSES = 4
_MOST_KNOWN, _LONGEST_KNOWN = 1000, 400
_known_plain: set[bytes] = set()
"""Folded lines that need no search. No word spans lines, so each stands for itself."""


def is_plain(text: str) -> bool:
    """Whether there is surely nothing to remove. It is quickest on many lines at once."""
    # Most lines of a log differ only in digits, so few are left to search.
    lines = _folded_lines(text) - _known_plain
    if not lines:
        return True
    outline = _outline(lines)
    if "\0" in outline or any(map(outline.__contains__, _WORDS)):
        return False
    if len(_known_plain) >= _MOST_KNOWN:
        _known_plain.clear()
    _known_plain.update(line for line in islice(lines, _MOST_KNOWN) if len(line) <= _LONGEST_KNOWN)
    return True


def redact(text: str) -> str:
    """`text` with its secrets masked. A second call changes nothing."""
    if is_plain(text):
        return text
    if not text.isprintable():
        text = re.sub(_CONTROLS, "\ufffd", text)
    # One mask can bring the parts of another secret together. Only contrived text keeps doing so.
    for _ in range(_MOST_PASSES):
        before, outline = text, _outline(_folded_lines(text))
        for rule in RULES:
            if any(map(outline.__contains__, rule.words)):
                text = rule.apply(text)
        if text == before:
            return text
    return MASK


def redact_fragment(text: str) -> str:
    """For clean text of unknown origin, which may be the rest of a secret whose start is gone."""
    return re.sub(_MIGHT_BE_SECRET, MASK, text)


def _folded_lines(text: str) -> set[bytes]:
    return set(text.encode(errors="surrogatepass").translate(_FOLDED).split(b"\n"))


def _outline(folded: set[bytes]) -> str:
    """What the rules' words are looked for in."""
    # Nearly every address has this question mark.
    return b"\n".join(folded).decode().replace("?addrs=", "")
