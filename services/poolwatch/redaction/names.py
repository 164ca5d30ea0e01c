"""A value that follows a name such as `password`, as in settings, JSON, headers and flags.

Error messages use the same words ("token: file not found"), so the less a name and the sign after
it say that a secret follows, the more the value must look like one.
"""

import re

from poolwatch.redaction.rule import MASK, Rule

_PASSWORD = r"pass(?:word|wd|phrase)|secret"
_KEY = (
    r"(?:api|access|account|auth|client|customer|encryption|license|master|private|secret|session"
    r"|shared|signing|storage|subscription|trans)[_.-]?key(?:[_-]?id)?"
)
SECRET_WORDS = rf"{_PASSWORD}|{_KEY}|token|signature|credential|cookie"
_SHORT_WORDS = r"(?:^|[_.-])(?:pass|pwd|sig|authz?)$|[_-]key$"
_PARTS = ("pass", "secret", "token", "key", "signature", "credential", "cookie", "pwd", "auth")
"""Every such name has one of these, or ends in `sig`."""
# These name where a secret is kept or how it is used, and not the secret.
_ABOUT_A_SECRET = (
    r"(?:file|dir|directory|path|name|type|methods?|version|lifetime|expires?|expiry|expiration"
    r"|timeout|issuer|audience|scopes?|endpoint|authentication)$"
    r"|(?:^|\.)sec_(?!.*(?:password|token|secret)$)|tokeniz"
)

_QUOTE = r"""\\*+["']|&quot;|&#34;"""
_NAME_AND_SIGN = (
    rf"(?<![\w.-])(?=[\w.-]*?(?i:{'|'.join(_PARTS)}|sig))(?P<name>[\w.-]++)(?P<quote>{_QUOTE})?"
    r"(?P<sign> *+=>\s*+| *+=(?![=?!]) *+|%3[Dd]|[ \t]*+:(?!:)(?(quote)\s*+|[ \t]*+)| ++(?:is )?)"
    r"(?P<scheme>(?i:bearer|basic|digest|negotiate|ntlm|oauth|token|sharedkey"
    r"|aws|(?:aws|goog)4-\w{3,5}-sha256) ++)?"
)
_VALUE = (
    r"""[bu]?"(?>(?:[^"\\\n]|\\.)*)"?|[bu]?'(?>(?:[^'\\\n]|\\.|'(?=\w))*)'?"""
    r"""|(\\++["']|&quot;|&#34;).*?(?:\1|$)|\[[^\]]*+\]?\w*+|\{[^}]*+\}?\w*+"""
    # A comma or semicolon ends the value only before a space, a quote or the next name.
    r"""|(?>(?:[^\s,;]|[,;](?![\s"']|$|[A-Za-z][\w-]{2,40}+=[^=\s]))+)"""
)
_COOKIES = r"[^\s=;]{1,100}+=[^\s;]*+(?>(?:; ?[^\s=;]{1,100}+=[^\s;]*+)*)"

_END = r"""(?=[.:,;)}\]'"]*+(?:\s|$)|,["'])"""
_NO_VALUE = rf"""{re.escape(MASK)}|(?i:true|false|null|none|undefined|""|''){_END}"""
_START_OF_A_MESSAGE = (
    r"\((?:errno|os error)\b|-?\d{1,5}:[A-Za-z]|[A-Z_]{2,30}:-?\d{1,5}:|Input/output "
    r"|(?i:an?|access|argument|authentication|bad|can't|cannot|connection|could|denied|disk|does"
    r"|empty|error|expired|failed|file|flag|has|incorrect|invalid|is|missing|must|no|not|open"
    r"|operation|option|or|permission|read|read-only|required|requires|stat|the|too|unable"
    rf"|unknown|was|wrong){_END}"
)
_PATH_OR_NUMBER = (
    r"""["']?(?:(?:~|\.\.?)?/[a-z._-]{2,30}[/'"]|[a-z]{2,10}://"""
    rf"|(?:[\w-]{{1,60}}+\.(?:use|top|json|jwt|pem|txt)|\d{{1,5}}){_END})"
)
# Nothing marks the end of a bare password, so its words go on until the message seems to.
_MORE_WORDS = (
    r"(?>(?: (?!(?i:was|were|is|has|does|did|could|cannot|not|failed|refused|rejected|denied"
    r"|expired|invalid|incorrect|for|from|while)\b)"
    r"""[^\s,;:=|"'(<\[{-][^\s,;:=|"]*+(?![:=]))*)"""
)
_SENTENCE = r"(?:[A-Z]?[a-z'/-]{1,15}|[A-Z]{2,5})[:,]? ++[\w(/'\"]"
_RANDOM = (
    r"""["']?(?:[\w+-]{1,12}[/+_.-]){0,3}?"""
    r"(?:(?=[A-Za-z]{0,40}+\d)(?=\d{0,40}+[A-Za-z])[A-Za-z0-9]{16}|[0-9a-f]{8}-[0-9a-f]{4}-)"
    r"|(?=\w{0,8}[A-Z])[A-Za-z0-9][A-Za-z0-9+/]{39}(?![\w./-])"  # An AWS secret key.
)
_LIKE_A_PASSWORD = r"""["'](?![\s/])|(?=[A-Za-z]{1,30}+[\d!$%*])[^\s@]{6,60}+(?!\S)"""


def names_a_secret(name: str) -> bool:
    """Whether a variable or setting of this name would hold one."""
    name = name.lower()
    telling = re.search(rf"{SECRET_WORDS}|{_SHORT_WORDS}", name)
    return bool(telling) and not re.search(_ABOUT_A_SECRET, name)


def _without_values(text: str) -> str:
    pieces, done = [], 0
    position, next_name = 0, re.compile(_NAME_AND_SIGN, re.ASCII).search
    while found := next_name(text, position):
        position = found.end("sign")
        if _secret_follows(found) and (value := _value_after(found)):
            pieces += [text[done : value.start()], MASK]
            position = done = value.end()
    return "".join([*pieces, text[done:]])


def _value_after(found: re.Match[str]) -> re.Match[str] | None:
    name = found["name"].lower()
    pattern = f"{_COOKIES}|" * name.endswith("cookie") + _VALUE
    if re.search(rf"(?:{_PASSWORD})$", name) and found["sign"].strip() in (":", "="):
        # In `PASSWORD=a b`, as in a shell, the space ends the value.
        pattern += _MORE_WORDS * (found["sign"] != "=")
    return re.compile(pattern, re.ASCII | re.MULTILINE).match(found.string, found.end())


def _secret_follows(found: re.Match[str]) -> bool:
    text, name, sign = found.string, found["name"].lower(), found["sign"].strip()

    def value_is(pattern: str) -> bool:
        return re.compile(pattern, re.ASCII).match(text, found.end()) is not None

    is_header = name.endswith("authorization") and (sign == ":" or found["scheme"] is not None)
    if not (is_header or name == "key" or names_a_secret(name)) or value_is(_NO_VALUE):
        return False
    if name == "key":
        return value_is(_RANDOM)
    is_json = sign == ":" and found["quote"] and value_is(_QUOTE)
    if is_json or sign in ("=", "=>", "%3D", "%3d"):
        return bool(re.search(SECRET_WORDS, name)) or not value_is(_PATH_OR_NUMBER)
    # Here the name must end in the telling word, which DC_START_TOKEN_REQUEST does not.
    if not (is_header or re.search(rf"(?:{SECRET_WORDS})s?$|[_-](?:key|pass)$", name)):
        return False
    if value_is(_START_OF_A_MESSAGE):
        return False
    is_file_or_host = text.endswith(("/", "\\", "@"), 0, found.start())
    is_password = re.search(rf"(?:{_PASSWORD})$", name) is not None and not is_file_or_host
    if sign != ":" and not name.startswith("--"):
        return value_is(_RANDOM) or (is_password and value_is(_LIKE_A_PASSWORD))
    if is_password or found["scheme"]:
        return not value_is("--")
    is_noun = is_file_or_host or re.fullmatch(r"[a-z]+", name) is not None
    return not (value_is(rf"--|{_PATH_OR_NUMBER}") or (is_noun and value_is(_SENTENCE)))


def _without_compared(text: str) -> str:
    """As in `TARGET.Token == "x"`, which HTCondor quotes in errors and in hold reasons."""
    string, equals = r'"(?>(?:[^"\\\n]|\\.){1,300})"', r" *+(?:==|!=|=[?!]=|is(?:nt)?\b|,) *+"
    name = rf"(?:my\.|target\.)?\w{{0,40}}?(?:{SECRET_WORDS})s?\b"
    # A comma compares only in a call, as in `stringListMember(Token, "a,b")`.
    first = rf'(?i)(\b{name}(?! *+,){equals}|\w\( *+{name} *+, *+)"(?>(?:[^"\\\n]|\\.)+)"?'
    text = re.sub(first, rf'\1"{MASK}"', text)
    second = rf"(?i){string}(?=(?! *+,){equals}{name}| *+, *+{name} *+\))"
    return re.sub(second, f'"{MASK}"', text)


def _without_elements(text: str) -> str:
    """As in the XML with which S3 refuses a request. It repeats the request, also in hex."""

    def mask(element: re.Match[str]) -> str:
        secret = names_a_secret(element[2]) or element[2].startswith("CanonicalRequest")
        return element[1] + MASK if secret else element[0]

    return re.sub(r"(<([A-Za-z][\w-]*+)>)[^<]++(?=</|(?<=[\w=]{16})$)", mask, text)


RULES = (
    Rule((*_PARTS, "canonicalrequest", "sig>"), _without_elements),
    # `sig` alone would be found in "signal" and "assigned", which are in many lines.
    Rule((*_PARTS, *(f"sig{sign}" for sign in "= %\"'\\&")), _without_values),
    Rule(_PARTS, _without_compared),
)
