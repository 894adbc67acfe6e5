import pytest
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy.web.pages import patterns
from egor_scrapy.web.pages.patterns import PagePattern
from egor_scrapy.web.pages.scan import scan
from tests.web.pages.test_scan import PIECES

pcre2 = pytest.importorskip("pcre2")

WORDS = rb"(?:([a-z]++)|([^a-z ]++))\s*+"


def test_a_column_has_a_cell_for_each_match_and_no_byte_can_shift_them():
    assert PagePattern(WORDS).columns(b"a \0\xff$1 b\xc3\xa9 c", (2, 1), 4) == [
        ["", "\ufffd\ufffd$1", "", "é"],
        ["a", "", "b", ""],
    ]


@given(st.lists(st.sampled_from(PIECES), min_size=5, max_size=40).map("".join), st.booleans(), st.booleans())
def test_a_page_too_large_for_pcre2_is_read_the_same(text, xhtml, embeds):
    usual = scan(text.encode(), xhtml=xhtml, embeds=embeds)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(patterns, "_MAX_BYTES", -1)
        assert scan(text.encode(), xhtml=xhtml, embeds=embeds) == usual


@pytest.mark.parametrize("has_compiler", [True, False])
def test_where_pcre2_gives_up_the_answer_is_the_same(has_compiler, monkeypatch):
    compile_pattern = pcre2.compile

    def with_low_limit(pattern, flags, jit):
        limited = compile_pattern(b"(*LIMIT_MATCH=2)" + pattern, flags, jit=jit)
        if not has_compiler:
            limited.search(text)
        with pytest.raises(pcre2.LibraryError):
            limited.search(text)
        return limited

    text = b"ab" * 50 + b"c"
    monkeypatch.setattr(pcre2, "compile", with_low_limit)
    pattern = PagePattern(rb"(?:a++|b++|(?!))*+(c)")
    assert pattern.occurs_in(text)
    assert (pattern.findall(text), pattern.sub(b"-", text)) == ([b"c"], b"-")
    assert pattern.columns(text, [1], 9) == [["c"]]
