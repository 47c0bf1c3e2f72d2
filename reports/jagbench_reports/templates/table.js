// Sorts and filters "All cells". The controls appear only here, so that none is dead without scripts.
"use strict";

const table = document.getElementById("cell-table");
const filters = document.getElementById("cell-filters");
const showAll = document.getElementById("show-all");
const headings = [...table.tHead.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const texts = new Map(rows.map((row) => [row, row.textContent.toLowerCase()]));
const collator = new Intl.Collator("en", { numeric: true });
const textColumns = [(row) => row.dataset.backend, (row) => row.cells[1].textContent];
// A browser takes seconds to lay out thousands of rows, and would do so at each key and click.
let mostOnScreen = 500;

function comparison(column, sign) {
  const text = textColumns[column];
  if (text) return (a, b) => sign * collator.compare(text(a), text(b));
  const keys = new Map(rows.map((row) => [row, Number(row.cells[column]?.dataset.key)]));
  // A row with no figure goes last in either direction.
  return (a, b) => isNaN(keys.get(a)) - isNaN(keys.get(b)) || sign * (keys.get(a) - keys.get(b)) || 0;
}

function sortBy(column) {
  const ascending = headings[column].getAttribute("aria-sort") !== "ascending";
  for (const heading of headings) heading.removeAttribute("aria-sort");
  headings[column].setAttribute("aria-sort", ascending ? "ascending" : "descending");
  rows.sort(comparison(column, ascending ? 1 : -1));
  const body = table.tBodies[0];
  // Emptied at once, since browsers are slow to take thousands of rows out one by one.
  body.replaceChildren();
  for (const row of rows) body.append(row);
  filter();
}

function filter() {
  const words = filters.querySelector("input").value.toLowerCase().split(/\s+/);
  const choices = [...filters.querySelectorAll("select")].filter((each) => each.value);
  for (const row of rows) {
    row.hidden = !(
      choices.every((each) => row.dataset[each.name] === each.value) &&
      words.every((word) => texts.get(row).includes(word))
    );
  }
  const matches = rows.filter((row) => !row.hidden);
  matches.forEach((row, place) => row.classList.toggle("print-only", place >= mostOnScreen));
  showAll.hidden = matches.length <= mostOnScreen;
  showAll.textContent = `Only the first ${mostOnScreen} are on screen: show all`;
  document.getElementById("cell-count").textContent = `Cells that match: ${matches.length} of ${rows.length}`;
}

headings.forEach((heading, column) => {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(column));
  heading.append(button);
});
filters.addEventListener("input", filter);
showAll.addEventListener("click", () => {
  mostOnScreen = Infinity;
  filter();
  table.parentElement.focus();
});
filters.hidden = false;
filter();
// A browser puts back what was typed before a reload only after scripts have run.
addEventListener("pageshow", filter);
