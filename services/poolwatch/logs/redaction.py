"""Removes secrets and terminal controls from log text before anything else sees it."""

import re

MASK = "[redacted]"

_PRIVATE_ATTRIBUTES = (
    r"\w{0,30}ClaimId\w{0,10}|Capability|TransferKey|_condor_priv\w{0,60}"
    r"|(?:Orig)?(?:Arguments|Args|Environment|Env)\d?"
)
_SECRET_WORDS = r"password|passwd|secret|token|api[_-]?key|access[_-]?key|signature|credentials?"
_SESSION = r"(?:\[[^\]\n]*+\]?)?[\w.+/=]*"
_EXEC_ERRORS = r"\(errno=\d|(?:No such file or directory|Permission denied|Exec format error)\b"
_SET_TO = r" *+=(?![=?!]) *+"

# Each pattern keeps its first group and masks the rest of the match. None may fail after reading
# far ahead, which would make it quadratic. It is tried only on text that has one of its words.
_SECRETS = (
    # A claim id: the oldest ones are a credential as a whole, so all after the address goes.
    (("#",), rf"(>|&gt;)#\d++(?:#\d*+(?:#{_SESSION})?)?"),
    # The same where the address was cut off or wrapped away.
    (("#",), rf"()#\d{{9,10}}#\d++(?:#{_SESSION}|(?![\w.]))"),
    (("[",), rf"()(?=\[(?:Encryption|Integrity|CryptoMethods)=){_SESSION}"),
    (
        ("claimid", "capability", "transferkey", "_condor_priv", "arg", "env"),
        rf"(?i)(\b(?:{_PRIVATE_ATTRIBUTES})\"?{_SET_TO}).*",
    ),
    ((" to exec ",), r"(?s)((?:About|wrapper \S{1,300}) to exec ++\S++ ++).+"),
    (("with arguments ",), rf"(?s)(\bwith arguments )(?:.+(?=: (?:{_EXEC_ERRORS}))|.+)"),
    (("args: ", "arguments: ", " to run: "), r"(?s)(\b(?:Args|arguments|Attempting to run): ).+"),
    (("_process(",), r"(?s)(Create_Process\([^,()\s]*+[, ])(?:.+(?=, \.\.\.\) failed)|.+)"),
    (("keyprintf",), r"(KEYPRINTF:? ).+"),
    (("eyj",), r"()\beyJ[\w-]{8,}(?:\.[\w-]*){0,4}"),
    (
        ("bearer ", "basic "),
        r"(\b(?:[Bb]earer|[Aa]uthorization: Basic) )(?![a-z]+\b)[\w.~+/=-]{8,}",
    ),
    (
        ("passw", "secret", "token", "key", "signature", "credential"),
        rf"(?i)((?:{_SECRET_WORDS})\w{{0,20}}+{_SET_TO})(?:\"[^\"\n]*\"|'[^'\n]*'|[^\s,;]+)",
    ),
)
_URL = re.compile(r"://[^\s'\"]+")
# Whatever `_SECRETS` or `_URL` would mask has a `#`, one of these, or a telling `=`.
_SIGNS = (
    "://",
    "eyJ",
    " to exec ",
    "rguments",
    "Args: ",
    " run: ",
    "ss(",
    "NTF",
    "earer ",
    "Basic ",
)
_TELLING_EQUALS = re.compile(r"=(?<!\?addrs=)(?<!&alias=)(?<!&sock=)(?<! pid =)")
_PLAIN_BYTES = bytes([*b"\t\n", *range(0x20, 0x7F)]).replace(b"#", b"")
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"
_MIGHT_BE_SECRET = r"(?<==)\S+|(?<=#)\S+|(?<![\w+])(?=[A-Za-z+]*+\d)[A-Za-z0-9+]{16,}"


def is_plain(text: str) -> bool:
    """Whether there is surely nothing to remove. It is quickest on many lines at once."""
    if not text.isascii() or text.encode().translate(None, _PLAIN_BYTES):
        return False
    return not (any(map(text.__contains__, _SIGNS)) or _TELLING_EQUALS.search(text))


def redact(text: str) -> str:
    """`text` with claim ids, tokens, URL credentials, arguments and environments masked."""
    if is_plain(text):
        return text
    text = _URL.sub(_without_credentials, text)
    lowered = text.lower()
    for words, secret in _SECRETS:
        if any(map(lowered.__contains__, words)):
            text = re.sub(secret, r"\1" + MASK, text)
    return text if text.isprintable() else re.sub(_CONTROLS, "\ufffd", text)


def clean(raw: str) -> str:
    """Safe text from log bytes that were decoded one to one, as Latin-1."""
    if not raw.isascii():
        try:
            raw = raw.encode("latin-1").decode()
        except UnicodeError:
            raw = raw.encode("latin-1").decode("cp1252", "replace")
    return redact(raw)


def redact_fragment(text: str) -> str:
    """For clean text of unknown origin, which may be the rest of a secret whose start is gone."""
    return re.sub(_MIGHT_BE_SECRET, MASK, text)


def _without_credentials(url: re.Match[str]) -> str:
    address, asks, query = url[0].partition("?")
    address = re.sub(r"://[^/]*@", f"://{MASK}@", address)
    # A password may hold a slash. A host with a dot and a port is not taken for one.
    address = re.sub(r"^://(?![\w-]++\.[\w.-]++:\d++/)[^/:@\[]*+:.*@", f"://{MASK}@", address)
    return address + asks + (MASK if query else "")
