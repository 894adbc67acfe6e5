import msgspec

from egor_scrapy.job.store.visit import Visit


def test_an_old_journal_says_in_words_that_a_reply_was_no_sitemap():
    old = {"url": "http://example.org/a", "time": 0.0, "detail": "it is not a sitemap or feed"}
    assert msgspec.convert(old, Visit).lacks_sitemap
    assert not msgspec.convert(old | {"detail": ""}, Visit).lacks_sitemap


def test_that_a_reply_was_no_sitemap_does_not_rest_on_the_wording():
    (visit := Visit("http://example.org/a", 0.0)).note_not_sitemap()
    visit.detail = "other words"
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(visit), type=Visit).lacks_sitemap
