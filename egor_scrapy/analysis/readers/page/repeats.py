"""The paragraphs that a site repeats are its template, unless the pages are copies of each other."""

from collections import Counter
from collections.abc import Collection, Sequence

from egor_scrapy.analysis.readers.page.blocks import PHRASE, TextBlock

Paragraphs = dict[int, int]  # the size of each, by its key

_MAX_PARAGRAPHS = 2000  # of a page: half from each end
_MAX_KEYS = 128  # of a template
FEW_PAGES = 3  # pages that must have a paragraph
_OWN_TEXT = 80  # letters that set a page apart from its copies; fewer are a counter or a date
_OWN_ARTICLE = 200


def paragraphs_of(blocks: Sequence[TextBlock]) -> Paragraphs:
    found = [block for block in blocks if block.kind == "paragraph"]
    del found[_MAX_PARAGRAPHS // 2 : -_MAX_PARAGRAPHS // 2]
    return {block.key: round(block.size * (1 - block.linked)) for block in found}


def template_of(pages: Sequence[Paragraphs]) -> tuple[int, ...]:
    """The keys that most of the pages have. Only pages with some text of their own are asked."""
    everywhere = Counter(key for page in pages for key in page)
    distinct = [p for p in pages if sum(size for key, size in p.items() if everywhere[key] == 1) >= _OWN_TEXT]
    counts = Counter(key for page in distinct for key in page)
    sizes = {key: size for page in distinct for key, size in page.items()}
    repeated = [key for key, count in counts.items() if count >= FEW_PAGES and count * 2 > len(distinct)]
    return tuple(sorted(repeated, key=lambda key: (-sizes[key], key))[:_MAX_KEYS])


def without_template(blocks: list[TextBlock], template: Collection[int]) -> list[TextBlock]:
    """Headings, code and rows stay, and so does a label such as "Parameters:" amid the page's own text."""
    keys = set(template)
    repeated = [block.kind == "paragraph" and block.key in keys for block in blocks]
    own = [place for place, is_repeated in enumerate(repeated) if not is_repeated]
    size, whole = sum(blocks[place].size for place in own), sum(block.size for block in blocks)
    if size * (3 if size >= _OWN_ARTICLE else 2) <= whole:
        return blocks  # a copy of other pages, and the text is as much its own as theirs
    return [
        block
        for place, block in enumerate(blocks)
        if not repeated[place] or (own[0] < place < own[-1] and block.size < PHRASE)
    ]
