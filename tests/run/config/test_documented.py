"""docs/settings.md says what the code does."""

import argparse
import re

import pytest

from egor_scrapy.cli import agent, crawl, recrawl
from egor_scrapy.rules.options import Options
from egor_scrapy.run.config.table import ARGUMENTS, CHECKED, SETTINGS, TABLE
from tests.commands import ROOT

ROW = re.compile(r"^\| `(\w+)` \| (?:`(--[\w-]+)` )?\| (?:`(\w[^`]*)` )?\|", re.MULTILINE)
ROWS = ROW.findall((ROOT / "docs/settings.md").read_text())
REMEMBERED = {name: row for name, row in TABLE.items() if row.is_remembered}


def test_every_setting_and_argument_has_one_row():
    assert sorted(name for name, _, _ in ROWS) == sorted([*CHECKED, *ARGUMENTS])


def test_every_flag_is_in_its_row():
    flags = {name: row.flag.usage.split()[0] for name, row in TABLE.items() if row.flag} | {"job": "--job"}
    assert {name: flag for name, flag, _ in ROWS if flag} == flags


def test_the_defaults_are_the_codes():
    new, wrong = Options(embeds=""), []
    options = Options(
        scope=new.scope_in_force,
        embeds=new.embeds_in_force,
        obey_noindex=new.obeys_noindex,
        obey_nofollow=new.obeys_nofollow,
    )
    for name, _, default in ROWS:
        if name in SETTINGS:
            read = SETTINGS[name].read
            agrees = read(default) == read(SETTINGS[name].default)
        elif name in REMEMBERED:
            agrees = REMEMBERED[name].read(default) == getattr(options, REMEMBERED[name].option)
        else:
            agrees = not default
        wrong += [name] * (not agrees)
    assert not wrong


@pytest.mark.parametrize(("name", "flag"), [(name, flag) for name, flag, _ in ROWS if flag])
def test_a_flag_sets_what_its_row_names(name, flag, monkeypatch):
    command, given = {"job": crawl, "EGOR_AGENT_WAIT_FOR": agent}.get(name, recrawl), {}
    for each in (crawl, recrawl):
        monkeypatch.setattr(each, "crawl", lambda settings, spider, **_: given.update(settings | spider))
    command.add_arguments(parser := argparse.ArgumentParser())
    job = [str(ROOT / "tests/fixtures/job-1")] * (command is recrawl)
    command.run(parser.parse_known_args([*job, flag, "1"])[0])  # after a switch, the 1 is left over
    assert name in given


def test_no_page_names_a_setting_that_does_not_exist():
    text = "".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    environment = {"EGOR_REDIS_PASSWORD"}
    assert set(re.findall(r"\bEGOR_\w*[A-Z]\b", text)) <= {*CHECKED, *environment}
