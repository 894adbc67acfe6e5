"""A crawl that is written down."""

import json
import tomllib

import pytest
from scrapy.settings import Settings

from egor_scrapy.errors import BadInput
from egor_scrapy.rules.options import Options
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.config.file import read_config_file
from egor_scrapy.run.config.sites import read_sites
from egor_scrapy.run.config.written import config_lines
from egor_scrapy.spiders.egor import EgorSpider
from tests.commands import ROOT, egor, rows, scrapy_crawl
from tests.server import Answer, Web, page


def read(tmp_path, text, **options):
    (path := tmp_path / "crawl.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_config_file(str(path), **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("depth = 1\n\ndealy = 2", 'line 3: there is no key "dealy". Did you mean "delay"?'),
        ("max_pages = 2", 'Did you mean "max-pages"?'),
        ("RETRY_TIMES = 2", "under the heading [settings]"),
        ("# depth = 1\ndepth = -1", "line 2: depth cannot be used"),
        ("contact = ['a']", "takes one value"),
        ("seeds = [1]", "each in quotes"),
        ('exclude = "\\bcart"', "backspace"),
        ('exclude = "\\.pdf"', "single ones"),
        (
            "[settings]\nEGOR_MAX_LAGG = 1",
            "line 2: there is no setting EGOR_MAX_LAGG. Did you mean EGOR_MAX_LAG?",
        ),
        ("[settings]\nDOWNLOAD_DELY = 1", "Did you mean DOWNLOAD_DELAY?"),
        ("[settings]\ndepth = 1", "above the first heading"),
        ("delay = 1\n[settings]\nDOWNLOAD_DELAY = 2", "line 3: DOWNLOAD_DELAY is given twice"),
        ('[sites."a.org"]\ndepth = 1\n[sites."b.org"]\ndepth = "x"', "line 4: depth cannot be used"),
        ('[sites."a.org"]\ndeph = 1', 'line 2: a site has no key "deph". Did you mean "depth"?'),
        ("\n[sites.a.org]\ndepth = 1", "line 2: a name with dots needs quotes"),
        ('[sites."a.org/docs"]\ndepth = 1', "no port or path"),
        ('[site."a.org"]\ndepth = 1', 'Did you mean "sites"?'),
        ("depth =\u00a01", "no-break spaces"),
        ("depth = 1".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_a_remedy(tmp_path, text, message):
    with pytest.raises(BadInput) as error:
        read(tmp_path, text)
    assert message in str(error.value)


def test_the_example_reads_the_same_as_windows_saves_it(tmp_path):
    text = (ROOT / "seeds/example.toml").read_text()
    settings, arguments = read(tmp_path, text)
    assert read(tmp_path, "\ufeff" + text.replace("\n", "\r\n")) == (settings, arguments)
    assert read(tmp_path, text.replace("\n", "\r")) == (settings, arguments)
    assert Config(Settings(settings, "cmdline"), EgorSpider(**arguments)).options["depth_limit"] == 2


def test_paths_count_from_the_file_and_a_flag_wins_under_either_name(tmp_path):
    (tmp_path / "list.txt").touch()
    text = 'seeds = ["list.txt", "a.org"]\njob = "out"\ndepth = 1'
    assert read(tmp_path, text, overridden=["DEPTH_LIMIT"])[1] == {
        "seeds": [str(tmp_path / "list.txt"), "a.org"],
        "job": str(tmp_path / "out"),
    }


def test_the_longest_name_wins_for_each_rule():
    sites = read_sites({"A.org": {"depth": 5, "render": "auto"}, "x.a.org": {"depth": "none"}})
    options = Options(depth_limit=1, sites=sites)
    assert [options.depth_limit_of(host) for host in ("a.org", "y.x.a.org", "ba.org")] == [5, None, 1]
    assert [options.render_of(host) for host in ("x.a.org", "b.org")] == ["auto", "off"]
    assert options.renders and options.deepest is None


def test_options_are_written_so_that_they_read_back(tmp_path):
    sites = read_sites({"a.org": {"depth": "none", "delay": 0.5, "max-pages": 0, "exclude": "\\d"}})
    options = Options(
        exclude=("'\\.\"", "\x7f\U0001f426"), depth_limit=0, drop_params=(), obey_nofollow=False, sites=sites
    )
    settings, arguments = read(tmp_path, "\n".join(config_lines(["https://a.org/?a,b"], options, {})))
    config = Config(Settings(settings, "cmdline"), EgorSpider(**arguments))
    assert Options(**config.options | {"sent_names": ()}) == options
    assert config.seeds == ["https://a.org/?a,b"]


def test_a_file_gives_each_site_its_rules_and_the_printed_file_gives_the_same_crawl(tmp_path):
    def answer(hit):
        return Answer(status=404) if "robots" in hit.path else Answer(page(hit.path + "a", hit.path + "b"))

    with Web(4, answer) as web:
        (path := tmp_path / "crawl.toml").write_text(
            f"""seeds = {json.dumps([web.url(site) for site in range(4)])}
            depth = 5
            delay = 0
            contact = "me@example.org"
            settings.HTTPAUTH_PASS = "s3cret"
            settings.MY_TOKEN = "s3cret"
            sites."{web.host(1)}" = {{depth = 2, exclude = "/b"}}
            sites."{web.host(2)}" = {{depth = "none", max-pages = 4}}
            sites."{web.host(3)}" = {{delay = 0.1}}"""
        )
        egor("crawl", "--config", path, "--job", job := tmp_path / "job", "--depth", 1)
        first, since = web.pages(), len(web.hits)
        (again := tmp_path / "again.toml").write_text(printed := egor("config", job).stdout)
        scrapy_crawl(tmp_path / "again", None, EGOR_CONFIG=again, EGOR_WORKERS=2)
    paths = ["/ /a /b", "/ /a /aa /ab", "/ /a /b /aa", "/ /a /b"]
    wanted = sorted(web.url(site, path) for site, some in enumerate(paths) for path in some.split())
    assert sorted(first) == wanted == sorted(web.pages(since))
    assert web.shortest_pause(3) > 0.099 > web.shortest_pause(0)
    assert all("me@example.org" in hit.headers["user-agent"] for hit in web.hits)
    reasons = {url: row["reason"] for url, row in rows(job).items()}
    refused = web.url(0, "/aa"), web.url(1, "/b"), web.url(2, "/ab")
    assert [reasons[url] for url in refused] == ["site-depth", "excluded", "site-cap"]
    assert "HTTPAUTH_PASS, MY_TOKEN" in printed and tomllib.loads(printed)["depth"] == 1
    assert "s3cret" not in printed + (job / "settings.json").read_text()


def test_a_watch_and_a_round_take_the_files_rules_but_not_its_seeds_or_job(tmp_path):
    with Web(2, lambda hit: Answer(page("/a"))) as web:
        (tmp_path / "c.toml").write_text(
            f'seeds = ["{web.url(1)}"]\njob = "other"\ncontact = "me@example.org"\ndelay = 0\n'
            f'[sites."{web.host(0)}"]\nexclude = ["/no"]\n'
        )
        (tmp_path / "in.txt").write_text(f"{web.url(0, '/yes')}\n{web.url(0, '/no')}\n")
        egor("watch", "job", web.url(0), "--once", "--config", "c.toml", cwd=tmp_path)
        egor("process", "-i", "in.txt", "-e", "list", "-o", "stream", "--config", "c.toml", cwd=tmp_path)
    assert web.pages() == [web.url(0), web.url(0, "/yes")] and not (tmp_path / "other").exists()
    assert all(hit.headers["user-agent"].endswith("(+me@example.org)") for hit in web.hits)
