import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from egor_scrapy.children import CHANNEL, Child, describe_exit, python_environment
from tests.commands import wait_for

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

GRACEFUL = """
import signal, sys, time
from egor_scrapy.children import stop_with_parent
signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("finished", flush=True) or 7))
stop_with_parent()
time.sleep(60)
"""
PARENT = """
import sys, time
from egor_scrapy.children import CHANNEL, Child
stuck = Child(["sh", "-c", "echo >&3; exec sleep 60"], channel=[CHANNEL])
stuck.channel.recv(1)
graceful = Child([sys.executable, "-c", sys.argv[1]], graceful=True)
print(stuck.pid, flush=True)
time.sleep(60)
"""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_any_program_can_talk_on_the_descriptors_that_it_expects():
    with Child(["sh", "-c", 'read word <&3; echo "$word$word" >&4'], channel=[3, 4]) as child:
        child.channel.sendall(b"ab\n")
        assert child.channel.recv(100) == b"abab\n"
        assert (child.wait(), child.channel.recv(1)) == (0, b"")


def test_a_child_is_held_to_its_limits(tmp_path):
    with (tmp_path / "out").open("wb") as out:
        limits = {resource.RLIMIT_FSIZE: 1000, resource.RLIMIT_CORE: 0}
        with Child(["head", "-c", "100000", "/dev/zero"], limits=limits, stdout=out) as child:
            assert child.wait() == -signal.SIGXFSZ
    assert (tmp_path / "out").stat().st_size == 1000


@on_linux
def test_a_child_that_outstays_its_grace_is_killed_with_its_own_children():
    child = Child(["sh", "-c", "sleep 60 & echo $! >&3; wait"], channel=[CHANNEL])
    grandchild = int(child.channel.recv(100))
    assert child.wait(0) is None and os.getpgid(child.pid) != os.getpgrp()
    assert describe_exit(child.stop(grace=0.05)) == "Killed"
    wait_for(lambda: not is_alive(grandchild))


def test_a_graceful_child_gets_time_to_finish():
    child = Child([sys.executable, "-c", GRACEFUL], graceful=True, env=python_environment())
    assert describe_exit(child.stop(grace=30)) == "exit code 7"


@on_linux
def test_no_child_outlives_a_parent_that_is_killed():
    command = [sys.executable, "-c", PARENT, GRACEFUL]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=python_environment()) as parent:
        stuck = int(parent.stdout.readline())
        parent.kill()
        assert parent.communicate(timeout=30)[0] == b"finished\n"  # both children hold the pipe
    wait_for(lambda: not is_alive(stuck))


def test_a_missing_program_is_named_with_no_traceback(capfd, tmp_path):
    with Child([str(tmp_path / "absent")]) as child:
        assert child.wait() == 1
    assert capfd.readouterr().err == f"Cannot run {tmp_path}/absent: No such file or directory.\n"


def test_a_child_outlives_the_thread_that_started_it():
    def start():
        child = Child(["sh", "-c", "echo up >&3; read line <&3; exit 7"], channel=[3])
        assert child.channel.recv(3) == b"up\n"
        return child

    with ThreadPoolExecutor(1) as thread:
        child = thread.submit(start).result()
    with child:
        assert child.wait(0.2) is None
        child.channel.sendall(b"go\n")
        assert child.wait(30) == 7
