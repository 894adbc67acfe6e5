"""Small documents in each format, made from their specifications."""

import struct
import zlib
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile


def pdf(text: str, title: str = "", link: str = "http://example.org/") -> bytes:
    stream = f"BT /F 12 Tf 72 700 Td ({text}) Tj ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Annots [6 0 R] /Resources"
        " << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> >>",
        f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        f"<< /Title ({title}) >>",
        f"<< /Type /Annot /Subtype /Link /Rect [0 690 612 720] /A << /S /URI /URI ({link}) >> >>",
    ]
    out, table = "%PDF-1.4\n", "xref\n0 7\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(out):010d} 00000 n \n"
        out += f"{number} 0 obj\n{body}\nendobj\n"
    return (
        f"{out}{table}trailer\n<< /Size 7 /Root 1 0 R /Info 5 0 R >>\nstartxref\n{len(out)}\n%%EOF".encode()
    )


def postscript(program: str) -> bytes:
    font = "/Helvetica findfont 12 scalefont setfont 72 700 moveto"
    return f"%!PS-Adobe-3.0\n%%Title: (A print)\n{font} {program} showpage\n".encode()


def archive(parts: dict[str, str]) -> bytes:
    with ZipFile(out := BytesIO(), "w", ZIP_DEFLATED) as zipped:
        for name, xml in parts.items():
            zipped.writestr(name, xml)
    return out.getvalue()


def relationships(**targets: str) -> str:
    listed = "".join(f'<Relationship Id="{key}" Target="{target}"/>' for key, target in targets.items())
    return f"<Relationships>{listed}</Relationships>"


def word(body: str) -> bytes:
    return archive(
        {
            "word/document.xml": f"<w:document><w:body>{body}</w:body></w:document>",
            "word/_rels/document.xml.rels": relationships(r1="http://example.org/"),
            "docProps/core.xml": "<p><dc:title>Minutes</dc:title><dc:language>en-GB</dc:language></p>",
        }
    )


def pdf_bomb() -> bytes:
    """About 100 KB that unpack to 40 MB of text operators."""
    packer, piece = zlib.compressobj(), b"BT /F 12 Tf 72 700 Td (word) Tj ET\n" * 30_000
    packed = b"".join(packer.compress(piece) for _ in range(38)) + packer.flush()
    head, rest = pdf("a").split(b"4 0 obj\n")
    stream = b"<< /Length %d /Filter /FlateDecode >>\nstream\n%b\nendstream\n" % (len(packed), packed)
    return head + b"4 0 obj\n" + stream + rest[rest.index(b"endobj") :]


def compound(name: str, data: bytes) -> bytes:
    """MS-CFB with one stream of 8 sectors, after one for the allocation table and one for the directory."""

    def entry(name, kind, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBBiii36xiQ", name, len(name), kind, 1, -1, -1, child, start, size)

    magic = bytes.fromhex("d0cf11e0a1b11ae1")
    head = struct.pack("<8s16x5H10x9i", magic, 62, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, -2, 0, -2, 0, 0)
    table = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry(name, 2, -1, 2, 4096)
    return (
        head.ljust(512, b"\xff")
        + table.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + data.ljust(4096, b"\0")
    )


def word_97(text: str) -> bytes:
    body = f"{text}\r".encode("utf-16-le")
    head = struct.pack("<HH6xH12xII", 0xA5EC, 193, 0x1000, 1024, 1024 + len(body))
    return compound("WordDocument", head.ljust(1024, b"\0") + body)


def powerpoint_97(text: str) -> bytes:
    def record(kind, body, version=0):
        return struct.pack("<HHI", version, kind, len(body)) + body

    texts = record(4080, record(4000, text.encode("utf-16-le")), 15)
    return compound("PowerPoint Document", record(1000, texts + record(1002, b""), 15))


def excel_97(text: str, number: float) -> bytes:
    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    book, sheet = (record(0x809, struct.pack("<HH12x", 0x600, kind)) for kind in (5, 16))
    strings = record(0xFC, struct.pack("<IIHB", 1, 1, len(text), 1) + text.encode("utf-16-le"))
    cells = record(0xFD, bytes(10)) + record(0x203, struct.pack("<HHHd", 0, 1, 0, number))
    return compound(
        "Workbook", book + record(0xE0, bytes(20)) + strings + record(10) + sheet + cells + record(10)
    )
