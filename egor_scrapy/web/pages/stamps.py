"""Dates and times, which a server or a mirror stamps on pages that are otherwise the same."""

import re

_MAX_STAMPS = 10  # a page with more is a timetable or a log, and the dates are its content
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
# Each form is matched from a digit on, as that makes the search quick; what leads up to it is cut after.
_STAMP = re.compile(
    r"[0-9](?<![0-9].)(?:[0-9]{0,3}(?::[0-5][0-9]){1,2}(?:\.[0-9]+)?(?: ?[ap]m\b|z\b)?"
    r"|[0-9]{3}[-/][0-9]{1,2}[-/][0-9]{1,2}t?|[0-9]?[./][0-9]{1,2}[./][0-9]{4}"
    rf"|[0-9]?(?:st|nd|rd|th)?(?: {MONTH})?,? (?:19|20)[0-9][0-9]\b)"
)
_LEAD = re.compile(rf"\b{_DAY}(?:{MONTH} )?\Z")


def without_stamps(text: str) -> str:
    """`text` is in lower case."""
    *pieces, last = _STAMP.split(text, _MAX_STAMPS + 1)
    if not pieces or len(pieces) > _MAX_STAMPS:
        return text
    return " ".join([*(_without_lead(piece) for piece in pieces), last])


def _without_lead(piece: str) -> str:
    lead = _LEAD.search(piece, max(len(piece) - 24, 0))
    return piece[: lead.start()] if lead else piece
