"""The long searches of the protocol's model. pytest runs them only if given this file, as .ci/run does."""

import pytest

from tests.cluster.agents.spin import planted, search

WITH_LIVENESS = [
    "CRASHES=1 WIPES=1",
    "LOSSES=1 WIPES=1 PAGES=2",
    "FREEZES=1 PAGES=2",
    "CRASHES=1 DELAYS=1",
    "FIRST=5 CRASHES=1",
    "FIRST=5 LOSSES=1",
    "FIRST=0 PAGES=2",
]
SAFETY_ALONE = ["FIRST=5 WIPES=1 PAGES=2", "FIRST=5 FREEZES=1 PAGES=2"]
FAULTS = {
    "no fence in an empty Redis": (
        "ME.fences = 1 /* Redis may have lost",
        "skip /*",
        "FIRST=5 WIPES=1 PAGES=2",
        "one_owner",
    ),
    "a lease that outlasts a move": (
        "ME.lease = NO_LEASE; /* it was for the old members */",
        "",
        "FREEZES=1",
        "one_owner",
    ),
    "a hand-over before the commit": (
        "commit(); /* before another agent counts on these pages */",
        "",
        "FIRST=5 CRASHES=1",
        "no_link_lost",
    ),
    "a hand-over that names no pages": (
        "ME.peer[j].held = ME.to_tell & OWNED(ME.members, j);",
        "ME.to_tell = 0;",
        "FIRST=5",
        "fetched_once",
    ),
}


@pytest.mark.parametrize("configuration", WITH_LIVENESS + SAFETY_ALONE)
def test_the_protocol_keeps_its_promises(tmp_path, configuration):
    found = search(tmp_path, configuration, liveness=configuration in WITH_LIVENESS, is_large=True)
    print(f"\n{configuration}: {found.states:,} states")
    assert found.broken == ""


@pytest.mark.parametrize(("old", "new", "configuration", "broken"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_caught(tmp_path, old, new, configuration, broken):
    assert search(tmp_path, configuration, model=planted(old, new), liveness=False).broken == broken
