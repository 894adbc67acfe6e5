import asyncio
import socket
import ssl

import pytest
import trustme
import uvloop

from egor_scrapy.web.http.client import Client
from tests.web.http.servers import Server, outcome


@pytest.fixture(params=[asyncio.SelectorEventLoop, uvloop.new_event_loop], ids=["asyncio", "uvloop"])
def with_client(request):
    """Runs `await scenario(client)`, on each kind of event loop."""

    def run(scenario, **options):
        client = Client(**options)
        loop_errors = []

        async def main():
            asyncio.get_running_loop().set_exception_handler(lambda _, context: loop_errors.append(context))
            try:
                async with asyncio.timeout(30):
                    return await scenario(client)
            finally:
                await client.close()

        with asyncio.Runner(loop_factory=request.param) as runner:
            result = runner.run(main())
        assert not loop_errors
        return result

    return run


@pytest.fixture
def fetch(with_client):
    """The reply or failure for one query; a list of them for several, fetched in turn."""

    def run(*queries, **options):
        async def scenario(client):
            return [await outcome(client, query) for query in queries]

        outcomes = with_client(scenario, **options)
        return outcomes if len(queries) > 1 else outcomes[0]

    return run


@pytest.fixture
def serve():
    servers = []

    def start(script, **options):
        servers.append(Server(script, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def closed_port():
    """Bound, so that nobody else can listen on it."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock.getsockname()[1]


class Authority:
    def __init__(self, folder):
        self.ca = trustme.CA()
        self.file = str(folder / "ca.pem")
        self.ca.cert_pem.write_to_path(self.file)

    def context(self, *names, **options):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.ca.issue_cert(*names, **options).configure_cert(context)
        return context


@pytest.fixture(scope="session")
def test_ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture
def authority(test_ca, monkeypatch, tmp_path):
    """A CA for tests. Small stores stand in for the real ones, which are slow to read."""
    other = str(tmp_path / "other.pem")
    trustme.CA().cert_pem.write_to_path(other)
    monkeypatch.setenv("SSL_CERT_FILE", other)
    monkeypatch.setattr("certifi.where", lambda: other)
    return test_ca
