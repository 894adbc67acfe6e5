"""The commands are one tool."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from argparse import BooleanOptionalAction
from collections import defaultdict

import pytest

from egor_scrapy import errors
from egor_scrapy.cli import main
from egor_scrapy.cli.status import describe
from egor_scrapy.job.seeds.intake import merge_inbox
from tests.commands import ROOT, egor
from tests.processes import environment

JOB = ROOT / "tests" / "fixtures" / "job-1"
PARSERS = {name: main._parser_of(name) for name in main.COMMANDS}


@pytest.mark.parametrize("name", PARSERS)
def test_a_command_has_examples_that_parse_help_for_each_argument_and_a_place_in_the_docs(name):
    parser = PARSERS[name]
    examples = re.findall(
        rf"(?m)^  egor {name}\b([^|>\n]*(?:'.*')?)", parser.description.replace("/login|", "")
    )
    assert examples
    for example in examples:
        parser.parse_intermixed_args(shlex.split(example))
    assert [action.dest for action in parser._actions if not action.help] == []
    assert f"`egor {name}`" in (ROOT / "docs" / "commands.md").read_text()


def test_the_overview_names_every_command_briefly():
    lines = main._overview().splitlines()
    assert [line.split()[0] for line in lines if line.startswith("  ")] == list(main.COMMANDS)
    assert len(lines) <= 55 and max(map(len, lines)) <= 80


def test_a_flag_takes_the_same_kind_of_value_and_has_the_same_short_form_in_every_command():
    takes, long_forms = defaultdict(set), defaultdict(set)
    for name, parser in PARSERS.items():
        for action in parser._actions:
            flags = action.option_strings[: 1 if isinstance(action, BooleanOptionalAction) else 2]
            # `links` has -a as the original Egor had it, and was released with --embeds as a switch.
            if flags and not (name == "links" and flags in (["-a"], ["--embeds"])):
                takes[flags[-1]].add(
                    action.nargs != 0 and (action.metavar or "value").replace("WARC", "FILE")
                )
                long_forms[flags[0]].add(flags[-1])
    assert {flag: each for flag, each in (*takes.items(), *long_forms.items()) if len(each) > 1} == {}


def test_the_docs_give_every_exit_code():
    codes = {each.exit_code for each in vars(errors).values() if hasattr(each, "exit_code")}
    documented = re.findall(r"(?m)^\| (\d+) \|", (ROOT / "docs" / "commands.md").read_text())
    assert set(map(int, documented)) >= codes | {0, 130}


@pytest.mark.parametrize(
    ("words", "allowed"),
    [(["--help"], set()), (["status", "AT_REST"], {"msgspec"}), (["status", JOB], {"numpy", "msgspec"})],
)
def test_help_and_status_import_nothing_heavy(words, allowed, tmp_path):
    if "AT_REST" in words:
        merge_inbox(job := shutil.copytree(JOB, tmp_path / "job"))
        at_rest, replayed = (json.loads(describe(each, as_json=True)) for each in (job, JOB))
        assert at_rest == replayed | {"job": str(job)}
        words = ["status", job]
    heavy = {
        "scrapy",
        "twisted",
        "redis",
        "rich",
        "numpy",
        "msgspec",
        "tldextract",
        "aiohttp",
        "lxml",
    }
    code = "import sys; from egor_scrapy.cli.main import main; main(); print(*sys.modules, file=sys.stderr)"
    result = subprocess.run(
        [sys.executable, "-c", code, *words], env=environment({}), capture_output=True, check=True
    )
    modules = set(result.stderr.decode().split())
    assert "egor_scrapy.cli.status" in modules and modules & heavy <= allowed


@pytest.mark.parametrize(
    "words", [["--help"], ["crawl", "--help"], ["log", JOB], ["graph", JOB], ["broken", JOB]], ids=str
)
def test_a_closed_pipe_ends_a_command_quietly(words):
    reading, writing = os.pipe()
    os.close(reading)
    result = egor(*words, stdout=writing, **{"stderr": writing} if words[0] == "broken" else {})
    os.close(writing)
    assert result.stderr == ""


def test_bash_completes_commands_flags_and_their_values(capsys):
    main._run(["completion", "bash"])
    script = capsys.readouterr().out
    for line in ("bro", "log job --fol", "crawl --scope pre"):
        words = ["egor", *line.split()]
        script += (
            f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; _shtab_egor; echo $COMPREPLY\n"
        )
    found = subprocess.run([shutil.which("bash")], input=script, capture_output=True, text=True, check=True)
    assert found.stdout.split() == ["broken", "--follow", "prefix"]
