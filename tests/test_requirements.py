import tomllib
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
DECLARED = {
    "requirements.txt": PROJECT["dependencies"] + EXTRAS["fast"],
    "requirements-dev.txt": PROJECT["dependencies"] + EXTRAS["test"] + EXTRAS["dev"],
}


def pins(name):
    found = {}
    for line in (ROOT / name).read_text().splitlines():
        if line.startswith("-r "):
            found |= pins(line.removeprefix("-r "))
        elif line and not line.startswith("#"):
            pin = Requirement(line)
            (version,) = pin.specifier
            assert version.operator == "==", f"{name}: {line} is not pinned"
            if not pin.marker or pin.marker.evaluate():
                found[canonicalize_name(pin.name)] = version.version
    return found


def closure(declared):
    """Every requirement that the declared ones lead to, by the metadata of what is installed."""
    found = set()
    waiting = [(text, "") for text in declared]
    while waiting:
        text, extra = waiting.pop()
        need = Requirement(text)
        if need in found or (need.marker and not need.marker.evaluate({"extra": extra})):
            continue
        if need.name == PROJECT["name"]:
            waiting += [(text, "") for extra in need.extras for text in EXTRAS[extra]]
        else:
            found.add(need)
            waiting += [(text, extra) for text in requires(need.name) or [] for extra in ["", *need.extras]]
    return found


@pytest.mark.parametrize("name", DECLARED)
def test_everything_that_pyproject_needs_is_pinned_within_its_range(name):
    pinned = pins(name)
    for need in closure(DECLARED[name]):
        version = pinned.get(canonicalize_name(need.name))
        assert version, f"{name} lacks {need}"
        assert need.specifier.contains(version, prereleases=True), f"{name} has {version}, not {need}"


@pytest.mark.parametrize("name", DECLARED)
def test_nothing_is_pinned_that_pyproject_does_not_need(name):
    needed = {canonicalize_name(need.name) for need in closure(DECLARED[name])}
    assert set(pins(name)) - needed == set()
