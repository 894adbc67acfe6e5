"""What scripts, import maps and web app manifests name, found without running anything."""

import json
import re
from collections.abc import Iterator
from typing import Any

_MAX_SCRIPT, _MAX_JSON = 16 << 20, 1 << 20
_QUOTED = r"""["'`]([^\s"'`\\<>${}]{1,2000}+)["'`]"""
# Strings are not followed: in a bundle, one quote in a regular expression would hide all that comes after it.
# So a comment is known for one only where it begins a line.
_IMPORT = re.compile(
    r"\n[ \t]*+(?://[^\n]*+|/\*.*?(?:\*/|\Z))"
    rf"|import(?<![\w$.]import)\s*+(?:{_QUOTED}|\(\s*+(?:/\*[^*]{{0,200}}+\*/\s*+|){_QUOTED}\s*+[,)])"
    rf"|from(?<![\w$.]from)\s*+{_QUOTED}"
    rf"|new URL\(\s*+{_QUOTED}\s*+,\s*+import\.meta\.url",
    re.S,
)
_URL_LIKE = ("/", "./", "../", "http://", "https://")  # WHATWG HTML 8.1.5.1: other specifiers need a map


def imports_in(script: str, prefixes: dict[str, str] | None = None) -> Iterator[str]:
    """The modules that it imports, and `new URL(..., import.meta.url)`. `prefixes` is from an import map."""
    for found in _IMPORT.finditer("\n" + script[:_MAX_SCRIPT]):
        if found[4]:
            yield found[4]
        elif (specifier := found[1] or found[2] or found[3] or "").startswith(_URL_LIKE):
            yield specifier
        elif prefixes:
            ends = [slash.end() for slash in re.finditer("/", specifier[:200])]
            if end := next((end for end in reversed(ends) if specifier[:end] in prefixes), 0):
                yield prefixes[specifier[:end]] + specifier[end:]


def import_map(text: str) -> list[tuple[str, str]]:
    """Each specifier with its address, in every scope. One that ends in "/" stands for a folder."""
    given = _json_object(text)
    maps = [given.get("imports"), *_object(given.get("scopes")).values()]
    return [(name, url) for each in maps for name, url in _object(each).items() if isinstance(url, str)]


def images_in_manifest(text: str) -> Iterator[str]:
    manifest = _json_object(text)
    for owner in (manifest, *_objects(manifest.get("shortcuts"))):
        for image in (*_objects(owner.get("icons")), *_objects(owner.get("screenshots"))):
            if isinstance(source := image.get("src"), str):
                yield source


def _json_object(text: str) -> dict[str, Any]:
    try:
        return _object(json.loads(text)) if len(text) <= _MAX_JSON else {}
    except (ValueError, RecursionError):
        return {}


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[dict[str, Any]]:
    return [_object(each) for each in value] if isinstance(value, list) else []
