import compileall

from hypothesis import HealthCheck, settings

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
