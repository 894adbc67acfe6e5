"""Every example in README.md and docs/*.md runs.

A page's examples run in order in a scratch folder of its own, which holds seeds/, scrapy.cfg, ./run.sh and
./loop.sh.

- `python` blocks share one interpreter, as in a notebook.
- Each `sh` (or `bash`) block runs whole through bash, from that folder. Every command in it must succeed.
- A block in another language, or in none, is output or data.

An HTML comment on the line before a block changes that:

    <!-- not run: it installs packages -->     the reason is required
    <!-- file: shop/settings.py -->            the block is added to that file, for later examples to use

https://example.org becomes a site on loopback, and a bare example.org its address. Any path there is a page
with a title, some words about birds, and links to /, /about, /docs/, /docs/a, /news/ and /missing (a 404).
Delays and quiet hours are off. Any other host is refused by a proxy, and asking for one fails the test.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from egor_scrapy.run.config.config import default_job
from tests.commands import ROOT, _started
from tests.processes import python, write_script
from tests.server import Answer, Web, page

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHELLS = ("sh", "bash", "shell")
FENCE = re.compile(
    r"^(?: *<!-- *(?P<mark>not run|file):(?P<value>[^\n]*?)-->\s*\n)?"
    r"(?P<indent> *)```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^ *```",
    re.MULTILINE | re.DOTALL,
)
MUST_BE_MARKED = re.compile(
    r"\b(pip3? install|pipx|git clone|sudo|apt(-get)? |docker|ssh|pytest|run\.sh test)"
)


class Example(NamedTuple):
    where: str
    language: str
    code: str
    file: str


def examples_in(text, name):
    examples = []
    for block in FENCE.finditer(text):
        line = text.count("\n", 0, block.start("code"))
        where, language, value = f"{name}, line {line}", block["language"], (block["value"] or "").strip()
        code = re.sub(f"(?m)^{block['indent']}", "", block["code"])
        assert value or not block["mark"], f"{where}: the comment needs a reason or a file's name"
        if block["mark"] == "file":
            examples.append(Example(where, language, code, value))
        elif block["mark"] is None and language in ("python", *SHELLS):
            assert not MUST_BE_MARKED.search(code), f"{where}: mark it with <!-- not run: REASON -->"
            examples.append(Example(where, language, code, ""))
        elif block["mark"] is None:
            looks_like_one = language in ("py", "pycon", "console") or re.match(
                r"(\$ )?(egor|\./run\.sh|scrapy) ", code
            )
            assert not looks_like_one, f"{where}: tag the block sh or python, so that it is run"
    return examples


def answer(hit):
    if hit.site == 1:
        return Answer(status=403)
    if hit.path in ("/missing", "/robots.txt") or "sitemap" in hit.path:
        return Answer("Not found", 404)
    text = "<title>Birds</title><h1>Birds of the estuary</h1><p>Curlews are wading birds, feeding on the mud."
    return Answer(page("/", "/about", "/docs/", "/docs/a", "/news/", "/missing", text=text))


def run(examples, folder):
    with Web(2, answer) as web:

        def on_loopback(text):
            text = text.replace("crawls/example.org", str(default_job([web.url(0)])))
            text = re.sub(r"https?://(www\.)?example\.org", web.url(0, ""), text)
            return re.sub(r"(?<![\w@.-])example\.org", web.host(0), text)

        for path in [ROOT / "scrapy.cfg", *ROOT.glob("seeds/*.txt")]:
            (copy := folder / path.relative_to(ROOT)).parent.mkdir(exist_ok=True)
            copy.write_text(on_loopback(path.read_text()))
        shutil.copy(ROOT / "loop.sh", folder)
        (tools := folder / ".bin").mkdir()
        for name, module in {
            "run.sh": "egor_scrapy",
            ".bin/egor": "egor_scrapy",
            ".bin/scrapy": "scrapy",
        }.items():
            write_script(folder / name, python("-m", module))
        write_script(tools / "python", [sys.executable])
        env = dict.fromkeys(["http_proxy", "https_proxy"], web.url(1, "")) | {
            "no_proxy": f"localhost,127.0.0.1,{web.host(0)}",
            "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": f"{ROOT / 'tests/doc_examples'}{os.pathsep}{ROOT}",
        }
        steps = [example._replace(code=on_loopback(example.code)) for example in examples]
        with _started(["run_page"], cwd=folder, env=env, stdin=subprocess.PIPE) as running:
            output = running.finish(input=json.dumps(steps), timeout=280).stdout
    others = {hit.headers.get("host") for hit in web.hits if hit.site == 1}
    assert not others, f"an example asked for {others}. Use https://example.org, or mark it as not run"
    return output


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_pages_examples_run(path, tmp_path):
    if examples := examples_in(path.read_text(), path.name):
        run(examples, tmp_path)


def test_blocks_run_in_order_unless_they_are_marked(tmp_path):
    text = (
        "<!-- file: word.txt -->\n```\nfirst\n```\n"
        "- A list:\n  ```python\n  word = open('word.txt').read()\n  ```\n"
        "<!-- not run: it would fail -->\n```sh\nfalse\n```\n"
        "```sh\nyes second | head -1\n```\n```python\nprint(word.strip())\n```\n"
    )
    assert run(examples_in(text, "page"), tmp_path).split() == ["second", "first"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("```sh\nfalse | cat\ntrue\n```", "line 1 failed"),
        ("```python\n1 / 0\n```", "ZeroDivisionError"),
        ("```sh\necho pip install it\n```", "mark it"),
        ("<!-- not run: -->\n```sh\ntrue\n```", "needs a reason"),
        ("```\negor status job\n```", "tag the block"),
        ("```sh\negor crawl http://127.88.0.2/\n```", "asked for"),
    ],
)
def test_a_bad_example_fails(text, words, tmp_path):
    with pytest.raises(AssertionError, match=words):
        run(examples_in(text, "page"), tmp_path)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_between_pages_lead_somewhere(path):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCE.sub("", path.read_text())):
        name, _, anchor = target.partition("#")
        linked = path.parent / name if name else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_leads_to_every_page():
    assert [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in PAGES[0].read_text()] == []
