import re
from collections import Counter

from tests.commands import ROOT


def test_no_two_classes_share_a_name():
    code = "".join(path.read_text() for path in (ROOT / "egor_scrapy").rglob("*.py"))
    counts = Counter(re.findall(r"^class _?(\w+)", code, re.MULTILINE))
    assert len(counts) > 100
    assert [name for name, count in counts.items() if count > 1] == []
