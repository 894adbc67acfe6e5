"""Office Open XML (ECMA-376) and OpenDocument: zip archives of XML."""

import posixpath
import re
from datetime import datetime
from functools import partial
from io import BytesIO
from xml.etree.ElementTree import fromstring
from xml.parsers import expat
from zipfile import ZipFile

from egor_scrapy.analysis.readers.bounded import read_bounded
from egor_scrapy.analysis.readers.content import MAX_TEXT, MAX_UNPACKED, Content, Link, Unreadable
from egor_scrapy.analysis.readers.markdown import escape
from egor_scrapy.analysis.readers.office_markdown import (
    Outline,
    as_table,
    date_styles,
    sheet_rows,
    shown_text,
)

# Elements go by their local names, which the strict and transitional forms share.
_BREAKS = {"p": "\n", "h": "\n", "si": "\n", "is": "\n", "br": "\n", "cr": "\n", "line-break": "\n"}
_BREAKS |= {"tab": "\t", "s": " ", "noBreakHyphen": "-"}
# Copies for older programs, deleted text, the places of tab stops, and aids to pronunciation.
_HIDDEN = frozenset(["Fallback", "del", "moveFrom", "tracked-changes", "tabs", "tabLst", "rPh"])
_WORD_PARTS = re.compile(r"word/(?:footnotes|endnotes|header\d*|footer\d*)\.xml")
_SHEET_PARTS = re.compile(r"xl/(?:sharedStrings|worksheets/[^/]+)\.xml")


class _XmlPart:
    """One XML file: the text inside `text_tags` elements, and the attributes of `noted` ones."""

    def __init__(
        self, xml: bytes, text_tags: tuple[str, ...] = (), noted: str = "", outline: Outline | None = None
    ) -> None:
        self._outline = outline
        self._text_tags, self._noted = text_tags, noted
        self._pieces: list[str] = []
        self._text_depth = self._hidden_depth = self._link_start = 0
        self._link = ""
        self.noted: list[dict[str, str]] = []
        self.links: list[Link] = []  # `url` is the id of a relationship, except in OpenDocument
        if xml:
            parser = expat.ParserCreate()
            parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
            parser.CharacterDataHandler, parser.EntityDeclHandler = self._characters, _refuse_entity
            parser.Parse(xml, True)
        self.text = "".join(self._pieces).strip()

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        self._text_depth += name in self._text_tags
        self._hidden_depth += name in _HIDDEN
        if self._outline and not self._hidden_depth:
            self._outline.start(name, attributes)
        if name == self._noted:
            self.noted.append(attributes)
        elif name in ("hyperlink", "hlinkClick", "a"):
            self._link = attributes.get("r:id") or attributes.get("xlink:href", "")
            self._link_start = len(self._pieces)

    def _end(self, name: str) -> None:
        name = name.rpartition(":")[2]
        if name in _BREAKS and not self._hidden_depth:
            self._add(_BREAKS[name])
        if self._outline and not self._hidden_depth:
            self._outline.end(name)
        # On a slide, a link is a property of the run of text that follows it.
        if self._link and (name in ("hyperlink", "a") or (name == "r" and self._noted == "sld")):
            self.links.append(Link(self._link, "".join(self._pieces[self._link_start :])))
            self._link = ""
        self._text_depth -= name in self._text_tags
        self._hidden_depth -= name in _HIDDEN

    def _characters(self, text: str) -> None:
        if self._text_depth and not self._hidden_depth:
            self._add(text)

    def _add(self, text: str) -> None:
        self._pieces.append(text)
        if self._outline:
            self._outline.add(text)


def _refuse_entity(*_: object) -> None:
    raise Unreadable("it declares XML entities, which no office program does")


class _Archive:
    def __init__(self, body: bytes, most: int) -> None:
        self._zip = ZipFile(BytesIO(body))
        self.names = dict.fromkeys(self._zip.namelist())
        self._most = self._room = most

    def read(self, name: str) -> bytes:
        if name not in self.names:
            return b""
        self._room -= (size := self._zip.getinfo(name).file_size)
        if self._room < 0:
            raise Unreadable(f"it unpacks to more than {self._most >> 20} MiB")
        with self._zip.open(name) as file:
            return file.read(size)

    def targets(self, name: str) -> dict[str, str]:
        """What a part refers to, by id."""
        folder, file = posixpath.split(name)
        found = _XmlPart(self.read(f"{folder}/_rels/{file}.rels"), noted="Relationship").noted
        return {each.get("Id", ""): each.get("Target", "") for each in found}

    def text_parts(self) -> list[str]:
        """In reading order: for slides that of the show, each followed by its notes."""
        if "ppt/presentation.xml" not in self.names:
            main = sorted(name for name in self.names if re.fullmatch(r"word/document\d*\.xml", name))
            return main + sorted(n for n in self.names if _WORD_PARTS.match(n) or _SHEET_PARTS.match(n))
        parts, slides = [], self.targets("ppt/presentation.xml")
        for listed in _XmlPart(self.read("ppt/presentation.xml"), noted="sldId").noted:
            if target := slides.get(listed.get("r:id", "")):
                parts.append(slide := _beside("ppt/presentation.xml", target))
                parts += [_beside(slide, to) for to in self.targets(slide).values() if "notesSlides/" in to]
        return parts


def _beside(part: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(part), target)).lstrip("/")


def read_office(body: bytes) -> Content:
    """Any other zip archive has no text."""
    return read_bounded(partial(_read, most=MAX_UNPACKED), body)


def _read(body: bytes, most: int) -> Content:
    archive = _Archive(body, most)
    about = archive.read("meta.xml") or archive.read("docProps/core.xml")
    outline = Outline(_style_names(archive))
    if "content.xml" in archive.names:
        part = _XmlPart(archive.read("content.xml"), ("p", "h"), outline=outline)
        texts, links = [part.text], part.links
    else:
        texts, links = [], []
        for name in archive.text_parts():
            part, targets = _XmlPart(archive.read(name), ("t",), "sld", outline), archive.targets(name)
            texts.append(part.text)
            links += [Link(targets[key], text) for key, text in part.links if key in targets]
    blocks = outline.blocks
    if sheets := _sheets(archive):
        texts = ["\n".join(map("\t".join, rows)) for _, rows in sheets]
        blocks = [block for name, rows in sheets for block in (f"## {escape(name)}", as_table(rows))]
    title, language = (_XmlPart(about, (field,)).text for field in ("title", "language"))
    text, markdown = ("\n\n".join(filter(None, each))[: MAX_TEXT + 1] for each in (texts, blocks))
    return Content(text, title, language, tuple(links), markdown=markdown[:MAX_TEXT])


def _style_names(archive: _Archive) -> dict[str, str]:
    """A style's id is in the author's language, and its name in English."""
    styles = fromstring(archive.read("word/styles.xml") or b"<none/>").iterfind("{*}style")
    return {
        key: next(iter(name.attrib.values()), "")
        for style in styles
        for name in style.iterfind("{*}name")
        for attribute, key in style.attrib.items()
        if attribute.endswith("styleId")
    }


def _sheets(archive: _Archive) -> list[tuple[str, list[list[str]]]]:
    """The name and rows of each sheet of a workbook that has any."""
    if not (xml := archive.read(book := "xl/workbook.xml")):
        return []
    strings = [shown_text(each) for each in fromstring(archive.read("xl/sharedStrings.xml") or b"<none/>")]
    dates = date_styles(fromstring(archive.read("xl/styles.xml") or b"<none/>"))
    epoch = datetime(1904, 1, 1) if re.search(rb'date1904="(?:1|true)"', xml) else datetime(1899, 12, 30)
    targets = archive.targets(book)
    return [
        (sheet.get("name", ""), rows)
        for sheet in _XmlPart(xml, noted="sheet").noted
        if (part := archive.read(_beside(book, targets.get(sheet.get("r:id", ""), ""))))
        and (rows := sheet_rows(part, strings, dates, epoch))
    ]
