import pytest

from egor_scrapy.rules.content_types import media_type, skips_extension, wants_reply


@pytest.mark.parametrize(
    ("values", "media"),
    [
        ([], ""),
        ([b"nonsense"], ""),
        ([b"*/*"], ""),
        ([b" Text/HTML ;charset=x"], "text/html"),
        ([b"text/html charset=\xe9"], "text/html"),
        ([b"text/plain", b"text/html", b""], "text/html"),
        ([b'application/pdf; name="a,b/c"'], "application/pdf"),
    ],
)
def test_the_type_is_read_leniently(values, media):
    assert media_type({b"content-type": values}) == media


@pytest.mark.parametrize(
    ("path", "media", "wanted_by"),
    [
        ("/", b"", "html documents all"),
        ("/a.png", b"application/xhtml+xml", "html documents all"),
        ("/", b"text/plain", "documents all"),
        ("/", b"application/vnd.oasis.opendocument.text", "documents all"),
        ("/a.PDF?v=1", b"application/octet-stream", "documents all"),
        ("/a.html", b"application/octet-stream", "html documents all"),
        ("/a", b"application/octet-stream", "all"),
        ("/a.pdf", b"image/png", "all"),
    ],
)
def test_which_replies_are_wanted(path, media, wanted_by):
    headers = {b"content-type": [media]}
    wanting = [
        types for types in ("html", "documents", "all") if wants_reply("http://h" + path, headers, types)
    ]
    assert wanting == wanted_by.split()


@pytest.mark.parametrize(
    ("path", "disposition", "start", "wanted_by"),
    [
        ("/get.php", b'attachment; filename="a; b.PDF"', b"", "documents"),
        ("/get", b"attachment; filename*=UTF-8''%c3%a9.docx; size=9", b"", "documents"),
        ("/a.pdf", b"attachment; filename=a.exe", b"%PDF-", ""),
        ("/get", b"inline", b"\r\n%PDF-1.7", "documents"),
        ("/get", b"", b"{\\rtf1", "documents"),
        ("/get", b"", b"PK\3\4" + bytes(26) + b"[Content_Types].xml", "documents"),
        ("/get", b"", b"PK\3\4" + bytes(26) + b"a.pdf%PDF-", ""),
        ("/get", b"", b" <!DOCTYPE html>", "html documents"),
    ],
)
def test_a_download_is_told_by_its_name_or_else_its_start(path, disposition, start, wanted_by):
    headers = {b"content-type": [b"application/octet-stream"], b"content-disposition": [disposition]}
    wanting = [
        types for types in ("html", "documents") if wants_reply("http://h" + path, headers, types, start)
    ]
    assert wanting == wanted_by.split()


@pytest.mark.parametrize("path", ["/a.exe", "/b.JPG", "/c.gif?v=1", "/dist/x-1.0.tar.gz", "/media/a.mp4"])
def test_an_unmistakable_file_is_not_asked_for(path):
    assert skips_extension("http://h" + path, "documents")
    assert not skips_extension("http://h" + path, "all")


@pytest.mark.parametrize(
    "path",
    [
        *(
            "/",
            "/a.pdf",
            "/wiki/File:Cat.jpg",
            "/Datei%3ACat.jpg",
            "/wiki/Node.js",
            "/example.com",
            "/a.zip/",
        ),
        *("/view?file=a.zip", "/repo/blob/main/a.png", "/show.php/a.png", "/.zip", "/paper.ps.gz"),
    ],
)
def test_a_page_is_never_dropped_for_its_name(path):
    assert not skips_extension("http://example.zip" + path, "documents")
