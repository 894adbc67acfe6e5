import pytest
import webencodings
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy.web.pages.encoding import decode_text, to_utf8

META = b'<meta charset="koi8-r">'


@pytest.mark.parametrize(
    ("body", "content_type", "name"),
    [
        (b"\xef\xbb\xbf" + META, b"text/html; charset=big5", "utf-8"),
        (b"\xff\xfea\0", None, "utf-16le"),
        (META, b'text/html; Charset="Latin1"', "windows-1252"),
        (META, b"text/html; charset=base64", "koi8-r"),
        (META, b"text/plain", "utf-8"),
        (b" " * 5000 + b"<META CHARSET=koi8-r />", None, "koi8-r"),
        (b"<!-- <meta charset=big5> --><script>'<meta charset=big5>'</script>" + META, None, "koi8-r"),
        (b"<meta content='text/html; charset=gb2312' http-equiv=Content-Type>", None, "gbk"),
        (b"<meta name=description content='charset=big5'>", None, "utf-8"),
        (b"<meta charset=utf-16>", None, "utf-8"),
        (b"<?xml version='1.0' encoding='ISO-8859-2'?>", None, "iso-8859-2"),
        ("日本語のページ".encode()[:-1], None, "utf-8"),
        (b"<meta", None, "utf-8"),
    ],
)
def test_the_mark_comes_first_then_the_header_then_the_page(body, content_type, name):
    assert decode_text(body, content_type)[1] == name


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("café", "cp1252"),
        ("Größere Änderungen für die “Übersicht” kosten 5 €.", "cp1252"),
        ("Это обычная страница на русском языке, и в ней нет ничего особенного.", "cp1251"),
        ("これは日本語で書かれた普通のページです。特別なことは何もありません。", "cp932"),
        ("这是一个用中文写的普通网页，里面没有什么特别的内容。我们在这里测试。", "gb18030"),
        ("이것은 한국어로 작성된 일반적인 페이지입니다. 특별한 내용은 없습니다.", "cp949"),
    ],
)
def test_an_undeclared_encoding_is_detected(text, codec):
    assert decode_text(f"<p>{text}</p>".encode(codec), b"text/html")[0] == f"<p>{text}</p>"


@given(st.binary())
def test_any_bytes_can_be_read_in_any_encoding(body):
    for label in {"", *webencodings.LABELS.values()}:
        content_type = b"text/html; charset=" + label.encode()
        text, name = decode_text(body, content_type)
        assert to_utf8(body, content_type) == (text.encode(), name)
