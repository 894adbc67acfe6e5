"""Rows as JSON Lines, CSV and Parquet."""

import csv
import re
from codecs import getwriter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import msgspec

from egor_scrapy.analysis.export.fields import FIELDS, Row
from egor_scrapy.analysis.readers.content import import_extra

PARQUET_VERSION = 1
_GROUP_ROWS, _GROUP_SIZE = 50_000, 32 * 2**20
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def as_cell(value: object) -> object:
    """For formats that hold only text and numbers."""
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) else value


def without_formula(cell: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_jsonl(rows: Iterable[Row], out: BinaryIO) -> None:
    for row in rows:
        # Some readers, such as Python's splitlines(), would end a line at these two.
        line = (
            msgspec.json.encode(row).replace(b"\xe2\x80\xa8", b"\\u2028").replace(b"\xe2\x80\xa9", b"\\u2029")
        )
        out.write(line + b"\n")


def write_csv(rows: Iterable[Row], fields: Sequence[str], out: BinaryIO) -> None:
    """RFC 4180. All text is quoted, or a spreadsheet that splits at ";" would find cells inside it."""
    csv.writer(text := getwriter("utf-8")(out)).writerow(fields)
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(without_formula(as_cell(value)) for value in row.values())


def write_parquet(rows: Iterable[Row], fields: Sequence[str], path: Path) -> None:
    arrow, parquet = (import_extra(name, "Writing Parquet") for name in ("pyarrow", "pyarrow.parquet"))
    types = {
        "text": arrow.string(),
        "json": arrow.string(),
        "number": arrow.int64(),
        "time": arrow.timestamp("us", "UTC"),
        "words": arrow.list_(arrow.string()),
        "links": arrow.list_(arrow.struct({"url": arrow.string(), "text": arrow.string()})),
    }
    columns = [(name, types[FIELDS[name]]) for name in fields]
    schema = arrow.schema(columns, metadata={"egor_format_version": str(PARQUET_VERSION)})
    as_json = [name for name in fields if FIELDS[name] == "json"]
    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for group in _row_groups(row | {name: as_cell(row[name]) for name in as_json} for row in rows):
            writer.write_table(arrow.Table.from_pylist(group, schema))


def _row_groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += sum(len(value) for value in row.values() if isinstance(value, str))
        size += sum(100 * len(value) for value in row.values() if isinstance(value, list))
        if len(group) == _GROUP_ROWS or size >= _GROUP_SIZE:
            yield group
            group, size = [], 0
    if group:
        yield group
