"""Small documents in each format, made from their specifications."""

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
