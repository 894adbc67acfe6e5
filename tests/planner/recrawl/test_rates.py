from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy.planner.recrawl.rates import DAY, best_intervals, estimate_rates, freshness_gain
from egor_scrapy.web.pages.fingerprint import fingerprint

TAGS = [
    "html role=banner",
    "body class=ad",
    "header",
    "main",
    "/main",
    "div id=ad",
    "a href",
    "frameset",
    "p",
]


def estimate(spans, changed, prior=0.0):
    return estimate_rates(np.zeros(len(spans), np.intp), spans, changed, np.array([prior]))[0]


@pytest.mark.parametrize("changes", [1, 4, 9, 10])
def test_for_regular_visits_the_estimate_is_that_of_cho_and_garcia_molina(changes):
    rate = estimate(np.full(10, DAY), np.arange(10) < changes)
    assert rate * DAY == pytest.approx(-np.log((10 - changes + 0.5) / 10.5), rel=1e-3)


@pytest.mark.parametrize("a_day", [0.1, 1, 3])
def test_irregular_visits_give_the_true_rate_whatever_the_prior(a_day):
    rng = np.random.default_rng(1)
    spans = rng.exponential(DAY, 5000)
    changed = rng.poisson(spans * a_day / DAY) > 0
    assert estimate(spans, changed, prior=1 / (100 * DAY)) * DAY == pytest.approx(a_day, rel=0.1)


def test_the_best_allocation_is_that_of_their_worked_example():
    """Five pages that change 1 to 5 times a day, and five visits a day: the fastest gets none."""
    gain = partial(freshness_gain, np.arange(1, 6) / DAY)
    assert DAY / best_intervals(gain, 5, 5, 1e12) == pytest.approx([1.15, 1.36, 1.35, 1.14, 0], abs=0.02)


def of(html, media=b"text/html"):
    return fingerprint({b"content-type": [media]}, html.encode())


@pytest.mark.parametrize(
    ("form", "old", "new"),
    [
        ("<p>Updated {}", "2024-01-31T09:15:00Z", "2024-02-01T10:00:07Z"),
        ("<p>Updated {}", "Mon, 1 Jan 2024 09:15:00 GMT", "Tue, 13 Feb 2024 10:00:07 GMT"),
        ("<p>Today is {}", "January 31, 2024, 9:15 am", "February 1st, 2024, 10:00 p.m."),
        ("<p>Stand: {}", "31.01.2024", "1.2.2024"),
        ("<p>Generated {}", "Mon Jan  1 09:15:00 2024", "Tue Feb 13 10:00:07 2024"),
        ("<p>Posted {}", "5 minutes ago", "an hour ago"),
        ("<p>© {}", "2023", "2019-2024"),
        ("<div class='top-banner'>{}</div>", "Sale on boots", "Join our club"),
        ("<div id=ad><div class=ad>{}</div></div>", "Boots", "Hats"),
        ("<p>{}</p><main>Herons</main>", "Welcome, visitor 17", "Closed on Sunday"),
        ("<footer>{}</footer>", "Served by a", "Served by b"),
        ("<script>token = '{}'</script>", "abc", "def"),
        ("<a href='/next?session={}'>next</a>", "abc", "def"),
    ],
)
def test_a_date_or_a_banner_is_no_change(form, old, new):
    assert of(f"<body>{form.format(old)}<p>Birds") == of(f"<body>{form.format(new)}<p>Birds")


@pytest.mark.parametrize(
    ("form", "old", "new"),
    [
        ("<p>It costs {}", "19.99", "24.99"),
        ("<p>Version {}", "3.11.7", "3.11.8"),
        ("<p>They won {}", "2:1", "3:1"),
        ("<p>Updated 2024-01-31: {}", "open", "closed"),
        ("<title>{}</title>", "Herons", "Egrets"),
        ("<a href='{}'>download</a>", "/v1.zip", "/v2.zip"),
        ("<article><header>{}</header></article>", "Herons", "Egrets"),
        ("<div class='has-banner'><h1>Birds</h1>{}</div>", "Herons", "Egrets"),
        ("<div class=download>{}</div>", "Herons", "Egrets"),
        ("<h1>{}</h1><main>Birds</main>", "Herons", "Egrets"),
        ("<header><h1>{}</h1></header><p>Birds", "Herons", "Egrets"),
        ("<header><p>Unclosed<p>" + "word " * 400 + "{}", "Herons", "Egrets"),
    ],
)
def test_anything_else_is_a_change(form, old, new):
    assert of(form.replace("{}", old)) != of(form.replace("{}", new))


@given(st.lists(st.sampled_from(TAGS), max_size=20))
def test_any_markup_has_a_fingerprint(tags):
    assert len(of("".join(f"<{tag}>word" for tag in tags))) == 24


def test_plain_text_loses_its_dates_and_other_files_nothing():
    assert of("As of 2024-01-31", b"text/plain") == of("As of 2024-02-01", b"text/plain")
    assert of("2024-01-31", b"application/pdf") != of("2024-02-01", b"application/pdf")
