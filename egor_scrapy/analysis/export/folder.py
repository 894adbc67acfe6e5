"""Rows as a folder of Markdown files, each named after its URL."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from egor_scrapy.analysis.export.fields import Row
from egor_scrapy.analysis.export.tables import as_cell
from egor_scrapy.errors import BadInput

FRONT_FIELDS = ("url", "title", "fetched_at", "published", "author", "language", "opt_outs")

_LONGEST_PART, _LONGEST_FOLDERS = 60, 120  # bytes, which leaves room in the 260 of a Windows path
_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³])(\.|$)")
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def _part(text: str) -> str:
    """It has no "+", so that can mark what is added to it."""
    text = re.sub(r"[^\w.-]+", "-", unquote(text).lower())
    text = text.encode()[:_LONGEST_PART].decode(errors="ignore").strip(".-") or "_"
    return "_" + text if _DEVICE.match(text) else text


def file_name(url: str) -> PurePosixPath:
    """It follows from the URL alone, and no two URLs share one, even where case does not count.

    A name that does not spell its URL out in full ends in a hash of it. Only files end in ".md".
    """
    scheme, _, rest = url.partition("://")
    site, _, path = rest.partition("/")
    host, port = re.findall(r"(.*?)(?::(\d+))?$", site)[0]
    *above, last = re.split("[?#]", path)[0].split("/")
    folders = [re.sub(r"\.md$", "_md", _part(name)) for name in (host, *above)]
    name = _part(last) if last else "index"
    while len("/".join(folders).encode()) > _LONGEST_FOLDERS:
        folders.pop()
    if "/".join([*folders, "" if name == "index" else name]) != f"{host}/{path}" or "%" in path:
        name += "+" + sha256(url.encode()).hexdigest()[:16]
    folders[0] = "+".join(filter(None, [folders[0], "" if scheme == "https" else scheme, port]))
    return PurePosixPath(*folders, name + ".md")


def _text(row: Row) -> str:
    """YAML takes JSON's spelling of a value, in which no text from the web can end the front matter."""
    lines = [
        f"{name}: {json.dumps(value, ensure_ascii=False, default=as_cell)}"
        for name, value in row.items()
        if name not in ("markdown", "change") and value not in ("", [], None)
    ]
    front = _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", "\n".join(lines))
    return f"---\n{front}\n---\n\n{row['markdown']}\n"


def write_folder(rows: Iterable[Row], folder: Path, *, sync: bool) -> int:
    """Writes or removes each row's file, and touches no other. Returns how many rows repeated a URL."""
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot make the folder {folder}: {error.strerror}. Name another with -o.") from None
    draft, written, repeats = folder / f".egor-draft-{os.getpid()}", set(), 0
    try:
        for row in rows:
            path = folder / (name := file_name(row["url"]))
            if row.get("change") == "gone":
                path.unlink(missing_ok=True)
                with suppress(OSError):  # at the first that is not empty
                    for parent in name.parents[:-1]:
                        (folder / parent).rmdir()
                continue
            repeats += hash(name) in written
            written.add(hash(name))
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_text(row).encode())
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if sync:
        os.sync()  # far quicker than a sync of each file and folder
    return repeats
