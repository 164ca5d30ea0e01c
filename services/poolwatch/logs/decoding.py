"""Turns bytes into text. HTCondor names no encoding, and copies users' bytes as they are."""

import codecs

from poolwatch.redaction import redact

BLANKS = " \t\n"
"""What to strip from text that is not yet decoded. `strip()` would take 0x85 and 0xA0 too, which
are the last bytes of some letters in UTF-8."""
_AS_WINDOWS_1252 = {0xDC00 + b: bytes([b]).decode("cp1252", "replace") for b in range(0x80, 0x100)}


def decode(data: bytes) -> str:
    """UTF-8, where each byte that is no part of a UTF-8 character is taken for Windows-1252."""
    try:
        return data.decode()
    except UnicodeError:
        return data.decode(errors="surrogateescape").translate(_AS_WINDOWS_1252)


def decode_file(content: bytes) -> str:
    """A whole file or its start, which may be UTF-16 or have a byte order mark."""
    if encoding := utf16_form(content[:512]):
        return content.decode(encoding, "replace")
    return decode(content.removeprefix(codecs.BOM_UTF8))


def utf16_form(head: bytes) -> str:
    """The codec, if a file starts as UTF-16 does, which is how PowerShell redirects output."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for encoding, zeros, letters in (
        ("utf-16-le", head[1::2], head[::2]),
        ("utf-16-be", head[::2], head[1::2]),
    ):
        if len(head) >= 40 and not any(zeros) and all(letters):
            return encoding
    return ""


def clean(raw: str) -> str:
    """Decoded and redacted text from log bytes that were read one to a character, as Latin-1."""
    return redact(raw if raw.isascii() else decode(raw.encode("latin-1")))
