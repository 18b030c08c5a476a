// @ts-check
// Keeps the rows that have every word of the search. An address that ends in `?q=WORDS` starts with one.
const input = /** @type {HTMLInputElement} */ (document.querySelector("input"));

/** @type {(within: ParentNode, selector: string) => HTMLElement[]} */
const all = (within, selector) => Array.from(within.querySelectorAll(selector));

function filter() {
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const row of all(document, "tbody tr")) {
    const heading = row.closest("section")?.querySelector("h3");
    const text = [heading, ...Array.from(row.children)].map((part) => part?.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  for (const part of all(document, ".table, section, article")) {
    part.hidden = words.length > 0 && all(part, "tbody tr").every((row) => row.hidden);
  }
  all(document, "#nothing")[0].hidden = all(document, "article").some((chapter) => !chapter.hidden);
}

input.value = new URLSearchParams(location.search).get("q") ?? "";
input.addEventListener("input", filter);
filter();
