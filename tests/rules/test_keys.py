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
