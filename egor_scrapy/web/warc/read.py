"""A WARC record, and the strict parser for those of Egor's own streams. `salvage` reads any tool's file."""

from collections.abc import Iterable
from io import BufferedIOBase, BytesIO
from typing import NamedTuple

MAX_BLOCK = 64 * 2**20
MAX_HEADER = 2**20


class Record(NamedTuple):
    fields: dict[str, str]  # names in lower case
    block: bytes  # `salvage` keeps only its first MAX_BLOCK bytes

    @property
    def kind(self) -> str:
        return self.fields.get("warc-type", "").lower()

    @property
    def url(self) -> str:
        """WARC/1.0's grammar puts it in angle brackets, and wget follows that."""
        return self.fields.get("warc-target-uri", "").removeprefix("<").removesuffix(">")

    def fields_named(self, names: Iterable[str]) -> list[tuple[str, str]]:
        """Those that it has, spelt as in `names`, for a record that is made from this one."""
        return [(name, value) for name in names if (value := self.fields.get(name.lower()))]

    def belongs_to(self, reply: "Record") -> bool:
        """Whether it is that record's request, note or conversion."""
        link = self.fields.get("warc-refers-to" if self.kind == "conversion" else "warc-concurrent-to")
        return link is not None and link == reply.fields.get("warc-record-id")


def read_fields(stream: BufferedIOBase) -> dict[str, str]:
    """The named fields up to a blank line (WARC/1.1, 4). Raises EOFError if there is none."""
    fields: dict[str, str] = {}
    name, room = "", MAX_HEADER
    while (line := stream.readline(room)) not in (b"\r\n", b"\n"):
        room -= len(line)
        if not line.endswith(b"\n"):
            raise EOFError
        text = line.decode(errors="replace")
        if name and text[0] in " \t":
            fields[name] = f"{fields[name]} {text.strip()}".strip()
        else:
            name, _, value = text.partition(":")
            fields[name := name.strip().lower()] = value.strip()
    return fields


def parse_record(content: bytes) -> Record:
    """One record as Egor writes it. Raises ValueError unless `content` is exactly that."""
    data = BytesIO(content)
    version = data.readline()
    try:
        fields = read_fields(data)
    except EOFError:
        raise ValueError("the record's header has no end") from None
    block = content[data.tell() : -4]
    if (version, fields.get("content-length"), content[-4:]) != (
        b"WARC/1.1\r\n",
        str(len(block)),
        b"\r\n\r\n",
    ):
        raise ValueError("not one whole WARC record")
    return Record(fields, block)


def note_lines(block: bytes) -> list[tuple[str, str]]:
    """The names and values in the block of a metadata record, in order and with repeats."""
    return [line.partition(": ")[::2] for line in block.decode(errors="replace").split("\r\n") if line]
