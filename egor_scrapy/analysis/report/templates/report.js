// Sorting, filtering and folding for the tables, and highlighting for the host graph.
// The page is whole without it. It sets only text and attributes, never markup.
"use strict";

const FOLDED_ROWS = matchMedia("(max-width: 44rem)").matches ? 4 : 8;
const collator = new Intl.Collator("en", { numeric: true });
const count = (number) => number.toLocaleString("en");

function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function enliven(listing) {
  const table = listing.querySelector("table");
  const body = table.tBodies[0];
  const heads = [...table.tHead.rows[0].cells];
  const rows = [...body.rows];
  const words = (row) => [...row.cells].map((cell) => cell.textContent);
  const links = (row) => [...row.querySelectorAll("a")].map((link) => link.href);
  const texts = new Map(rows.map((row) => [row, [...words(row), ...links(row)].join(" ").toLowerCase()]));
  const filter = make("input", { type: "search", placeholder: "Filter" });
  const status = make("span", { role: "status" });
  const more = make("button", { type: "button", className: "more" });
  let unfolded = false;

  function show() {
    const wanted = filter.value.toLowerCase().split(/\s+/);
    let matches = 0;
    for (const row of body.rows) {
      const match = wanted.every((word) => texts.get(row).includes(word));
      matches += match;
      row.hidden = !match || (!unfolded && matches > FOLDED_ROWS);
    }
    const all = `${count(rows.length)} rows`;
    status.textContent = filter.value.trim() ? `${matches ? count(matches) : "None"} of ${all}` : all;
    more.hidden = matches <= FOLDED_ROWS;
    more.textContent = unfolded ? "Show fewer" : `Show all ${count(matches)}`;
    more.setAttribute("aria-expanded", unfolded);
  }

  function sort(head, column) {
    const numeric = head.classList.contains("n");
    const now = head.getAttribute("aria-sort");
    const descending = now ? now === "ascending" : numeric;
    const key = (cell) => (numeric ? Number(cell.dataset.value) : cell.textContent);
    const compare = numeric ? (a, b) => a - b : collator.compare;
    const keyed = rows.map((row) => [key(row.cells[column]), row]);
    keyed.sort(([a], [b]) => (descending ? compare(b, a) : compare(a, b)));
    for (const other of heads) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", descending ? "descending" : "ascending");
    body.append(...keyed.map(([, row]) => row));
    show();
  }

  // On a phone a row is a card, whose cells need their column's name.
  listing.classList.add("live");
  heads.forEach((head, column) => {
    for (const row of rows) row.cells[column].dataset.label = head.textContent;
  });
  if (rows.length < 2) return;
  heads.forEach((head, column) => {
    const button = make("button", { type: "button", textContent: head.textContent });
    button.addEventListener("click", () => sort(head, column));
    head.replaceChildren(button);
  });
  filter.setAttribute("aria-label", `Filter: ${table.getAttribute("aria-label")}`);
  filter.addEventListener("input", show);
  more.addEventListener("click", () => {
    unfolded = !unfolded;
    show();
    if (!unfolded) more.scrollIntoView({ block: "nearest" });
  });
  const tools = make("div", { className: "tools" });
  tools.append(filter, status);
  listing.prepend(tools);
  table.parentElement.after(more);
  show();
}

function highlight(map, host) {
  const near = new Set([host]);
  for (const line of map.querySelectorAll("[data-hosts]")) {
    const ends = line.dataset.hosts.split(" ");
    line.classList.toggle("faint", host !== undefined && !ends.includes(host));
    if (ends.includes(host)) ends.forEach((end) => near.add(end));
  }
  for (const node of map.querySelectorAll("[data-host]")) {
    node.classList.toggle("faint", host !== undefined && !near.has(node.dataset.host));
  }
}

document.querySelectorAll(".listing").forEach(enliven);
for (const map of document.querySelectorAll(".map")) {
  map.addEventListener("pointerover", ({ target }) => highlight(map, target.closest("[data-host]")?.dataset.host));
  map.addEventListener("mouseleave", () => highlight(map, undefined));
}
