import pytest

from egor_scrapy.rules.shapes import family_of, shape_of


@pytest.mark.parametrize(
    ("path", "shape"),
    [
        ("/", "/"),
        ("/about", "/*"),
        ("/about.HTML", "/*.html"),
        ("/wiki/Main_Page", "/wiki/*"),
        ("/wiki/", "/wiki/"),
        ("/2024/05/a-title/", "/N/N/*/"),
        ("/pub/1.2.3/notes.txt", "/pub/N/*.txt"),
        ("/shop/12/hats.html?sort=up&page=2", "/shop/N/*.html?page&sort"),
        ("/shop?f%5B0%5D=red&f%5B1%5D=blue", "/shop?f[N]"),
        ("/index.php?title=A&action=edit", "/index.php?action&title"),
        ("/?1699999999", "/?*"),
        ("/0f3a9c11d2/topic/7", "/*/*/N"),
        ("/a/b/c/d/e/f/g/h", "/a/*/*/*/*/**"),
        ("/list#a-saved-request", "/*"),
    ],
)
def test_a_shape_keeps_what_a_template_would(path, shape):
    assert shape_of("https://example.org" + path) == shape


@pytest.mark.parametrize(
    ("url", "family"),
    [
        ("https://example.co.uk/a/1", "example.co.uk/a/N"),
        ("http://www.example.co.uk:8080/a/2", "example.co.uk/a/N"),
        ("https://anna.example.co.uk/a/3", "*.example.co.uk/a/N"),
        ("https://anna.github.io/", "anna.github.io/"),
        ("http://192.0.2.1/", "192.0.2.1/"),
    ],
)
def test_a_family_is_a_shape_within_a_registered_domain(url, family):
    assert family_of(url) == family
