"""Whether a page says something that its site has not said before."""

from zlib import crc32

from egor_scrapy.planner.traps.tables import TableMaker
from egor_scrapy.web.pages.marks import ENOUGH, marks_in, weight_of

_ROWS, _ROW_BYTES = 4096, 1024


class SeenText:
    """The latest million marks of all sites. Forgetting one makes a page look new, which loses nothing."""

    def __init__(self, tables: TableMaker) -> None:
        self._rows = tables("seen text", bytes)

    def add(self, site: str, marks: bytes) -> bool:
        """Returns whether enough of them are new to the site."""
        salt, weight = crc32(site.encode()), 0
        for mark in marks_in(marks):
            salted = crc32(mark, salt)
            row = self._rows.get(key := str(int.from_bytes(mark[:3]) % _ROWS ^ salt % _ROWS)) or b""
            if (kept := salted.to_bytes(4)) not in row:
                self._rows.put(key, row[4 - _ROW_BYTES :] + kept)
                weight += weight_of(mark)
        return weight >= ENOUGH
