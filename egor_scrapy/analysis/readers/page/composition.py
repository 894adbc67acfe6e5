"""Where a browser shows a node elsewhere than the markup has it: shadow roots and streamed chunks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from egor_scrapy.web.pages.html import whole_tree

_Slots = dict[str, list[LexborNode]]
# React sends a late part in a hidden element, with a call that names it and its placeholder.
_REACT_CALL = re.compile(r"""\$R([CRS])\(\s*["']([^"']{1,80})["']\s*,\s*["']([^"']{1,80})["']""")
_SHADOW_CHARACTERS = 16 << 20  # in all, since a nested root is parsed again for each root around it


class Composition:
    """Gives the children of each element as they are shown. The tree is not changed."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        self._roots: dict[int, LexborNode] = {}  # by host
        self._chunks: dict[int, LexborNode] = {}  # by placeholder
        self._slots: list[_Slots] = []  # of the shadow roots that are being read
        self._budget = _SHADOW_CHARACTERS
        self._trees = [tree]  # keeps the nodes' addresses from being used again
        self.replaced: set[int] = set()  # what is shown only until a chunk arrives
        self._find_roots(tree)
        if tree.css_first("template[id]"):
            self._find_chunks(tree)

    def children(self, node: LexborNode, tag: str) -> Iterable[LexborNode]:
        if tag == "template":
            chunk = self._chunks.pop(node.mem_id, None)
            return chunk.iter(include_text=True) if chunk else ()
        if tag == "slot" and self._slots:
            return self._assigned(node)
        if self._roots and (root := self._roots.pop(node.mem_id, None)):
            return self._shadow(node, root)
        return node.iter(include_text=True)

    def _find_roots(self, tree: LexborHTMLParser) -> None:
        for template in tree.css("template[shadowrootmode],template[shadowroot]"):
            if host := template.parent:
                self._roots.setdefault(host.mem_id, template)

    def _shadow(self, host: LexborNode, root: LexborNode) -> Iterator[LexborNode]:
        markup = (root.html or "").partition(">")[2].removesuffix("</template>") if self._budget > 0 else ""
        self._budget -= len(markup) + 500
        tree = whole_tree(b"<body>" + markup.encode()) if markup else None
        if tree is None or tree.body is None:
            yield from host.iter(include_text=True)
            return
        self._trees.append(tree)
        self._find_roots(tree)
        slots: _Slots = defaultdict(list)
        for child in host.iter(include_text=True):
            if child.mem_id != root.mem_id:
                slots[(child.is_element_node and child.attributes.get("slot")) or ""].append(child)
        self._slots.append(slots)
        yield from tree.body.iter(include_text=True)
        self._slots.pop()

    def _assigned(self, slot: LexborNode) -> Iterator[LexborNode]:
        nodes = self._slots[-1].pop(slot.attributes.get("name") or "", None)
        if not nodes:
            yield from slot.iter(include_text=True)
            return
        inner = self._slots.pop()  # a slot among these nodes belongs to the root outside
        yield from nodes
        self._slots.append(inner)

    def _find_chunks(self, tree: LexborHTMLParser) -> None:
        named = {node.id: node for node in tree.css("template[id],[hidden][id],[hidden] [id*='S:']")}
        for script in tree.css("script:not([src])"):
            for call, first, second in _REACT_CALL.findall(script.text()):
                place, chunk = (second, first) if call == "S" else (first, second)
                if place in named and chunk in named and place != chunk:
                    placeholder = named.pop(place)
                    self._chunks[placeholder.mem_id] = named.pop(chunk)
                    if call != "S":
                        self.replaced.update(_fallback(placeholder))


def _fallback(placeholder: LexborNode) -> list[int]:
    """The nodes up to the comment that ends the placeholder's boundary."""
    nodes: list[int] = []
    depth, node = 0, placeholder.next
    while node and len(nodes) < 200:
        if node.is_comment_node:
            mark = node.html or ""
            depth += mark.startswith("<!--$") - (mark == "<!--/$-->")
            if depth < 0:
                return nodes
        nodes.append(node.mem_id)
        node = node.next
    return []
