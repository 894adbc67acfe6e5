import pytest

from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.scope import Scope, site_marks

SEEDS = ["http://192.0.2.1/", "https://ann.github.io/", "https://www.example.co.uk/docs/index.html"]
WIDENING = ["prefix", "host", "domain", "web"]


def judge(url, *, hops=0, seed=False, **options):
    marks = site_marks(SEEDS, named=True)
    return Scope(Options(**options), marks.__contains__).refusal(url, hops=hops, seed=seed)


@pytest.mark.parametrize(
    ("url", "narrowest"),
    [
        ("https://www.example.co.uk/docs/a/b?c", "prefix"),
        ("http://www.example.co.uk/docs/", "prefix"),
        ("https://www.example.co.uk/docs-old/", "host"),
        ("https://www.example.co.uk/?next=/docs/", "host"),
        ("https://www.example.co.uk:8443/docs/", "host"),
        ("https://example.co.uk/", "domain"),
        ("https://a.b.example.co.uk/docs/", "domain"),
        ("https://other.co.uk/", "web"),
        ("https://notexample.co.uk/", "web"),
        ("https://www.example.co.uk.other.test/", "web"),
        ("https://bob.github.io/", "web"),
        ("http://198.51.2.1/", "web"),
    ],
)
def test_each_scope_holds_the_narrower_ones(url, narrowest):
    assert [scope for scope in WIDENING if not judge(url, scope=scope)] == WIDENING[
        WIDENING.index(narrowest) :
    ]


def test_allowed_domains_alone_widen_the_scope_and_with_one_narrow_it():
    allowed = {"allowed_domains": ("other.test",)}
    assert judge("https://a.other.test/", **allowed) is Reason.NONE
    assert judge("https://another.test/", **allowed) is Reason.ALLOWED_DOMAINS
    assert judge("https://a.other.test/", scope="domain", **allowed) is Reason.SCOPE


def test_exclude_wins_over_include_and_one_include_is_enough():
    rules = {"include": ("/a", "/b"), "exclude": ("secret",)}
    verdicts = [judge(f"http://192.0.2.1/{path}", **rules) for path in ("a", "b", "c", "a/secret")]
    assert verdicts == [Reason.NONE, Reason.NONE, Reason.NOT_INCLUDED, Reason.EXCLUDED]


def test_only_an_exclude_pattern_keeps_a_seed_out():
    assert judge("http://192.0.2.1/a.zip", seed=True, include=("/b",)) is Reason.NONE
    assert judge("http://192.0.2.1/a.zip", seed=True, exclude=("zip",)) is Reason.EXCLUDED


def test_ten_redirects_in_a_row_are_the_most():
    assert [judge(SEEDS[0], hops=hops, seed=True) for hops in (10, 11)] == [
        Reason.NONE,
        Reason.TRAP_REDIRECTS,
    ]


def test_a_seed_names_its_own_host_only():
    marks = site_marks(SEEDS, named=True) | site_marks(["https://example.co.uk/"], named=False)
    scope = Scope(Options(), marks.__contains__)
    assert scope.names("www.example.co.uk") and not scope.names("example.co.uk")
