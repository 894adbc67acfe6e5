import json
import random

import pytest

from tests.commands import egor, scrapy_crawl
from tests.server import Answer, Web

NOTICE = "Our reporting is paid for by readers like you, and no owner tells us what to write."


def prose(seed, paragraphs=3):
    choose = random.Random(seed).choices
    words = "harbour tide ferry pilot storm quay rope anchor gull crane the of and a with".split()  # noqa: SIM905
    return [" ".join(choose(words, k=40)) + "." for _ in range(paragraphs)]


def story(number):
    first, *rest = prose(number)
    return [first, "Background:", *rest]


SITES = [
    {f"/{n}": [*story(n), NOTICE] for n in range(30)},
    # Copies with a counter, and copies with a preface of their own.
    {f"/{n}": [*prose("copied"), f"This page was seen {n} times."] for n in range(6)},
    {f"/{n}": [*prose(n, 1), *prose("copied", 5), NOTICE] for n in range(6)},
    {f"/{n}": [*story(n), NOTICE] for n in range(2)},
]


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    job, pages = tmp_path_factory.mktemp("templates") / "job", {}

    def answer(hit):
        paragraphs = SITES[hit.site].get(hit.path, [])
        return Answer("<article><h2>News</h2>" + "".join(f"<p>{text}</p>" for text in paragraphs))

    with Web(len(SITES), answer) as web:
        for host, site in enumerate(SITES):
            pages |= {web.url(host, path): (host, paragraphs) for path, paragraphs in site.items()}
        scrapy_crawl(job, list(pages))
    return job, pages


@pytest.mark.parametrize("workers", [1, 2])
def test_what_a_site_repeats_is_left_out_but_copies_keep_their_text(crawled, workers):
    job, pages = crawled
    done = egor("export", job, "--fields", "url,text,main_text,markdown", "--workers", workers)
    rows = {row["url"]: row for row in map(json.loads, done.stdout.splitlines())}
    assert set(rows) == set(pages)
    for url, (host, paragraphs) in pages.items():
        own = paragraphs[:-1] if host == 0 else paragraphs
        assert rows[url]["text"] == "\n".join(["News", *paragraphs])
        assert rows[url]["main_text"] == "\n".join(["News", *own])
        assert rows[url]["markdown"] == "\n\n".join(["## News", *own])
