"""Documents that are not web pages: their structure, and the limits on reading them."""

import shutil

import pytest

from egor_scrapy.analysis.document import Document, Unreadable
from egor_scrapy.analysis.readers import bounded
from egor_scrapy.analysis.readers.content import MAX_TEXT
from egor_scrapy.web.documents.process import DocumentProcess
from tests import documents as made

URL = "http://site.example/file"
TABLE = "| a | b |\n| --- | --- |"


def test_a_bomb_is_unreadable_and_the_next_document_is_read(monkeypatch):
    monkeypatch.setattr(bounded, "_process", DocumentProcess(seconds=60, memory=160 << 20))
    with pytest.raises(Unreadable, match="memory"):
        _ = Document(URL, made.pdf_bomb()).text
    assert Document(URL, made.pdf("next")).text == "next"


def test_text_is_cut_and_says_so():
    for size in MAX_TEXT, MAX_TEXT + 1:
        document = Document(URL, b"a" * size, content_type="text/plain")
        assert (len(document.text), document.text_cut) == (MAX_TEXT, size > MAX_TEXT)


@pytest.mark.skipif(not shutil.which("catdoc"), reason="catdoc is not installed")
def test_the_office_formats_of_1997_are_read():
    assert Document(URL, made.word_97("Привет harbour")).text == "Привет harbour"
    assert Document(URL, made.powerpoint_97("Привет harbour")).text == "Привет harbour"
    assert Document(URL, made.excel_97("Привет", 4.5)).text == "Привет\t4.5"


def test_a_pdf_has_headings_and_paragraphs():
    body = made.pdf("a long line of) Tj 0 -14 Td (text) Tj /F 20 Tf 0 -40 Td (Tides")
    assert Document(URL, body).markdown == "a long line of text\n\n# Tides"


def test_word_and_opendocument_keep_headings_lists_and_tables():
    word = made.word(
        '<w:p><w:pStyle w:val="Heading2"/><w:t>Tides</w:t></w:p>'
        '<w:p><w:numId w:val="1"/><w:t>*one</w:t></w:p>'
        "<w:tbl><w:tr><w:tc><w:p><w:t>a</w:t></w:p></w:tc><w:tc><w:p><w:t>b</w:t></w:p></w:tc></w:tr></w:tbl>"
    )
    content = (
        '<x><h text:outline-level="2">Tides</h><list><p>*one</p></list><table><table-row>'
        "<table-cell><p>a</p></table-cell><table-cell><p>b</p></table-cell></table-row></table></x>"
    )
    for body in word, made.archive({"content.xml": content}):
        assert Document(URL, body).markdown == f"## Tides\n\n- \\*one\n\n{TABLE}"


def test_slides_have_titles_bullets_and_tables():
    def shape(placeholder, *paragraphs):
        return f"<p:sp>{placeholder}{''.join(f'<a:p>{each}</a:p>' for each in paragraphs)}</p:sp>"

    cells = "".join(f"<a:tc><a:p><a:t>{text}</a:t></a:p></a:tc>" for text in "ab")
    title = shape('<p:ph type="title"/>', "<a:t>Tides</a:t>")
    body = shape('<p:ph idx="1"/>', "<a:t>*one</a:t>", "<a:buNone/><a:t>plain</a:t>")
    parts = {
        "ppt/presentation.xml": '<p><p:sldId r:id="a"/></p>',
        "ppt/_rels/presentation.xml.rels": made.relationships(a="slides/1.xml"),
        "ppt/slides/1.xml": f"<p:sld>{title}{body}<a:tbl><a:tr>{cells}</a:tr></a:tbl></p:sld>",
    }
    assert Document(URL, made.archive(parts)).markdown == f"## Tides\n\n- \\*one\n\nplain\n\n{TABLE}"


def test_a_workbook_has_a_table_for_each_sheet_with_numbers_and_dates():
    parts = {
        "xl/workbook.xml": '<w><sheet name="Tides" r:id="s"/></w>',
        "xl/_rels/workbook.xml.rels": made.relationships(s="worksheets/1.xml"),
        "xl/sharedStrings.xml": "<sst><si><t>a</t></si><si><t>b</t></si></sst>",
        "xl/styles.xml": '<s><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></s>',
        "xl/worksheets/1.xml": '<s><row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'
        '<row><c s="1"><v>45717</v></c><c r="B2"><v>4.2</v></c></row></s>',
    }
    assert Document(URL, made.archive(parts)).markdown == f"## Tides\n\n{TABLE}\n| 2025-03-01 | 4.2 |"
