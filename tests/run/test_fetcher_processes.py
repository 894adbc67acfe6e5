import os
import signal
import subprocess
import sys

from egor_scrapy.children import python_environment

FETCHER = """
import os, signal, sys, time
from egor_scrapy.run import fetcher_processes
fetcher_processes._POLL_SECONDS = 0.02
signal.signal(signal.SIGTERM, lambda *_: sys.exit(os.write(1, b"stopped\\n") and 0))
if fetcher_processes.FetcherProcesses(2).is_first:
    sys.stdin.read()
else:
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(60)
"""


def test_a_killed_fetcher_is_replaced_and_the_others_stop_with_the_first():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", FETCHER], env=python_environment(), **pipes) as first:
        killed = int(first.stdout.readline())
        os.kill(killed, signal.SIGKILL)
        assert int(first.stdout.readline()) != killed
        out, messages = first.communicate(timeout=30)
    assert (out, first.returncode) == (b"stopped\n", 0)
    assert messages.decode() == f"Fetcher process {killed} died of signal 9. Starting another.\n"
