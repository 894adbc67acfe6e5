"""What a person meant by a piece of text: whether it is an address, and which. No I/O."""

import re
import unicodedata
from functools import cache

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff\x1a]")
# Joiners are letters in Persian and Indic names, so they go only where they touch ASCII or an end.
_STRAY_JOINER = re.compile("(?<![^ -~])[\u200c\u200d]+|[\u200c\u200d]+(?![^ -~])")
_BULLET = re.compile(r"(?:[-*+>–—]\s+|[•·◦▪‣]\s*|\(?\d{1,7}[.):]?\s+|\[[ xX]\]\s+){1,3}")
_LINK = re.compile(r"\[[^\]]*\]\((\S+)(?: \"[^\"]*\")?\)|(?i:=HYPERLINK)\(\"([^\"]+)\".*\)")
_CLOSERS = {'"': '"', "'": "'", "`": "`", "<": ">", "(": ")", "“": "”", "‘": "’", "„": "“", "«": "»"}
_NOTE = re.compile(r"\s(?:#|//\s|[-–—]\s)")
_BETWEEN_URLS = re.compile(r"(\?.*)|[,;|](?=https?://)")  # a query may hold URLs
_SCHEME = re.compile(r"https?:", re.IGNORECASE)
_AUTHORITY = re.compile(
    r"(?:(?P<user>[^/?#\\]*)@)?"
    r"(?P<host>\[[0-9a-fA-F:.]+\]|[^\s/?#\\:@,;|*'\"`()<>\[\]{}!$&+=]+)"
    r"(?P<port>:\d{0,5})?(?:[/?#\\]|\Z)"
)
_IPV4 = re.compile(r"(?:0|[1-9]\d{0,2})(?:\.(?:0|[1-9]\d{0,2})){3}")
_DAMAGED = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")
_OTHER_SCHEMES = {"mailto", "tel", "fax", "sms", "sip", "xmpp", "urn", "doi"}
_PRIVATE_ENDINGS = {"example", "test", "invalid", "localhost", "local", "internal", "lan", "corp", "home"}
_SECRET = re.compile(r"(?<=//).*(?=@)|^(?!mailto:|.*//.*@)[^:@]*:.*(?=@)", re.DOTALL)
_NOT_A_PORT = re.compile(r"(//[^/:\s\[]*:)[^/\s]*[^/\s\d].*", re.DOTALL)  # a password cut short of its @
_SHOWN = 100


def visible(text: str) -> str:
    """The text without the spaces and invisible marks that come along when it is pasted."""
    if not text.isascii() or "\x1a" in text:
        text = _STRAY_JOINER.sub("", _INVISIBLE.sub("", text)).replace("\u00a0", " ")
    return text.strip()


def composed(text: str) -> str:
    """macOS may save "é" as "e" and an accent, which in a URL would name another page."""
    return unicodedata.normalize("NFC", text)


def is_comment(text: str) -> bool:
    return text.startswith(("#", "// ", "; ", '"#'))


def unwrapped(text: str) -> str:
    """The text without a list's bullet, the quotes or brackets round it, and separators after it."""
    text = composed(visible(text))
    if bullet := _BULLET.match(text):
        text = text[bullet.end() :]
    text = text.rstrip(",;| \t")
    if link := _LINK.fullmatch(text):
        text = link[1] or link[2]
    for _ in range(3):
        if len(text) < 2 or _CLOSERS.get(text[0]) != text[-1]:
            break
        text = text[1:-1].strip()
    return text


def has_scheme(text: str) -> bool:
    return _SCHEME.match(text) is not None


def is_garbled(text: str) -> bool:
    """Whether this is UTF-8 that was read as Windows-1252, as in a list that was joined from both."""
    try:
        return not text.isascii() and bool(text.encode("cp1252").decode())
    except UnicodeError:
        return False


def address(text: str) -> tuple[str, bool] | None:
    """The text as a URL, and whether its scheme was guessed; None if it is not meant as one."""
    if _DAMAGED.search(text) or is_garbled(text):
        return None
    if scheme := _SCHEME.match(text):
        parts = _AUTHORITY.match(text[scheme.end() :].lstrip("/\\"))
        doubled = parts and parts["host"].lower() in ("http", "https")
        return (text, False) if parts and not doubled else None
    text = text.removeprefix("//")
    parts = _AUTHORITY.match(text)
    if not parts or not _is_host(parts["host"], with_port=len(parts["port"] or "") > 2):
        return None
    if (user := parts["user"]) is not None:
        name, colon, _ = user.partition(":")
        if not colon or " " in user or name.lower() in _OTHER_SCHEMES:
            return None  # an e-mail address
    return "https://" + text, True


def addresses_on(line: str) -> list[str]:
    """What to try as addresses on one line of a plain list."""
    line = visible(line)
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
    if not _LINK.fullmatch(line):
        line = _NOTE.split(line, maxsplit=1)[0]
    text = unwrapped(line)
    words = [unwrapped(word) for word in _BETWEEN_URLS.sub(r"\1 ", text).split()]
    if len(words) < 2:
        return [text]
    if all(map(address, words)):
        return words
    if line[0] in _CLOSERS and address(text):
        return [text]
    if has_scheme(words[0]) and not any(map(has_scheme, words[1:])):
        if words[0].endswith("/") or words[0].count("/") == 2 or "  " in text or "\t" in text:
            return words[:1]  # a note follows
        if "?" in words[0] or re.search(r"/|\.\w{2,5}$", words[-1]):
            return [text]  # the URL itself has a space
    return []


def shown(text: str) -> str:
    """The text for a message: short, with no password, and with nothing that a terminal would obey."""
    text = _NOT_A_PORT.sub(r"\1***", _SECRET.sub("***", text[:5000].strip()))
    return '"' + escaped(text[:_SHOWN]) + ('..."' if len(text) > _SHOWN else '"')


def escaped(text: str) -> str:
    """An invisible character may be the very fault, so it is spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _is_host(name: str, *, with_port: bool) -> bool:
    """With no scheme, a name needs a real top-level domain: "notes.txt" and "J.Smith" have none."""
    if name.startswith("[") or _IPV4.fullmatch(name) or name.lower() == "localhost":
        return True
    *labels, ending = name.lower().removesuffix(".").split(".")
    if not all(labels) or not ending[:1].isalpha():
        return False
    if not labels:
        return with_port and name.islower() and name not in _OTHER_SCHEMES
    return with_port or ending in _PRIVATE_ENDINGS or ending.startswith("xn--") or ending in _endings()


@cache
def _endings() -> frozenset[str]:
    from tldextract import TLDExtract  # slow to import, and most lists have schemes

    suffixes = TLDExtract(suffix_list_urls=(), cache_dir=None).tlds
    return frozenset(suffix.rpartition(".")[2] for suffix in suffixes)
