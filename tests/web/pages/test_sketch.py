import pytest
from selectolax.lexbor import LexborHTMLParser

from egor_scrapy.web.pages.sketch import blocks_in, sketch_of
from egor_scrapy.web.pages.stamps import without_stamps


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-05-17",
        "2026-05-17t10:30:59z",
        "17.5.2026",
        "9:05 pm",
        "sun, 17 may 2026 10:30:59",
        "tuesday, september 1st, 2026",
    ],
)
def test_a_stamp_is_taken_out(stamp):
    assert without_stamps(f"as of {stamp} here").split() == ["as", "of", "here"]


@pytest.mark.parametrize("text", ["version 3.11.2 costs 1999", "you may 5 times", "9:15 " * 11])
def test_other_numbers_and_timetables_stay(text):
    assert without_stamps(text) == text


def test_a_sketch_ignores_code_markup_and_stamps_but_not_words():
    def sketch(html):
        return sketch_of(LexborHTMLParser(html))

    plain = sketch("<p>One two</p><p>At 10:00</p>")
    assert plain == sketch("<div>one\n two</div><script>nonce = 7</script><b>At 11:30</b>")
    assert plain != sketch("<p>One three</p><p>At 10:00</p>")
    assert len(blocks_in(sketch("".join(f"<p>block {n}" for n in range(500))))) == 128
