"""Runs the model checker spin on the agents' protocol."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from egor_scrapy.cluster import agents

MODEL = Path(agents.__file__).with_name("protocol.pml")
_LIMIT_MEGABYTES = 3500


class Search(NamedTuple):
    broken: str  # the property, or "" if all hold
    states: int


def _output(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def search(folder, configuration, *, model=None, liveness=True, is_large=False):
    """`configuration` is like "CRASHES=1 WIPES=1". Fails unless it finds a fault or sees every state."""
    if not (shutil.which("spin") and shutil.which("gcc")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "spin or gcc is not installed. On Debian and Ubuntu: sudo apt install spin gcc libc6-dev"
        )
    (folder / MODEL.name).write_text(model or MODEL.read_text())
    _output(folder, "spin", *(f"-D{each}" for each in configuration.split()), "-a", MODEL.name)
    kind = ["-DNFAIR=3"] if liveness else ["-DSAFETY", "-DNOCLAIM"]
    limits = ["-O2" if is_large else "-O0", f"-DMEMLIM={_LIMIT_MEGABYTES}"]
    _output(folder, "gcc", "-w", "-DNOREDUCE", *kind, *limits, "-o", "pan", "pan.c")
    text = _output(folder, "./pan", "-n", "-w25" if is_large else "-w19", *(["-a", "-f"] if liveness else []))
    return read_result(text)


def read_result(text):
    assert "Full statespace search" in text, text  # neither bit-state hashing nor hash compaction
    assert not re.search("depth too small|out of memory|MEMLIM", text), text
    states = round(float(re.search(r"(\S+) states, stored", text)[1]))
    if found := re.search(r"pan:1: (?:assertion violated (\w+) |acceptance cycle)", text):
        return Search(found[1] or "it_ends", states)
    assert "errors: 0" in text, text
    assert "Search not completed" not in text, text
    return Search("", states)


def planted(old, new):
    """The model with a fault in it."""
    model = MODEL.read_text()
    assert model.count(old) == 1, old
    return model.replace(old, new)
