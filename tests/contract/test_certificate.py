import asyncio
import ssl
from types import SimpleNamespace

import trustme
from scrapy import Request

from egor_scrapy.download.translate import spider_response_of
from egor_scrapy.web.http.client import Client
from egor_scrapy.web.http.messages import Query
from tests.server import Web, site


def test_a_response_has_the_servers_certificate_also_on_a_connection_that_is_used_again():
    leaf, context = trustme.CA().issue_cert(Web.host(0)), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    leaf.configure_cert(context)

    async def certificates(url):
        client, found = Client(verify=False), []
        for _ in range(2):
            watcher = SimpleNamespace(certificate=None, on_head=lambda *_: True, on_bytes=bool)
            reply = await client.fetch(Query(url, [], [Web.host(0)], 30, 0, watcher=watcher))
            found.append(
                spider_response_of(Request(url), url, reply, watcher.certificate).certificate.dumpPEM()
            )
        await client.close()
        return found

    with Web(1, site({"/": "hello"}), context) as web:
        assert asyncio.run(certificates(web.url(0))) == [leaf.cert_chain_pems[0].bytes()] * 2
