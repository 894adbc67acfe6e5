"""What a reply tells its reader, in headers or meta elements: robots directives, redirects, refreshes."""

import re

# Directives that take a value. Any other word before a colon names an agent.
_VALUED = frozenset(["unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"])
_PREFIX = re.compile(r"\s*+([a-z*][\w.*/-]*+)\s*+:")
_WORD = re.compile(r"[\w-]++(?:\s*+:\s*+[\w-]*+)?")
_TOKEN = re.compile(r"[A-Za-z0-9_-]*")
# WHATWG HTML 4.2.5.3, "shared declarative refresh steps".
_REFRESH = re.compile(
    r"\s*+(?=[0-9.])([0-9]*+)[0-9.]*+(?:\Z|(?=[;,\s])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.*))", re.I | re.S | re.A
)
_COMMENT = re.compile(r"\([^()]*+\)")
_COMPATIBLE = re.compile(r"compatible;\s*+([\w-]++)")
_IN_COMMENT = re.compile(r"[(;]\s*+(\d*+[a-z][\w-]*(?:bot|crawler|spider)\b|[a-z][\w-]*+(?=/\d))")
_PRODUCT = re.compile(r"(?<!\S)(\d*+[a-z][\w-]*+)(?:/(?!/)|(?!\S))")
_BROWSER_WORDS = re.compile(
    r"mozilla|applewebkit|gecko|presto|version|mobile|safari|(headless)?chrom(e|ium)|crios|firefox|fxios"
    r"|edg(e|a|ios)?|opera|opr|msie|trident|samsungbrowser|ubuntu"
)
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")


def product_token(agent: str) -> str:
    """`egor` for `Egor/1.0 (+https://...)`: the name that sites address (RFC 9309 2.2.1)."""
    found = _TOKEN.match(agent.strip())
    return found[0].lower() if found else ""


def crawler_names(user_agent: str) -> list[str]:
    """The names by which a site's owner, seeing this User-Agent in a log, would address the crawler.

    That is its first product, unless it is dressed as a browser: then whatever it has that browsers lack.
    """
    names = [product_token(text := user_agent.lower())]
    if _BROWSER_WORDS.fullmatch(names[0]):
        in_comments = _COMPATIBLE.findall(text) or _IN_COMMENT.findall(text)
        names = in_comments + _PRODUCT.findall(_COMMENT.sub(" ", text))
    # RFC 9309 2.2.1: a name has no digits, so "User-agent: MJ12bot" addresses "mj". Leading ones stay,
    # or "360Spider" would have no name.
    names = [found[0] for name in names if (found := re.match(r"\d*+\D+", name))]
    return [name for name in names if not _BROWSER_WORDS.fullmatch(name)]


def meta_directives(content: str) -> set[str]:
    """The words of a robots meta element, with `none` spelt out."""
    words = set(_WORD.findall(content.lower()))
    return words | {"noindex", "nofollow"} if "none" in words else words


def header_directives(values: list[bytes], token: str) -> set[str]:
    """The words of X-Robots-Tag for the agent. A prefix holds until the next, or the header's end."""
    words: set[str] = set()
    for value in values:
        applies = True
        for piece in value.decode("latin-1").lower().split(","):
            if (prefix := _PREFIX.match(piece)) and prefix[1] not in _VALUED:
                applies = prefix[1] in ("*", "robots") or prefix[1].partition("/")[0] == token
                piece = piece[prefix.end() :]
            if applies:
                words |= meta_directives(piece)
    return words


def parse_refresh(content: str) -> tuple[int, str] | None:
    """The whole seconds of delay and the URL as written, which is "" for a reload."""
    found = _REFRESH.match(content)
    if not found:
        return None
    target = found[2] or ""
    if target.startswith(("'", '"')):
        target = target[1:].partition(target[0])[0]
    return int(found[1].lstrip("0")[:9] or 0), target


def header_url(value: bytes) -> str:
    """A header that holds a URL. Browsers escape raw bytes one by one, whatever their encoding."""
    try:
        return value.decode()  # gives the same escapes, and keeps an international host name
    except UnicodeDecodeError:
        return _HIGH_BYTE.sub(lambda found: b"%%%02X" % found[0][0], value).decode()
