from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.known import KnownList
from egor_scrapy.job.store.listfile import BLOCK_URLS


def test_the_requests_for_a_url_are_found_across_blocks_files_and_the_overlay(tmp_path):
    url, known = "http://site.example/a", KnownList()
    wanted = {key: Entry() for key in [url, *(f"{url}#{n:04}" for n in range(2 * BLOCK_URLS))]}
    for key in [*wanted, url[:-1], url + "!", url + "$", url + "b#1"]:
        known.put(key, Entry(), None)
    known.spill(tmp_path / "1.list")
    for key in (url + "#0007", url + "#new"):
        known.put(key, Entry(depth=1), known.get(key))
        wanted[key] = Entry(depth=1)
    assert known.requests_for(url) == wanted
    assert known.requests_for(url + "c") == {}
