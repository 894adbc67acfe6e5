import re
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urljoin, urlsplit

import pytest

from egor_scrapy.cli.demo_site import DemoSite
from egor_scrapy.errors import BadInput


def test_the_demo_site_has_its_faults_and_links_nowhere_else(capfd):
    statuses, waiting = {"/camera": None}, ["/"]
    with DemoSite() as demo, closing(HTTPConnection(urlsplit(demo.url).netloc)) as client:
        while waiting:
            if (path := waiting.pop()) in statuses or path.startswith("/calendar/2026"):  # it has no end
                continue
            client.request("GET", path)
            reply = client.getresponse()
            statuses[path] = reply.status
            hrefs = re.findall(r'href="(?!mailto:)(.*?)"', reply.read().decode("latin-1"))
            urls = [urljoin(demo.url + path[1:], href) for href in [*hrefs, reply.getheader("Location", "")]]
            assert all(url.startswith(demo.url) for url in urls)
            waiting += [urlsplit(url).path for url in urls]
    assert Counter(statuses.values()) == {200: 30 + 53, 301: 3, 302: 1, 404: 3, None: 1}
    assert capfd.readouterr() == ("", "")


def test_a_port_in_use_is_refused_by_number():
    with DemoSite() as demo:
        port = urlsplit(demo.url).port
        with pytest.raises(BadInput, match=str(port)), DemoSite(port=port):
            pass
