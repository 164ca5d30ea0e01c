"""Removes secrets and terminal controls from log text before anything else sees it."""

import re

MASK = "[redacted]"

_PRIVATE_ATTRIBUTES = (
    r"\w{0,30}ClaimId\w{0,10}|Capability|TransferKey|_condor_priv\w{0,60}"
    r"|(?:Orig)?(?:Arguments|Args|Environment|Env)\d?"
)
_SECRET_WORDS = r"password|passwd|secret|token|api[_-]?key|access[_-]?key|signature|credentials?"

# Each pattern keeps its first group and masks the rest of the match.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # A claim id: the oldest ones are a credential as a whole, so all after the address goes.
        r"(>|&gt;)#\d+#\d+(?:#(?:\[[^\]\n]{0,2000}\]|\[\S*)?[\w.+/=]*)?",
        # The same where the address was cut off or wrapped away.
        r"()#\d{9,10}#\d+#(?:\[[^\]\n]{0,2000}\])?[\w.+/=]*",
        r"()\[(?:Encryption|Integrity|CryptoMethods)=[^\]\n]{0,2000}\]\w*",
        rf"(\b(?:{_PRIVATE_ATTRIBUTES})\"? ?=(?![=?!]) ?).*",
        r"(About to exec \S+ ).+",
        r"(\bwith arguments ).+?(?=: \(errno|$)",
        r"(KEYPRINTF:? ).+",
        r"()\beyJ[\w-]{8,}(?:\.[\w-]*){0,4}",
        r"(\b(?:Bearer|Authorization: Basic) )[\w.~+/=-]{8,}",
        r"(://)[^\s/]{1,2000}(?=@)",
        r"(://[^\s?]{1,2000}\?)[^\s'\"]+",
        rf"((?:{_SECRET_WORDS})\w{{0,20}} ?=(?![=?!]) ?)(?:\"[^\"\n]*\"|'[^'\n]*'|[^\s,;]+)",
    )
]
_ADDRESS_PARAMETERS = re.compile(r"\?addrs=[\w.\[\]+-]*(?:&(?:alias|sock)=[\w.-]*|&noUDP)*>")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def redact(text: str) -> str:
    """`text` with claim ids, tokens, URL credentials, arguments and environments masked."""
    if _may_hold_secret(text):
        for secret in _SECRETS:
            text = secret.sub(r"\1" + MASK, text)
    return text if text.isprintable() else _CONTROLS.sub("\ufffd", text)


def clean(raw: str) -> str:
    """Safe text from log bytes that were decoded one to one, as Latin-1."""
    if not raw.isascii():
        try:
            raw = raw.encode("latin-1").decode()
        except UnicodeError:
            raw = raw.encode("latin-1").decode("cp1252", "replace")
    return redact(raw)


def _may_hold_secret(text: str) -> bool:
    # Nearly every line is plain, and these tests cost a fiftieth of the patterns.
    if "#" in text or "://" in text or "eyJ" in text:
        return True
    if "=" in text and _ADDRESS_PARAMETERS.sub("", text).replace("pid = ", "").count("="):
        return True
    lowered = text.lower()
    return (
        "about to exec" in lowered
        or "arguments " in lowered
        or "bearer " in lowered
        or "basic " in lowered
        or "keyprintf" in lowered
    )
