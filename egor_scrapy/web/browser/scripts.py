"""The JavaScript that Egor runs in a page."""

# Before the page's own scripts, in every frame. It is given the time of the page's record.
PREPARE = """seed => {
  // Frames are drawn in real time, and the page lives in virtual time.
  const {setTimeout, clearTimeout} = window;
  window.requestAnimationFrame = call => setTimeout(() => call(performance.now()), 32);
  window.requestIdleCallback = call => setTimeout(() => call({timeRemaining: () => 40}), 1);
  window.cancelAnimationFrame = window.cancelIdleCallback = id => clearTimeout(id);
  // The sequence that replay tools give a page, so that a URL with a random number in it is found again.
  Math.random = () => (seed = (seed * 9301 + 49297) % 233280) / 233280;
  const attach = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (init) { return attach.call(this, {...init, mode: 'open'}) };
  window.open = () => null;
  window.print = () => {};
}"""

# Scrolls the page, and each pane that scrolls by itself, a step down. Returns whether any moved, and
# the size of the DOM.
SCROLL = """(() => {
  let moved = false, elements = 0, characters = 0;
  const scroll = pane => {
    const before = pane.scrollTop;
    pane.scrollBy({top: Math.max(pane.clientHeight, pane.scrollHeight / 12), behavior: 'instant'});
    moved ||= pane.scrollTop > before;
  };
  const walk = root => {
    characters += root.textContent.length;
    for (const element of root.querySelectorAll('*')) {
      elements++;
      if (element.shadowRoot) walk(element.shadowRoot);
      if (element.clientHeight > 200 && element.scrollHeight > element.clientHeight + 50 &&
          element !== document.scrollingElement &&
          /auto|scroll/.test(getComputedStyle(element).overflowY)) scroll(element);
    }
  };
  if (document.documentElement) walk(document.documentElement);
  if (document.scrollingElement) scroll(document.scrollingElement);
  return [moved, elements, characters];
})()"""

TO_TOP = "scrollTo({top: 0, behavior: 'instant'})"

# The tree as it is shown, as HTML that any parser reads: parsers skip a shadow tree's <template>, and
# show a <noscript>. It is given the page's URL and the most characters to return.
READ = """(url, most) => {
  const inert = document.implementation.createHTMLDocument('');
  const shown = node => {
    const slotted = node.localName === 'slot' && node.assignedNodes ? node.assignedNodes() : [];
    return slotted.length ? slotted : (node.shadowRoot || node).childNodes;
  };
  const root = inert.importNode(document.documentElement);
  for (const todo = [[document.documentElement, root]]; todo.length;) {
    const [node, copy] = todo.pop();
    for (const child of shown(node)) {
      if (child.localName === 'noscript') continue;
      const added = copy.appendChild(inert.importNode(child));
      if (child.nodeType === Node.ELEMENT_NODE) todo.push([child, added]);
    }
  }
  // After history.pushState, relative links no longer start from the page's own URL.
  if (document.baseURI.split('#')[0] !== url.split('#')[0] && !root.querySelector('base[href]')) {
    const base = inert.createElement('base');
    base.setAttribute('href', document.baseURI);
    root.querySelector('head')?.prepend(base);
  }
  for (const meta of root.querySelectorAll('meta[charset]')) meta.setAttribute('charset', 'utf-8');
  const html = (document.doctype ? '<!DOCTYPE html>' : '') + root.outerHTML;
  return html.length > most ? null : html;
}"""
