"""Telling from a page's markup that scripts are to fill it."""

import re

_MOUNTS = rb"root|app|application|main|__next|__nuxt|___gatsby|q-app|svelte|swagger-ui|react-root|app-root"
_EMPTY = rb"(?:\s|<!--[^<>]{0,200}-->)*+(?:(?:loading|please wait)[^<]{0,20})?"
_empty_mount = re.compile(
    rb"""<(?:div|main)\s(?:[^<>]{0,200}\s)?id=["']?(?:%b)["'\s>][^<>]{0,200}+(?:(?<=>)|>)%b</(?:div|main)>"""
    rb"|<(?:app-root|redoc|rapi-doc)\b[^<>]{0,200}>%b</" % (_MOUNTS, _EMPTY, _EMPTY),
    re.IGNORECASE,
).search
_script = re.compile(rb"<script\b(?![^<>]{0,200}json\b)|<body\s[^<>]{0,500}onload", re.IGNORECASE).search
_MOST_LINKS = 10


def has_scripts(html: bytes) -> bool:
    return bool(_script(html))


def has_empty_mount(html: bytes) -> bool:
    """Whether it has scripts, and the empty element that a framework draws into."""
    return bool(_empty_mount(html)) and has_scripts(html)


def is_shell(html: bytes, links: int) -> bool:
    """Cheap enough for every page of every crawl, as only one with few links is searched."""
    return links <= _MOST_LINKS and b"<script" in html and has_empty_mount(html)
