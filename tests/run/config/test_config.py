from math import inf
from pathlib import Path

import pytest
from scrapy import Spider
from scrapy.settings import Settings

from egor_scrapy.errors import BadInput
from egor_scrapy.run.config.config import Config, check_arguments, default_job
from egor_scrapy.run.config.scrapy_settings import check_components, check_feeds, check_values
from egor_scrapy.run.config.table import SETTINGS


def configure(**given):
    """Upper case names are settings, and the rest arguments."""
    settings = Settings()
    settings.setdict({name: setting.default for name, setting in SETTINGS.items()}, "addon")
    settings.setdict({name: value for name, value in given.items() if name.isupper()}, "cmdline")
    arguments = {name: value for name, value in given.items() if not name.isupper()}
    check_arguments(arguments, others_allowed=False)
    config = Config(settings, Spider("egor", **arguments))
    check_values(settings)
    check_components(settings)
    check_feeds(settings, config.job)
    return config


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("DOWNLOAD_DELAY", ".5", 0.5),
        ("CLOSESPIDER_TIMEOUT", "2h", 7200),
        ("DOWNLOAD_MAXSIZE", "1.5 MiB", 3 * 2**19),
        ("EGOR_MAX_LAG", "inf", inf),
        ("EGOR_MAX_PAGES", "1_000", 1000),
        ("ROBOTSTXT_OBEY", "false", False),
        ("ROBOTSTXT_USER_AGENT", "MyBot/2", "MyBot"),
        ("EGOR_PROXY", "proxy.test:3128", "http://proxy.test:3128"),
        ("EGOR_NAMESERVERS", "::1, [::1]:53,127.0.0.1:53", ("::1", "[::1]:53", "127.0.0.1:53")),
    ],
)
def test_values_are_read_as_people_write_them(name, text, value):
    assert configure(**{name: text})[name] == value


@pytest.mark.parametrize(
    ("name", "text", "remedy"),
    [
        ("EGOR_MAX_PAGE", "1", "Did you mean EGOR_MAX_PAGES"),
        ("EGOR_FOO", "1", "no setting EGOR_FOO. docs/settings.md lists them"),
        ("EGOR_DELAY", "1", "Did you mean DOWNLOAD_DELAY"),
        ("colour", "red", 'no argument "colour". The arguments are seeds, job'),
        ("EGOR_DEPTH_LIMIT", "1", "Did you mean DEPTH_LIMIT"),
        ("EGOR_ORDER", "bredth", 'Did you mean "breadth"'),
        ("scop", "host", 'Did you mean "scope"'),
        ("scope", "hots", 'Did you mean "host"'),
        ("start_urls", "x", 'Did you mean "seeds"'),
        ("depth_limit", "1", "-s DEPTH_LIMIT"),
        ("max_pages", "1", "-s EGOR_MAX_PAGES"),
        ("depth", "-1", "whole number"),
        ("exclude", "*.pdf", "regular expression"),
        ("DEPTH_LIMIT", "two", "whole number"),
        ("DOWNLOAD_DELAY", "nan", "seconds"),
        ("DOWNLOAD_DELAY", "9" * 400, "seconds"),
        ("DOWNLOAD_MAXSIZE", "9" * 400, "bytes"),
        ("CONCURRENT_REQUESTS_PER_DOMAIN", "0", "from 1 to"),
        ("EGOR_CONTACT", "a\r\nX: b", "one line"),
        ("EGOR_NAMESERVERS", "dns.test", "IP addresses"),
        ("EGOR_PROXY", "socks5://ann:s3cret@proxy.test", "^EGOR_PROXY cannot be used: give an http"),
        ("LOG_LEVEL", "debug", "Did you mean DEBUG"),
        ("CLOSESPIDER_PAGECOUNT", "many", "a number"),
        ("HTTPCACHE_ENABLED", "yes", "true or false"),
        ("ITEM_PIPELINES", '{"no.such.Pipeline": 1}', "cannot be loaded"),
        ("FEEDS", {f"{__file__}/items.jsonl": {}}, "cannot be written"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, str) else "",
)
def test_a_mistake_is_refused_with_its_remedy(name, text, remedy):
    with pytest.raises(BadInput, match=remedy):
        configure(**{name: text})


@pytest.mark.parametrize(
    ("name", "meant"), [("DOWNLOAD_DELAI", "DOWNLOAD_DELAY"), ("MAX_PAGES", "EGOR_MAX_PAGES")]
)
def test_a_setting_that_may_be_a_projects_own_gets_only_a_warning(caplog, name, meant):
    configure(**{name: "1"})
    assert f"Did you mean {meant}?" in caplog.text


def test_only_what_is_given_overrides_what_a_job_remembers():
    always = {"skip_mirrors": False, "robots_agent": "egor"}  # they hold for one run
    always |= {"max_links": 10_000, "sent_names": ("egor",)}
    assert configure().options == always
    assert configure(DEPTH_LIMIT="0", include="").options == always | {"depth_limit": None, "include": ()}
    assert configure(depth="0").options == always | {"depth_limit": 0}


def test_the_dropped_parameters_can_be_edited():
    assert configure(EGOR_DROP_PARAMS="").options["drop_params"] == ()
    names = configure(EGOR_DROP_PARAMS="default,sid,-GCLID").options["drop_params"]
    assert {"sid", "utm_*"} <= set(names) and "gclid" not in names


def test_the_default_job_follows_from_the_seeds_alone():
    assert (
        default_job(["https://ann:s3cret@Example.org"])
        == default_job(["example.org"])
        == Path("crawls/example.org")
    )
    assert default_job(["a.test", "b.test"]) == default_job(["b.test", "a.test"])
    others = [["a.test"], ["a.test/x"], ["a.test", "b.test"], ["http://a.test/" + "x" * 5000], ["http://../"]]
    jobs = {default_job(seeds) for seeds in others}
    assert len(jobs) == len(others) and all(job.parent == Path("crawls") and job.name != ".." for job in jobs)
