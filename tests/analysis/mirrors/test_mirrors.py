from itertools import combinations

from benchmarks.copies import Page, prose
from benchmarks.mirrors import plant, read, true_pairs
from egor_scrapy.analysis.mirrors.groups import find_mirrors
from egor_scrapy.analysis.mirrors.top_down import FILTERS
from egor_scrapy.rules.urls import origin_of


def collection(root, key, count=10, name="page-{}.html"):
    urls = [f"http://{root}{name.format(n)}" for n in range(count)]
    return [Page(url, prose((key, n), 40), tuple(urls[n + 1 : n + 3])) for n, url in enumerate(urls)]


def mirrors_of(*collections):
    groups = find_mirrors(read([page for pages in collections for page in pages]), [])
    return [(group.kind, sorted(host.removeprefix("http://") for host in group.hosts)) for group in groups]


def test_every_planted_mirror_is_found_and_no_look_alike():
    sites = plant(24, seed=1)
    groups = find_mirrors(read([page for site in sites for page in site.pages()]), [])
    found = {pair for group in groups for pair in combinations(sorted(map(origin_of, group.hosts)), 2)}
    assert found == true_pairs(sites)


def test_a_copied_directory_is_named_and_not_its_host():
    own = collection("a/news/", 1, 30) + collection("b/news/", 2, 30)
    assert mirrors_of(own, collection("a/docs/", 0), collection("b/docs/", 0)) == [
        ("whole", ["a/docs/", "b/docs/"])
    ]
    assert mirrors_of(own, collection("a/docs/", 0), collection("c/", 0)) == [("whole", ["a/docs/", "c/"])]


def test_directories_of_one_host_can_be_mirrors_also_one_inside_the_other():
    assert mirrors_of(collection("a/v1/", 0), collection("a/v2/", 0)) == [("whole", ["a/v1/", "a/v2/"])]
    assert mirrors_of(collection("a/", 0), collection("a/old/", 0)) == [("whole", ["a/", "a/old/"])]


def test_mirrors_with_a_copy_inside_are_not_reported_crosswise():
    both = [collection(f"{host}/{folder}/", key) for host in "ab" for folder, key in ("x0", "y0", "z1", "w2")]
    assert ("whole", ["a/", "b/"]) in (found := mirrors_of(*both))
    assert all(len({root[0] for root in roots}) == 1 for _, roots in found if roots != ["a/", "b/"])


def test_a_part_of_a_site_is_a_partial_mirror():
    assert mirrors_of(collection("a/", 0, 20), collection("b/", 0, 10)) == [("partial", ["a/", "b/"])]


def test_renamed_files_are_found_bottom_up_and_unlinked_ones_top_down():
    renamed = read(collection("a/", 0) + collection("b/", 0, name="?id={}"))
    (group,) = find_mirrors(renamed, [])
    assert (group.evidence[0].found_by, group.evidence[0].linked) == (["linked-copies"], 10)
    unlinked = read([page._replace(links=()) for page in collection("a/", 0) + collection("b/", 0)])
    (group,) = find_mirrors(unlinked, [])
    assert (group.evidence[0].found_by, group.evidence[0].sampled_same) == (["paths"], 10)


def test_a_shared_licence_or_error_page_makes_no_mirror():
    own = collection("a/", 1) + collection("b/", 2)
    legal = collection("a/legal/", 0, 3) + collection("b/legal/", 0, 3)
    errors = [
        page._replace(html="No such page") for host in "ab" for page in collection(f"{host}/old/", 0, 30)
    ]
    assert mirrors_of(own, legal, errors) == []


def test_many_mirrors_are_one_group_with_no_filter_proposing_all_pairs():
    pages = [page for n in range(60) for page in collection(f"mirror{n}.example.org/", 0, 6)]
    pages = read([page._replace(address="10.0.0.1") for page in pages])
    assert [len(group.hosts) for group in find_mirrors(pages, [])] == [60]
    assert all(len(propose(pages)) <= 4 * 60 for propose in FILTERS.values())
