from egor_scrapy.job.store.folder import JobFiles
from tests.planner.rendering.browsing import HOME, Paper, browse


def pages(folder, count):
    return tuple(f"{HOME}{folder}/{n}" for n in range(count))


def site(paper_of, *families):
    return lambda url: Paper(sum(families, ())) if url == HOME else paper_of(url)


def test_a_menu_and_a_banner_on_every_page_leave_under_one_in_twenty_rendered(tmp_path):
    menu = (HOME + "about", HOME + "page/0")
    web = site(lambda url: Paper(text="We use cookies. ", added_links=menu), pages("page", 400))
    done = browse(tmp_path, web, "auto")
    assert 10 <= len(done.rendered) < 20
    assert done.requests[HOME + "about"] == 1


def test_a_family_that_gains_is_rendered_whole_with_no_second_request(tmp_path):
    web = site(lambda url: Paper(text=url * ("/app/" in url)), pages("app", 60), pages("plain", 30))
    done = browse(tmp_path, web, "auto")
    assert sorted(url for url in done.rendered if "/app/" in url) == sorted(pages("app", 60))
    assert sum("/plain/" in url for url in done.rendered) == 3
    assert set(done.requests.values()) == {1}


def test_a_family_whose_first_urls_are_no_pages_is_sampled_before_the_run_ends(tmp_path):
    def paper_of(url):
        return Paper(text=url, type="text/plain" if url[-1] in "012" else "text/html")

    web = site(paper_of, pages("app", 9))
    assert sorted(browse(tmp_path, web, "auto").rendered) == [HOME, *pages("app", 9)[3:]]
    assert browse(tmp_path, web, "auto").rendered == []


def test_what_was_learnt_outlasts_the_run_and_its_saved_tables(tmp_path):
    web = site(lambda url: Paper(), pages("page", 30))
    first = browse(tmp_path, web, "auto", limits={"max_pages": 10})
    for path in tmp_path.glob("policies.sqlite*"):
        path.unlink()
    second = browse(tmp_path, web, "auto")
    assert (len(first.rendered), second.rendered, second.requests.total()) == (4, [], 21)


def test_turning_it_on_renders_the_stored_pages_once(tmp_path):
    web = site(lambda url: Paper(added_links=(HOME + "hidden",)), pages("page", 5))
    assert browse(tmp_path, web, "off").rendered == []
    done = browse(tmp_path, web)
    assert (len(done.rendered), +done.requests) == (7, {HOME + "hidden": 1})
    assert browse(tmp_path, web).rendered == []


def test_routes_need_no_request_count_as_pages_and_wait_while_it_is_off(tmp_path):
    def web(url):
        return Paper(added_links=tuple(f"{HOME}#/{n}" for n in range(5)))

    done = browse(tmp_path, web, limits={"max_pages": 3})
    assert (len(done.rendered), done.requests.total()) == (3, 1)
    assert browse(tmp_path, web, "off").requests.total() == 0
    assert len(browse(tmp_path, web).rendered) == 3


def test_the_next_run_renders_a_page_again_whose_file_was_put_off(tmp_path):
    late, refused = pages("app", 2)
    web = {HOME: Paper((late, refused)), refused: Paper(lacking={HOME + "shut": "robots"})}
    web[late] = Paper(lacking={HOME + "api": "host-asked-to-wait"})
    assert browse(tmp_path, web.get).rendered == [HOME, late, refused]
    web[late] = Paper()
    assert browse(tmp_path, web.get).rendered == [late]
    assert browse(tmp_path, web.get).rendered == []


def test_a_spider_with_callbacks_sees_each_page_once_and_rendered(tmp_path):
    web = site(lambda url: Paper(text=url * url.endswith("9")), pages("app", 30))
    done = browse(tmp_path, web, "auto", has_callbacks=True)
    assert sorted(done.rendered) == sorted([HOME, *pages("app", 30)])
    assert not any(visit.reused for _, visit in JobFiles(tmp_path).journal.visits())
