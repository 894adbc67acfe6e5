"""Pages whose scripts need the sites of other agents. All but the last test have a browser on paper."""

import json
from collections import Counter
from contextlib import ExitStack, closing
from itertools import count

import pytest

from egor_scrapy.job.protocol.rendering import AGENT_SILENT, SITE_MOVING
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.ownership import Share, owner_of
from tests.cluster.agents.paper import LEASE, Crawl
from tests.cluster.servers import Redis
from tests.commands import egor, records, start
from tests.namespace import browser_program, loopback_only
from tests.planner.rendering.browsing import Paper
from tests.server import Answer, Web, page


def site(of_two, of_three=None, name="site"):
    """Its owner among a and b, and when c has joined."""
    urls = (f"http://{name}{number}.test/" for number in count())
    wanted = of_two, of_three or of_two
    return next(url for url in urls if (owner_of(("a", "b"), url), owner_of(("a", "b", "c"), url)) == wanted)


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def crawl(tmp_path, redis):
    redis.client.flushall()
    with ExitStack() as stack:
        yield Crawl(tmp_path, stack, redis)


A, B = site("a"), site("b")


def chain(home, length, **fields):
    urls = [f"{home}{number}" for number in range(length)]
    return {url: Paper(tuple(urls[at + 1 : at + 2]), **fields) for at, url in enumerate(urls)}


@pytest.mark.parametrize("max_pages", [0, 2])
def test_agents_that_need_each_others_files_fetch_each_once_and_send_it_once(crawl, max_pages):
    files = (A + "a.js", B + "b.js")
    web = chain(A, 4, files=files) | chain(B, 4, files=files)
    crawl.start(web, [A + "0", B + "0"], max_pages=max_pages)
    crawl.run()
    assert all(name == owner_of(("a", "b"), url) for name, url in crawl.requests)
    assert len(crawl.requests) == len(set(crawl.requests)) == (max_pages or len(web)) + len(files)
    assert list(crawl.lacking.values()) == [[None]] * (max_pages or len(web))
    assert crawl.bodies == 2


def test_two_pages_in_browsers_that_ask_for_each_other_do_not_wait_for_ever(crawl):
    crawl.start({A: Paper(files=(B,)), B: Paper(files=(A,))}, [A, B])
    crawl.run()
    assert sorted(crawl.requests) == [("a", A), ("b", B)] and crawl.lacking.keys() == {A, B}


def test_the_owner_judges_the_scope_of_a_file(crawl):
    other = site("b", name="other")
    crawl.start({A: Paper(files=(B + "in.js", other + "out.js")), B: Paper()}, [A], embeds="scope")
    inbox.post(crawl.folder / "b", [(B, False)])
    crawl.stalled = {A}
    crawl.run(lambda: B in crawl.lacking)
    crawl.stalled = set()
    crawl.run()
    assert crawl.lacking[A] == [{other + "out.js": "scope"}]


@pytest.mark.parametrize("is_back", [True, False])
def test_a_silent_owner_is_recorded_and_the_page_is_rendered_again_with_no_request(crawl, is_back):
    crawl.stalled = {script := B + "b.js"}
    crawl.start({A: Paper(files=(script,))}, [A])
    crawl.run(crawl.is_out("b", script))
    crawl.run_for(LEASE + 5, without="b")
    assert crawl.lacking == {A: [{script: AGENT_SILENT}]}
    crawl.stalled = set()
    if not is_back:
        del crawl.agents["b"]
        crawl.run_for(300)
    crawl.run()
    assert crawl.lacking[A][1:] == [None]
    assert crawl.requests == [("a", A), ("b" if is_back else "a", script)]


def test_an_owner_that_starts_anew_is_asked_again(crawl):
    crawl.stalled = {script := B + "b.js"}
    crawl.start({A: Paper(files=(script,))}, [A])
    crawl.run(crawl.is_out("b", script))
    crawl.run_for(5)
    crawl.agents["b"].planner.job.close()
    crawl.stalled = set()
    crawl.join("b")
    crawl.run()
    assert crawl.lacking == {A: [None]}


def test_a_file_waits_with_the_planner_while_its_agent_has_no_lease(crawl):
    crawl.stalled = {script := A + "a.js"}
    crawl.start({A: Paper(files=(script,))}, [A])
    crawl.run(crawl.is_out("a", script))
    crawl.stalled, fence = set(), crawl.client.key("agents", "fence")
    crawl.now += LEASE
    crawl.agents["a"].agent.watch_lease(crawl.now)
    for _ in range(5):
        crawl.redis.client.set(fence, "")
        crawl.agents["a"].tick()
    assert crawl.recalled == {script: 1} and not crawl.lacking
    crawl.run()
    assert crawl.lacking == {A: [None]}


@pytest.mark.parametrize("page_moves", [False, True])
@pytest.mark.parametrize("owner", ["a", "b"])
def test_a_need_follows_a_site_that_moves_and_never_holds_up_the_hand_over(crawl, owner, page_moves):
    home, script = site("a", "c" if page_moves else "a"), site(owner, "c", "cdn") + "app.js"
    crawl.stalled = {script}
    crawl.start({home: Paper(files=(script,))}, [home])
    crawl.run(crawl.is_out(owner, script))
    crawl.join("c")
    crawl.run(crawl.is_out("c", script))
    crawl.stalled = set()
    crawl.run()
    if page_moves:
        assert crawl.lacking[home] == [{script: SITE_MOVING}, None]
        assert crawl.requests == [("a", home), ("c", home), ("c", script)]
    else:
        assert (crawl.lacking[home], crawl.requests) == ([None], [("a", home), ("c", script)])


def test_a_page_that_is_leaving_gets_the_files_of_its_own_site_first(crawl):
    home = site("a", "c")
    crawl.stalled = {script := home + "app.js"}
    crawl.start({home: Paper(files=(script,))}, [home])
    crawl.run(crawl.is_out("a", script))
    crawl.join("c")
    crawl.run_for(10)
    assert not crawl.agents["c"].planner.ownership.share.is_settled
    crawl.stalled = set()
    crawl.run()
    assert (crawl.lacking[home], crawl.requests) == ([None], [("a", home), ("a", script)])


@pytest.mark.parametrize("gains", [False, True])
def test_auto_fetches_the_unrendered_pages_that_came_with_a_site_only_if_their_family_needs_it(crawl, gains):
    home = site("a", "c")
    web = chain(home + "p/", 14)
    for number in range(8, 14) if gains else ():
        web[f"{home}p/{number}"].text = f"only scripts say {'x' * number} "
    crawl.stalled = {home + "p/8"}
    crawl.start(web, [home + "p/0"], render="auto")
    crawl.run(crawl.is_out("a", home + "p/8"))
    unrendered = {url for _, url in crawl.requests} - crawl.lacking.keys()
    crawl.join("c")
    crawl.run(crawl.is_out("c", home + "p/8"))
    crawl.stalled = set()
    crawl.run()
    twice = {url for url, times in Counter(url for _, url in crawl.requests).items() if times > 1}
    assert unrendered and twice == (unrendered if gains else set())
    assert (crawl.lacking.keys() == web.keys()) == gains


def test_two_agents_render_with_each_others_sites_and_the_merged_job_replays(tmp_path):
    browser_program()
    sites, late = range(6), range(6, 14)

    def answer(hit):
        if hit.path == "/app.js":
            return Answer(f"root.append(' script {hit.site}')", type="text/javascript")
        if hit.path == "/moved.svg":
            return Answer(status=302, headers={"Location": web.url(hit.site + 1, "/dot.svg")})
        if hit.path == "/dot.svg":
            return Answer("<svg xmlns='http://www.w3.org/2000/svg'/>", type="image/svg+xml")
        if hit.path != "/":
            return Answer(status=404)
        sources = [web.url(each, "/app.js") for each in sites]
        element = "Object.assign(document.createElement('script'), {src})"
        code = f"for (const src of {sources}) document.body.append({element})"
        images = "".join(f"<img src={web.url(each, '/moved.svg')}>" for each in late[::2])
        return Answer(page(text=f"<div id=root></div>{images}<script>{code}</script>"))

    with loopback_only(), Web(14, answer) as web, Redis(tmp_path) as redis, ExitStack() as stack:
        for name in "ab":
            with closing(JobWriter(tmp_path / name)) as writer:
                writer.amend(share=Share(name))
        owners = {each: owner_of(("a", "b"), web.url(each)) for each in (*sites, *late)}
        homes = [web.url(next(each for each in sites if owners[each] == name)) for name in "ab"]
        assert any(owners[each] != owners[each + 1] for each in late[::2])
        words = [*homes, "--redis", redis.url, "--wait-for", 2, "--render", "always", "--types", "all"]
        words += ["--embeds", "any"]
        words += ["--delay", 0, "-s", "EGOR_LEASE_SECONDS=2", "-s", "EGOR_ALLOWED_NETWORKS=127.88.0.0/16"]
        agents = [stack.enter_context(start("agent", *words, "--job", tmp_path / n)) for n in "ab"]
        for agent in agents:
            agent.finish()
        egor("merge", tmp_path / "a", tmp_path / "b", "--job", tmp_path / "merged")
        replayed = egor("qa", tmp_path / "merged", "--json").stdout.splitlines()

    verdicts = {row["url"]: (row["whole"], row["missing"]) for row in map(json.loads, replayed)}
    assert verdicts == {home: (True, []) for home in homes}
    assert set(Counter((hit.site, hit.path) for hit in web.hits).values()) == {1}
    assert all(hit.headers["referer"] in homes for hit in web.hits if hit.path.endswith((".svg", ".js")))
    for name, home in zip("ab", homes, strict=True):
        stored = {record.url for record in records(tmp_path / name) if record.url}
        assert {owner_of(("a", "b"), url) for url in stored} == {name}
        rows = map(json.loads, egor("export", tmp_path / name).stdout.splitlines())
        text = next(row["text"] for row in rows if row["url"] == home)
        assert all(f"script {each}" in text for each in sites)
        egor("verify", tmp_path / name)
