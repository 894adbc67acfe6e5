"""Words, their stems, and the language that they are in."""

import re
import unicodedata
from functools import cache

_LEAST_SAMPLE, _SAMPLE = 60, 20_000  # characters
_ISO_CODES = {"iw": "he", "jw": "jv", "un": "", "xx": "", "xxx": "", "zzp": ""}  # where CLD2 has its own


@cache
def _word() -> re.Pattern[str]:
    # To `re`, the vowel signs of Indic scripts and other combining marks are not part of a word.
    marks = "".join(c for c in map(chr, range(0x300, 0x10000)) if unicodedata.category(c)[0] == "M")
    run = rf"[^\W_]++(?:[{marks}]++[^\W_]*+)*+"
    return re.compile(rf"{run}(?:'{run})*+")


def words_in(text: str) -> list[str]:
    """Runs of letters and digits, in lower case. An apostrophe inside one is part of it."""
    return _word().findall(unicodedata.normalize("NFC", text).lower().replace("’", "'"))


def stems_of(words: list[str]) -> list[str]:
    """By Porter's algorithm of 1980, which is for English."""
    from Stemmer import Stemmer

    stems: list[str] = Stemmer("porter").stemWords(words)  # a stemmer may not be shared between threads
    return stems


def guess_language(text: str) -> str:
    """By CLD2, which weighs each script by itself, so Latin names do not outvote the Chinese around them."""
    import pycld2

    if len(text) < _LEAST_SAMPLE:
        return ""
    start = max(0, (len(text) - _SAMPLE) // 2)  # the ends hold menus, names and references
    sample = "".join(c if c.isprintable() else " " for c in text[start : start + _SAMPLE])  # it refuses those
    code = str(pycld2.detect(sample, isPlainText=True, bestEffort=True)[2][0][1]).partition("-")[0]
    return _ISO_CODES.get(code, code)
