"""The text and the attachments of a saved mail, and the text of a web page."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from poolwatch.logs.decoding import decode
from poolwatch.model.errors import TooLarge

if TYPE_CHECKING:
    from email.message import Message

MOST_MAIL_BYTES = 64 << 20
_MOST_MAIL_LINES = 1_000_000
_MOST_GROUPS = 200
"""Of parts in one mail. They may nest, and the library reads each a level further down."""
_GROUP = re.compile(rb"(?i)^content-type:\s*+(?:multipart|message)/", re.MULTILINE)
_FIRST_HEADER = re.compile(
    rb"From \S+ .*\d\d:\d\d|(?i:From|To|Subject|Date|Received|Return-Path|Delivered-To|Reply-To"
    rb"|Message-ID|MIME-Version|Content-Type|Authentication-Results|(?:X|ARC|DKIM|List)-[\w-]+):\s"
)
_NEXT_MAIL = re.compile(rb"^(?=From \S+ .{0,60}\d\d:\d\d.{0,20}\r?\n[\w-]+: )", re.MULTILINE)
_PAGE = re.compile(rb"\s*(?:<!--.{0,300}?-->\s*)?<(?:!doctype html|html)", re.I | re.DOTALL)


class Body(NamedTuple):
    """Decoded text, and the bytes of the file that it came from."""

    text: str
    start: int
    end: int


def is_mail(head: bytes) -> bool:
    return _FIRST_HEADER.match(head) is not None


def is_page(head: bytes) -> bool:
    return _PAGE.match(head) is not None


def bodies(content: bytes) -> list[Body] | None:
    """None if the file is plain text, which needs no decoding."""
    if is_page(content):
        return [Body(_text_of_page(decode(content)), 0, len(content))]
    parts = list(_parts(content)) if is_mail(content) else []
    if not any("content-type" in part or "content-transfer-encoding" in part for part in parts):
        return None
    found, position = [], 0
    for part in parts:
        if part.get_content_maintype() == "text" and not part.get_filename():
            data = _payload(part)
            try:
                text = data.decode(part.get_content_charset() or "utf-8")
            except (LookupError, ValueError):
                text = decode(data)
            written = str(part.get_payload())
            opening = written[:200].encode("ascii", "replace").partition(b"?")[0]
            position = max(content.find(opening, position), position)
            text = _text_of_page(text) if part.get_content_subtype() == "html" else text
            found.append(Body(text, position, position + max(len(written), len(data))))
            position += len(written)
    return found


def attachments(content: bytes) -> Iterator[tuple[str, bytes]]:
    for part in _parts(content):
        if name := part.get_filename():
            yield name, _payload(part)


def _payload(part: "Message") -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _parts(content: bytes) -> Iterator["Message"]:
    from email import message_from_bytes

    if len(content) > MOST_MAIL_BYTES or content.count(b"\n") > _MOST_MAIL_LINES:
        raise TooLarge(
            f"a mail is over {MOST_MAIL_BYTES >> 20} MiB or {_MOST_MAIL_LINES:,} lines; save the "
            "logs from it"
        )
    for mail in filter(None, _NEXT_MAIL.split(content)):
        if len(_GROUP.findall(mail)) > _MOST_GROUPS:
            raise TooLarge(f"a mail has over {_MOST_GROUPS} groups of parts; save the logs from it")
        yield from _leaves(message_from_bytes(mail))


def _leaves(part: "Message") -> Iterator["Message"]:
    inner: list[Message] = part.get_payload() if part.is_multipart() else []  # type: ignore[assignment]
    if part.get_content_subtype() == "alternative":
        # All say the same, and the plainest comes first. Some programs leave that one empty.
        inner = [one for one in inner if one.is_multipart() or _payload(one).strip()][:1]
    if not part.is_multipart():
        yield part
    for one in inner:
        yield from _leaves(one)


def _text_of_page(html: str) -> str:
    from poolwatch.logs.paste.page import text_of_page  # It is slow to import, and seldom needed.

    return text_of_page(html)
