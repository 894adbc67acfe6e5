"""A forked command is where, and as, a fresh one would be. Browsers and stock Scrapy are sealed by that."""

import subprocess
from pathlib import Path

import pytest

from tests.namespace import loopback_only
from tests.processes import FORKS, Python

NETWORK = "import os; print(os.readlink('/proc/self/ns/net'))"
IN_A_CHILD = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {NETWORK!r}])"


def printed(code, **options):
    with Python(["-c", code], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options) as run:
        return run.communicate()[0].strip()


@pytest.mark.skipif(not FORKS, reason="commands are not forked here")
@pytest.mark.parametrize("code", [NETWORK, IN_A_CHILD])
def test_a_command_and_its_children_are_in_the_network_of_the_test(code):
    ours = Path("/proc/thread-self/ns/net")
    assert printed(code) == str(ours.readlink())
    with loopback_only():
        assert printed(code) == str(ours.readlink())


def test_a_deprecation_is_an_error_unless_the_command_is_told_otherwise():
    code = "import warnings; warnings.warn('old', DeprecationWarning); print('on')"
    assert printed(code).endswith("DeprecationWarning: old")
    assert printed(code, env={"PYTHONWARNINGS": "ignore"}) == "on"
