from egor_scrapy.rules import keys
from egor_scrapy.rules.keys import is_request_key, request_key, request_key_range, url_of

URL = "http://example.org/a"


def test_a_requests_key_gives_back_its_url():
    key = request_key(URL, "f00d")
    assert key == URL + "#f00d"  # as lists on disk have it
    assert (url_of(key), url_of(URL)) == (URL, URL)
    assert is_request_key(key) and not is_request_key(URL)


def test_the_range_holds_the_requests_for_a_url_and_nothing_else():
    low, high = request_key_range(URL)
    keys = [
        URL,
        URL + "!",
        request_key(URL, "0"),
        request_key(URL, "f"),
        URL + "$",
        request_key(URL + "b", "0"),
    ]
    assert [key for key in keys if low <= key < high] == keys[2:4]


def test_a_route_is_shown_to_users_and_never_sent_and_a_posts_fingerprint_is_neither():
    url = "http://a.test/app"
    route, post = keys.route_key(url, "/boats/1"), keys.post_key(url, b"body")
    assert (keys.url_of(route), keys.request_url(route), keys.url_of(post)) == (url + "#/boats/1", url, url)
    assert [keys.is_request_key(key) for key in (route, post)] == [False, True]
    low, high = keys.request_key_range(url)
    assert route < low <= post < high
