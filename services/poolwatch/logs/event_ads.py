"""A job event in XML or JSON form, as attributes."""

from typing import Any

from poolwatch.logs.decoding import decode
from poolwatch.logs.parser import TEXT_LIMIT
from poolwatch.redaction import redact

_TEXTS = (
    "MyType", "EventTime", "SubmitHost", "ExecuteHost", "SlotName", "StartdName",
    "RunRemoteUsage", "Owner", "AcctGroup", "AccountingGroup",
    "Reason", "HoldReason", "Message", "ErrorMsg", "DisconnectReason",
)  # fmt: skip
REASONS = _TEXTS[-5:]


def read_ad(raw: str) -> dict[str, Any] | None:
    """The attributes, with no text but what events use, or None if the ad is damaged."""
    import orjson  # Few logs have these forms, and every command's start would pay for it.

    text = decode(raw.encode("latin-1"))
    try:
        ad = _from_xml(text) if text.startswith("<") else orjson.loads(text.rstrip(", \t\n"))
    except (ValueError, SyntaxError):
        return None
    if not isinstance(ad, dict):
        return None
    texts = {
        name: redact(value[: TEXT_LIMIT * 4])[:TEXT_LIMIT]
        for name in _TEXTS
        if isinstance(value := ad.get(name), str)
    }
    return {name: value for name, value in ad.items() if isinstance(value, int | float)} | texts


def _from_xml(text: str) -> dict[str, Any]:
    from xml.etree import ElementTree

    ad: dict[str, Any] = {}
    for attribute in ElementTree.fromstring(text):
        for value in attribute:
            if value.tag == "i":
                ad[attribute.get("n", "")] = int(value.text or "")
            elif value.tag == "r":
                ad[attribute.get("n", "")] = float(value.text or "")
            elif value.tag == "b":
                ad[attribute.get("n", "")] = value.get("v") == "t"
            elif value.tag == "s":
                ad[attribute.get("n", "")] = value.text or ""
    return ad
