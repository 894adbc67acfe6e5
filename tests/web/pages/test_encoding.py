import pytest
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy.web.pages.encoding import decode_text, to_utf8

LABELS = ["", "utf-8", "utf-16", "utf-16be", "latin1", "koi8-u", "gbk", "gb18030", "big5", "euc-jp", "euc-kr"]
LABELS += ["shift_jis", "iso-2022-jp", "iso-2022-kr", "x-user-defined", "base64"]
META = b'<meta charset="koi8-r">'


@pytest.mark.parametrize(
    ("body", "content_type", "name"),
    [
        (b"\xef\xbb\xbf" + META, b"text/html; charset=big5", "utf-8"),
        (b"\xff\xfea\0", None, "utf-16-le"),
        (META, b'text/html; Charset="Latin1"', "cp1252"),
        (META, b"text/html; charset=base64", "koi8-r"),
        (b" " * 5000 + b"<META CHARSET=koi8-r />", None, "koi8-r"),
        (b"<!-- <meta charset=big5> --><script>'<meta charset=big5>'</script>" + META, None, "koi8-r"),
        (b"<meta content='text/html; charset=gb2312' http-equiv=Content-Type>", None, "gbk"),
        (b"<meta name=description content='charset=big5'>", None, "utf-8"),
        (b"<meta charset=utf-16>", None, "utf-8"),
        (b"<?xml version='1.0' encoding='ISO-8859-2'?>", None, "iso8859-2"),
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
        ("東京都の天気は晴れです。明日は雨が降るでしょう。", "cp932"),
        ("東京都の天気は晴れです。明日は雨が降るでしょう。", "euc_jp"),
        ("這是一個用中文寫的普通網頁，裡面沒有什麼特別的內容。", "big5"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy a šel domů.", "cp1250"),
        ("这是一个用中文写的普通网页，里面没有什么特别的内容。我们在这里测试。", "gb18030"),
        ("이것은 한국어로 작성된 일반적인 페이지입니다. 특별한 내용은 없습니다.", "cp949"),
    ],
)
def test_an_undeclared_encoding_is_detected(text, codec):
    assert decode_text(f"<p>{text}</p>".encode(codec), b"text/html")[0] == f"<p>{text}</p>"


@pytest.mark.parametrize(
    ("label", "sign", "codec", "text"),
    [
        (b"euc-jp", b"\xad\xa1", "euc_jp", "①東京都"),
        (b"big5", b"\xa3\xe1", "big5", "€台北市"),
        (b"gbk", b"\x80", "gbk", "€北京市"),
    ],
)
def test_signs_that_pythons_codecs_lack_do_not_garble_what_follows(label, sign, codec, text):
    assert decode_text(sign + text[1:].encode(codec), b"text/html; charset=" + label)[0] == text


@pytest.mark.parametrize("start", [b"", b"\xe9", b"<meta"])
def test_a_page_cut_inside_a_meta_tag_keeps_its_links(start):
    tag = b'<META http-equiv="content-type" content="text/html; charset=latin1">'
    for size in range(len(tag)):
        assert to_utf8(b"<a href=/a>" + start + tag[:size], b"text/html")[0].startswith(b"<a href=/a>")


def test_the_encoding_of_a_large_page_is_guessed_from_where_its_text_begins():
    text = "<p>" * 100_000 + "Это обычная страница на русском языке. " * 5000
    assert decode_text(text.encode("cp1251"), None) == (text, "cp1251")
    assert decode_text(b" " + text.encode(), None)[1] == "utf-8"
    assert decode_text(b"<title>" + text[300_000:].encode() + b"</title>" + META, None)[1] == "koi8-r"


@given(st.binary())
def test_any_bytes_can_be_read_in_any_encoding(body):
    for label in LABELS:
        content_type = b"text/html; charset=" + label.encode()
        text, name = decode_text(body, content_type)
        assert to_utf8(body, content_type) == (text.encode(), name)
