"""Removes secrets and terminal controls from any text."""

import re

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


def is_plain(text: str) -> bool:
    """Whether there is surely nothing to remove. It is quickest on many lines at once."""
    outline = _outline(text)
    return "\0" not in outline and not any(map(outline.__contains__, _WORDS))


def redact(text: str) -> str:
    """`text` with its secrets masked. A second call changes nothing."""
    if is_plain(text):
        return text
    if not text.isprintable():
        text = re.sub(_CONTROLS, "\ufffd", text)
    # One mask can bring the parts of another secret together. Only contrived text keeps doing so.
    for _ in range(_MOST_PASSES):
        before, outline = text, _outline(text)
        for rule in RULES:
            if any(map(outline.__contains__, rule.words)):
                text = rule.apply(text)
        if text == before:
            return text
    return MASK


def redact_fragment(text: str) -> str:
    """For clean text of unknown origin, which may be the rest of a secret whose start is gone."""
    return re.sub(_MIGHT_BE_SECRET, MASK, text)


def _outline(text: str) -> str:
    """What the rules' words are looked for in."""
    folded = text.encode(errors="surrogatepass").translate(_FOLDED)
    if len(folded) > 500:
        # Most lines of a log differ only in digits, so little is left to search.
        folded = b"\n".join(set(folded.split(b"\n")))
    return folded.decode().replace("?addrs=", "")  # Nearly every address has this question mark.
