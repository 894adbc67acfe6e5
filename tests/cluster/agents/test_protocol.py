"""The quick searches of the protocol's model. The others are in long_searches.py."""

import ast
import re

import pytest

from tests.cluster.agents.spin import MODEL, planted, search

FAULTS = {
    "no fence": ("ME.fences = 1 /* one that is dropped", "skip /*", "FREEZES=1", "one_owner"),
    "an acknowledgement before the commit": (
        "commit(); /* before the acknowledgement */",
        "",
        "CRASHES=1 PAGES=2",
        "no_link_lost",
    ),
    "idle with a letter in flight": (" && !in_flight;", ";", "", "no_early_end"),
    "no resend": (" || IS_LOST(j)", "", "DELAYS=1 PAGES=2", "it_ends"),
}


@pytest.mark.parametrize("configuration", ["CRASHES=1 PAGES=2", "LOSSES=1 PAGES=2", "FIRST=5 PAGES=2"])
def test_the_protocol_keeps_its_promises(tmp_path, configuration):
    assert search(tmp_path, configuration).broken == ""


@pytest.mark.parametrize(("old", "new", "configuration", "broken"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_caught(tmp_path, old, new, configuration, broken):
    found = search(tmp_path, configuration, model=planted(old, new), liveness=broken == "it_ends")
    assert found.broken == broken


def _functions(path):
    body = ast.parse(path.read_text()).body
    methods = {
        f"{node.name}.{each.name}"
        for node in body
        if isinstance(node, ast.ClassDef)
        for each in node.body
        if isinstance(each, ast.FunctionDef)
    }
    return methods | {node.name for node in body if isinstance(node, ast.FunctionDef)}


def test_the_table_names_every_step_and_only_functions_that_exist():
    table = MODEL.with_suffix(".md").read_text().partition("## Steps")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:3] for line in table.splitlines() if line.startswith("| `")]
    steps = {name for names, _ in rows for name in re.findall(r"`(\w+)`", names)}
    assert steps == set(re.findall(r"^inline (?!check_)(\w+)", MODEL.read_text(), re.MULTILINE))
    named = [name for _, functions in rows for name in re.findall(r"`([^`]+)`", functions)]
    assert named
    for name in named:
        path, _, function = name.partition(":")
        assert function in _functions(MODEL.parents[2] / path), name
