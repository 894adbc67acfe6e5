"""The shape of a URL, which pages made by one template share, and its family: that shape within a site."""

import re
from functools import lru_cache

from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.urls import host_of

_MAX_SEGMENTS, _MAX_NAMES, _MAX_NAME_LENGTH = 6, 8, 24
_is_word = re.compile(r"[A-Za-z][A-Za-z_.-]{0,22}[0-9]?").fullmatch
_is_number = re.compile(r"[0-9][0-9._-]*").fullmatch
_is_extension = re.compile(r"[A-Za-z][A-Za-z0-9]{0,4}").fullmatch
_DIGITS = re.compile(r"[0-9]+")


def family_of(url: str) -> str:
    """`example.org/wiki/*` for a normalised URL. All subdomains but `www` are `*.example.org`."""
    return _site(host_of(url)) + shape_of(url)


def shape_of(url: str) -> str:
    """`/shop/N/*.html?page&sort` for `https://example.org/shop/12/hats.html?sort=up&page=2`.

    The top folder or script keeps its name. Below it, a number is `N` and any other name `*`.
    A query is the set of its names.
    """
    address, _, query = url.partition("#")[0].partition("?")
    segments = address.split("/")[3:]
    shape = [_segment(segment) for segment in segments[:_MAX_SEGMENTS]]
    if (query or len(segments) > 1) and _is_word(segments[0]):
        shape[0] = segments[0]
    if len(segments) > _MAX_SEGMENTS:
        shape[-1] = "**"
    return "/" + "/".join(shape) + (f"?{_names(query)}" if query else "")


@lru_cache(maxsize=4096)
def _site(host: str) -> str:
    domain = registered_domain(host)
    return domain if host.removeprefix("www.") == domain or host == domain else f"*.{domain}"


def _segment(segment: str) -> str:
    stem, dot, extension = segment.rpartition(".")
    if not (stem and _is_extension(extension)):
        stem, dot, extension = segment, "", ""
    return stem and ("N" if _is_number(stem) else "*") + dot + extension.lower()


def _names(query: str) -> str:
    names = {_name(piece) for piece in query.split("&") if piece}
    return "&".join(sorted(names)[:_MAX_NAMES])


def _name(piece: str) -> str:
    name, equals, _ = piece.partition("=")
    if not equals or len(name) > _MAX_NAME_LENGTH:
        return "*"
    return name if name.isalpha() else _DIGITS.sub("N", name.replace("%5B", "[").replace("%5D", "]"))
