"""Text as a search compares it: without case or accents, and split where its script has no spaces.

Each character of such a script is a token, so a word is found as a phrase and no dictionary is needed.
An index holds what `fold` returns, so a change here needs a new version of its format.
"""

import re
import unicodedata

# Thai, Lao, Myanmar and Khmer; kana; Han. Korean has spaces, but joins particles to its words.
_HANGUL = "\uac00-\ud7a3"
UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    f"\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff{_HANGUL}"
)
_THAI_MARKS = "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e"
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u065f\ufe00-\ufe0f]")
_CHARACTER = re.compile(f"([{UNSPACED}][{_THAI_MARKS}]*)")
# No word runs across these. A mere line end does not count, as it may fall inside a word.
_GAP = re.compile(
    rf"(?<=[{UNSPACED}])\s*+[、。,.;:!?()・「」]++\s*+(?=[{UNSPACED}])|(?<=[{_HANGUL}])\s+(?=[{_HANGUL}])"
)
_GAP_TOKEN = " \ue000 "


def plain(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return unicodedata.normalize("NFC", bare).replace("\u0131", "i")


def fold(text: str | None) -> str:
    text = plain(text or "")
    return text if text.isascii() else " ".join(_CHARACTER.split(_GAP.sub(_GAP_TOKEN, text)))
