import re

import pytest
from scrapy import Spider
from scrapy.settings import Settings

from egor_scrapy.run.config import values
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.config.fetcher_settings import apply_shared_settings, shared_settings
from egor_scrapy.run.config.setting import Setting, Sharing
from egor_scrapy.run.config.table import SETTINGS, TABLE
from tests.commands import ROOT


def test_every_setting_is_either_shared_with_fetchers_or_known_not_to_be():
    not_sent = set(TABLE) - set(shared_settings(Settings()))
    assert {TABLE[name].sharing for name in not_sent} == {Sharing.LOCAL, Sharing.JOB, Sharing.PLANNER}
    assert {"EGOR_CA_FILE", "EGOR_ORDER", "EGOR_ORDER_FILE", "EGOR_SCOPE_RULES", "REDIS_URL"} <= not_sent


def test_every_setting_that_a_fetchers_parts_read_has_a_row():
    places = ("download/*.py", "middlewares/*.py", "pipelines/*.py", "scheduler.py", "run/fetcher_parts.py")
    code = "".join(path.read_text() for place in places for path in (ROOT / "egor_scrapy").glob(place))
    names = set(re.findall(r'settings(?:\[|\.get\w*\()"(\w+)"', code))
    assert "USER_AGENT" in names
    assert names - set(TABLE) <= {"DOWNLOAD_HANDLERS"}  # components are each fetcher's own


@pytest.mark.parametrize(
    "make_row",
    [
        lambda: Setting("EGOR_NEW", read=values.count, default=1),
        lambda: Setting("EGOR_NEW", Sharing.JOB, values.count, 1),
        lambda: Setting("EGOR_NEW", Sharing.JOB, values.count, option="no_such_field"),
        lambda: Setting("EGOR_NEW", Sharing.SHARED, values.count, option="max_repeats"),
    ],
)
def test_a_row_that_gives_fetchers_no_way_to_get_it_is_refused(make_row):
    with pytest.raises(TypeError):
        make_row()


def test_a_fetcher_cannot_read_a_setting_that_it_does_not_get():
    settings = Settings({name: row.default for name, row in SETTINGS.items()}, "addon")
    config = Config(settings, Spider("egor"), plans=False)
    assert config["DOWNLOAD_DELAY"] == 1
    for name in ("EGOR_MAX_PAGES", "EGOR_SKIP_MIRRORS"):
        with pytest.raises(KeyError, match="fetchers do not get"):
            config[name]


def test_a_fetcher_keeps_its_identity_and_route_and_takes_no_code_from_redis():
    own = {"USER_AGENT": "mine", "EGOR_PROXY": "http://mine.test:1", "DOWNLOAD_BIND_ADDRESS": "127.0.0.2"}
    planners = dict.fromkeys([*own, "EGOR_CONTACT", "EGOR_SCOPE_RULES", "LOG_FILE"], "theirs")
    settings = Settings(own | {"DOWNLOAD_DELAY": 0})
    apply_shared_settings(planners | {"DOWNLOAD_DELAY": 5}, settings)
    assert "theirs" not in settings.values()
    assert settings["DOWNLOAD_DELAY"] == 5
