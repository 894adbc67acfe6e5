"""The one spelling of a URL that the known list keeps."""

import codecs
import re
import string
from collections.abc import Iterable

from ada_url import join_url

# Jobs record this. Raise it when a URL that was normal stops being so.
URL_FORM_VERSION = 1
MAX_URL_LENGTH = 16384

# Left out because they often select content: sid, id, s, ref, source, session, token.
DEFAULT_DROP_PARAMS: tuple[str, ...] = (
    *("jsessionid", "phpsessid", "aspsessionid*", "asp.net_sessionid", "cfid", "cftoken"),
    *("oscsid", "zenid", "sessid"),
    *("utm_*", "gclid", "gclsrc", "dclid", "gbraid", "wbraid", "gad_source", "srsltid", "_ga", "_gl"),
    *("fbclid", "igshid", "msclkid", "twclid", "ttclid", "yclid", "li_fat_id", "_openstat"),
    *("mc_cid", "mc_eid", "mkt_tok", "_hsenc", "_hsmi", "__hssc", "__hstc", "__hsfp", "hsctatracking"),
    *("pk_campaign", "pk_kwd", "pk_source", "pk_medium", "mtm_*", "vero_id", "oly_anon_id", "oly_enc_id"),
)

# Text that WHATWG parsing leaves as it is, given that it holds no "/.". Escapes and ";" are left
# out, so such a URL needs no more work than a look at the names in its query.
_PATH_AND_QUERY = r"[A-Za-z0-9/._~!$&()*+,=:@-]*+(?:\?[A-Za-z0-9/._~!$&()*+,=:@?-]*+)?+"
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_HOST = rf"(?:(?:[a-z0-9-]++\.)*+[a-z][a-z0-9-]*+|{_OCTET}\.{_OCTET}\.{_OCTET}\.{_OCTET})"
_PORT = r"(?::(?!80/|443/)(?:[1-5][0-9]{4}|[1-9][0-9]{0,3}|6[0-4][0-9]{3})|)"
_plain_url = re.compile(rf"https?://{_HOST}{_PORT}/{_PATH_AND_QUERY}").fullmatch
_plain_path = re.compile(_PATH_AND_QUERY).fullmatch
_plain_from_root = re.compile(r"/(?!/)[A-Za-z0-9/._~!$&()*+,=:@-]{0,2000}+").fullmatch
# Such a reference leads to the same place from every page of a folder, as "?a=1" does not.
_names_a_path = re.compile(r"https?://|[^\x00- ?:#]++(?:\?|\Z)").match
_MEMO_BYTES, _MEMO_ENTRY_BYTES = 8 << 20, 150

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_ESCAPE = re.compile(r"(%[0-9A-Fa-f]?)?%([0-9A-Fa-f]{2})")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_PATH_PARAM = re.compile(r";([^;/=]*)=[^;/]*")


def normalize(url: str, base: str | None = None) -> str | None:
    """As `as_written`, with each escape in its one spelling."""
    href = as_written(url, base)
    if href and "%" in href:
        href = _ESCAPE.sub(_normal_escape, href)
    return href if href and len(href) <= MAX_URL_LENGTH else None


def as_written(url: str, base: str | None = None) -> str | None:
    """`url` in WHATWG form, less fragment and credentials; None unless it is http or https."""
    try:
        # The Python binding has no cheaper way to parse, and nothing resolves against about:blank.
        href = join_url(_scalars(base) if base else "about:blank", _scalars(url))
    except ValueError:
        return None
    if not href.startswith(("http://", "https://")):
        return None
    href = href.partition("#")[0]
    if "@" in href:
        scheme, _, authority, rest = href.split("/", 3)
        href = f"{scheme}//{authority.rpartition('@')[2]}/{rest}"
    return href


def origin_of(url: str) -> str:
    """`http://host:port/`, with the slash, of a normalised URL."""
    return url[: url.find("/", 8) + 1]


def host_of(url: str) -> str:
    """The host of a normalised URL, with no port, brackets or final dot."""
    authority = url.split("/", 3)[2]
    if authority[0] == "[":
        return authority[1 : authority.index("]")]
    host = authority.partition(":")[0]
    return host.removesuffix(".") or host


def folder_of(url: str) -> str:
    path = url.partition("?")[0]
    return path[: path.rfind("/") + 1]


class UrlForm:
    """Normalises URLs and drops the parameters that do not choose a page."""

    def __init__(self, drop_params: Iterable[str] = DEFAULT_DROP_PARAMS) -> None:
        names = {name.lower() for name in drop_params if name}
        self._names = frozenset(name for name in names if not name.endswith("*"))
        self._prefixes = tuple(name[:-1] for name in names if name.endswith("*"))
        # By folder and encoding, where references led: a site's pages repeat their menus.
        self._memos: dict[tuple[str, str], dict[str, str]] = {}
        self._memo_bytes = 0

    def url(self, url: str, base: str | None = None) -> str | None:
        if _plain_url(url) and "/." not in url and "xn--" not in url and len(url) <= MAX_URL_LENGTH:
            return self._without_query_params(url) if "?" in url else url
        normal = normalize(url, base)
        if normal and ";" in normal:
            path, mark, query = normal.partition("?")
            kept = _PATH_PARAM.sub(self._kept_path_param, path)
            if kept != path:
                normal = normalize(kept + mark + query)  # "/..;jsessionid=1" has become a dot segment
        return self._without_query_params(normal) if normal and "?" in normal else normal

    def links(self, base: str, hrefs: Iterable[str], encoding: str = "utf-8") -> set[str]:
        """Where the `hrefs` of a page in `encoding` lead. Those that lead to no web page are left out."""
        plain = _plain_url(base) and "/." not in base and self.url(base)
        # The folders above the page, nearest first; a page with an odd URL takes the slow path.
        folders = _folders(plain) if plain else []
        found: set[str] = set()
        root = folders[-1][:-1] if folders and len(folders[-1]) < 2000 else ""
        if self._memo_bytes > _MEMO_BYTES:
            self._memos, self._memo_bytes = {}, 0
        if (memo := self._memos.get(key := (folders[0] if folders else base, encoding))) is None:
            memo = self._memos[key] = {}
            self._memo_bytes += len(key[0]) + 3 * _MEMO_ENTRY_BYTES
        for href in hrefs:
            if (url := memo.get(href)) is None:
                if root and _plain_from_root(href) and "/." not in href:
                    found.add(root + href)
                    continue
                url = self._plain_link(folders, href) if folders else None
                if url is None:
                    url = self.url(href if href.isascii() else _encode_query(href, encoding), base) or ""
                if _names_a_path(href) and self._memo_bytes <= _MEMO_BYTES:
                    memo[href] = url
                    self._memo_bytes += len(href) + len(url) + _MEMO_ENTRY_BYTES
            found.add(url)
        found.discard("")
        return found

    def _plain_link(self, folders: list[str], href: str) -> str | None:
        """Resolve the usual relative links by string operations; None leaves it to the parser."""
        if "#" in href:
            href = href[: href.index("#")]
        if not href or ":" in href:
            return None
        folder = folders[0]
        if href[0] == "/":
            folder, href = folders[-1], href[1:]
        elif href[0] == ".":
            href, up = href.removeprefix("./"), 0
            while href.startswith("../", 3 * up):
                up += 1
            folder, href = folders[min(up, len(folders) - 1)], href[3 * up :]
        url = folder + href
        if href[:1] in "/.?" or "/." in href or not _plain_path(href) or len(url) > MAX_URL_LENGTH:
            return None
        return self._without_query_params(url) if "?" in href else url

    def _drops(self, name: str) -> bool:
        name = name.lower()
        return name in self._names or name.startswith(self._prefixes)

    def _kept_path_param(self, found: re.Match[str]) -> str:
        return "" if self._drops(found[1]) else found[0]

    def _without_query_params(self, url: str) -> str:
        path, _, query = url.partition("?")
        pieces = query.split("&")
        kept = [piece for piece in pieces if not self._drops(piece.partition("=")[0])]
        if len(kept) == len(pieces):
            return url
        return f"{path}?{'&'.join(kept)}" if any(kept) else path


def _folders(url: str) -> list[str]:
    folders = []
    path, root = url.partition("?")[0], url.index("/", 8)
    end = len(path)
    while end > root:
        end = path.rindex("/", root, end)
        folders.append(path[: end + 1])
    return folders


def _scalars(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _normal_escape(found: re.Match[str]) -> str:
    """RFC 3986 6.2.2. After a stray "%", decoding could make a new escape: "%4%31" is not "%41"."""
    stray, character = found[1], chr(int(found[2], 16))
    if not stray and character in _UNRESERVED:
        return character
    return f"{stray or ''}%{found[2].upper()}"


def _encode_query(href: str, encoding: str) -> str:
    """WHATWG URL, "percent-encode after encoding": a query is in the page's encoding, a path in UTF-8."""
    path, mark, query = href.partition("#")[0].partition("?")
    if not query or encoding == "utf-8":
        return href
    from w3lib.encoding import resolve_encoding  # not needed by the commands that must start quickly

    name = resolve_encoding(encoding)
    if name is None or name.startswith("utf-") or name == "replacement":
        return href
    codec = codecs.lookup(name)
    return path + mark + _NON_ASCII.sub(lambda run: _escaped(run[0], codec), query)


def _escaped(text: str, codec: codecs.CodecInfo) -> str:
    try:
        raw = codec.encode(text)[0]
    except UnicodeError:
        if len(text) == 1:
            return f"%26%23{ord(text)}%3B"
        return "".join(_escaped(character, codec) for character in text)
    return "".join(chr(byte) if 0x23 < byte < 0x7F else f"%{byte:02X}" for byte in raw)
