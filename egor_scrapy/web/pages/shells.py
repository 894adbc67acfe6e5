"""Telling from a page's markup that scripts are to fill it."""

import re

from egor_scrapy.web.pages.patterns import PagePattern

_MOUNTS = rb"root|app|application|main|__next|__nuxt|___gatsby|q-app|svelte|swagger-ui|react-root|app-root"
_EMPTY = rb"(?:\s|<!--[^<>]{0,200}-->)*+(?:(?:loading|please wait)[^<]{0,20})?"
_empty_mount = PagePattern(
    rb"""(?i)<(?:div|main)\s(?:[^<>]{0,200}\s)?id=["']?(?:%b)(?=["'\s>])[^<>]{0,200}+>%b</(?:div|main)>"""
    rb"|<(?:app-root|redoc|rapi-doc)\b[^<>]{0,200}>%b</" % (_MOUNTS, _EMPTY, _EMPTY)
).occurs_in
_script = PagePattern(rb"(?i)<script\b(?![^<>]{0,200}json\b)|<body\s[^<>]{0,500}onload").occurs_in
# From the start to the end, there is no text, and no element that shows something by itself.
# It captures nothing, as `re` can raise SystemError for a group inside a possessive loop.
_UNSEEN = b"|".join(rb"<%b\b.*?</%b\s*>" % (name, name) for name in b"script style title noscript".split())
_is_blank = re.compile(
    rb"(?:\xef\xbb\xbf|\s|<!--.*?-->|%b"
    rb"|<(?!(?:a|img|i?frame|video|audio|embed|object|form|svg)\b)[^<>]*+>)*+" % _UNSEEN,
    re.IGNORECASE | re.DOTALL,
).fullmatch
_SMALL_PAGE = 10_000  # bytes


def has_scripts(html: bytes) -> bool:
    return _script(html)


def is_shell(html: bytes) -> bool:
    """Whether it has scripts, and is blank or has the empty element that a framework draws into."""
    return has_scripts(html) and bool(_empty_mount(html) or (len(html) < _SMALL_PAGE and _is_blank(html)))
