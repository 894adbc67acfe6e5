import pickle
import shutil
import sys

import pytest

from egor_scrapy.analysis.document import Document, Unreadable
from egor_scrapy.analysis.readers import converters, office
from tests.documents import archive, pdf, postscript, relationships, word

URL = "http://site.example/a/page"


def html(markup):
    return Document(URL, markup.encode(), content_type="text/html")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>un<b>broken</b>\n  word</p><p>next<br>line", "unbroken word\nnext\nline"),
        ("<title>t</title><script>x</script>a<style>y</style><p hidden>b<i hidden>c</i></p><!-- d -->", "a"),
        ("<table><tr><th>a<td>b c<tr><td>d</table>", "a\tb c\nd"),
        ("one<pre>if a:\n    <b>b</b></pre>two  three", "one\nif a:\n    b\ntwo three"),
        ("caf&eacute;&nbsp;a&shy;b \x1b[31m", "café ab [31m"),
        ("<frameset><frame src=a></frameset>", ""),
        ("", ""),
        pytest.param("<div>" * 100_000 + "deep &amp; <script>x</script>dear", "deep & dear", id="deep"),
    ],
)
def test_text_is_what_a_reader_sees(markup, text):
    assert html(markup).text == text


def test_the_header_names_the_encoding():
    body = "<title> Привет\n мир</title><svg><title>icon</title></svg>".encode("koi8-r")
    assert Document(URL, body, content_type="text/html; charset=KOI8-R").title == "Привет мир"


def test_links_are_absolute_and_have_their_text():
    document = html(
        '<base href="/b/"><a href="c#x"><div>two</div><div>blocks</div></a><a href="mailto:a@b">no</a>'
        '<a href="/a/page#top">itself</a><a href="//other.example"><img alt="Logo"></a>'
    )
    assert document.links == [("http://site.example/b/c", "two blocks"), ("http://other.example/", "Logo")]


def test_language_is_as_declared_and_else_guessed():
    german = "Der schnelle braune Fuchs springt über den faulen Hund und läuft dann weiter in den Wald."
    assert [html(m).language for m in (f'<html lang="PT-br">{german}', german, "ok")] == ["pt", "de", ""]


def test_main_text_leaves_out_menus_but_is_never_less_than_all_there_is():
    document = html("<nav><a href=/>Home</a></nav><main><p>The story.</p></main><footer>Imprint</footer>")
    assert (document.main_text, document.text) == ("The story.", "Home\nThe story.\nImprint")
    assert html("<nav>Home</nav>").main_text == "Home"


def test_words_and_their_stems():
    document = html("Ponies, generously: don’t_run हिन्दी 42")
    assert document.words == ["ponies", "generously", "don't", "run", "हिन्दी", "42"]
    assert document.stems[:2] == ["poni", "gener"]  # Porter's later algorithm gives "generous"


def test_a_document_that_was_read_can_be_sent_to_another_process():
    document = html("<a href=b>c</a>")
    assert document.text == "c"
    assert pickle.loads(pickle.dumps(document)).links == document.links


def test_plain_text_is_not_taken_for_markup_and_an_image_has_no_text():
    assert Document(URL, b"<b>a</b>\r\n  c", content_type="text/plain").text == "<b>a</b>\n  c"
    assert Document(URL, b"\x89PNG\r\n\x1a\n", content_type="image/png").words == []


def test_a_pdf_is_read_whatever_it_is_served_as():
    document = Document(URL, pdf("Annual report", "Report"), content_type="text/html")
    assert (document.title, document.text) == ("Report", "Annual report")
    assert document.links == [("http://example.org/", "Annual report")]


def test_word_runs_are_joined_and_deleted_text_is_left_out():
    document = Document(
        URL,
        word(
            "<w:p><w:r><w:t>Har</w:t></w:r><w:r><w:t>bour</w:t></w:r><w:del><w:t>gone</w:t></w:del></w:p>"
            '<w:p><w:hyperlink r:id="r1"><w:r><w:t>see</w:t></w:r></w:hyperlink></w:p>'
        ),
    )
    assert (document.title, document.language, document.text) == ("Minutes", "en", "Harbour\nsee")
    assert document.links == [("http://example.org/", "see")]


def test_slides_come_in_the_order_of_the_show_with_their_notes():
    parts = {
        "ppt/presentation.xml": '<p><p:sldId r:id="b"/><p:sldId r:id="a"/></p>',
        "ppt/_rels/presentation.xml.rels": relationships(a="slides/1.xml", b="/ppt/slides/2.xml"),
        "ppt/slides/1.xml": "<a:t>last</a:t>",
        "ppt/slides/2.xml": "<a:t>first</a:t>",
        "ppt/slides/_rels/2.xml.rels": relationships(n="../notesSlides/1.xml"),
        "ppt/notesSlides/1.xml": "<a:t>note</a:t>",
    }
    assert Document(URL, archive(parts)).words == ["first", "note", "last"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (pdf("a")[:60], "damaged"),
        (word("a")[:60], "damaged"),
        (word("<unclosed>"), "damaged"),
        (word("a" * 2**21), "unpacks to more than 1 MiB"),
        (archive({"content.xml": '<!DOCTYPE a [<!ENTITY b "c">]><p>&b;</p>'}), "entities"),
    ],
    ids=range(5),
)
def test_a_bad_document_says_what_is_wrong(body, why, monkeypatch):
    monkeypatch.setattr(office, "MAX_UNPACKED", 2**20)
    with pytest.raises(Unreadable, match=why):
        _ = Document(URL, body).text


def test_a_missing_reader_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    for body, remedy in ((pdf("a"), "pip install pypdfium2"), (postscript(""), "apt install ghostscript")):
        with pytest.raises(Unreadable, match=remedy):
            _ = Document(URL, body).text


@needs("gs")
def test_postscript_is_read():
    document = Document(URL, postscript("(Hello world) show"))
    assert (document.title, document.text) == ("A print", "Hello world")


@needs("gs")
def test_postscript_can_neither_read_files_nor_run_for_ever(tmp_path, monkeypatch):
    (private := tmp_path / "private").write_text("private\n")
    with pytest.raises(Unreadable, match="gs failed"):
        _ = Document(URL, postscript(f"({private}) (r) file 99 string readline pop show")).text
    monkeypatch.setattr(converters, "_SECONDS", 0.3)
    with pytest.raises(Unreadable, match="took more than"):
        _ = Document(URL, postscript("{} loop")).text


@needs("catdoc")
def test_rtf_is_read():
    assert Document(URL, rb"{\rtf1\ansi Hello {\b world}\par}").words == ["hello", "world"]
