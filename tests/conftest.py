import compileall
import gc
import os

from hypothesis import HealthCheck, settings

# Or NumPy starts a thread for each core in every command, and they spin as they wait.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# These start processes. The quick tests come last, so that all workers end together.
SLOW_FIRST = ("test_docs.py", "cluster", "crawl", "cli", "api", "job", "planner", "analysis")

settings.register_profile(
    "egor",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("egor")


def pytest_configure(config):
    # Hundreds of commands are started. Under PYTHONDONTWRITEBYTECODE each would compile the package anew.
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(config.rootpath / "egor_scrapy", quiet=2)
    config.option.loadscopereorder = False  # xdist would begin with the files that have most tests


def pytest_collection_modifyitems(items):
    def place(item):
        part = item.nodeid.removeprefix("tests/").split("::")[0].split("/")[0]
        return SLOW_FIRST.index(part) if part in SLOW_FIRST else len(SLOW_FIRST)

    items.sort(key=place)
    gc.freeze()  # or each collection goes over all that the tests have imported
