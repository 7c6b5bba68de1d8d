// Search, sorting and paging for a table.

const MORE_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true, sensitivity: "base" });
const listings = [];

// Missing values come last in either direction.
function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
}

// The items of a list that was typed, or pasted from a spreadsheet or a script.
const itemsOf = (text) =>
  text
    .split(/[,\n\t]|;\s/)
    .map((item) => item.trim().replace(/^(["'])(.*)\1$/, "$2"))
    .filter(Boolean);

// `source` has the `rows`, and gives a row's `value` in a column and its `element`. Its `find` gives
// those of some rows that match a list of items. It may say which rows are `printed`, and which one
// is `kept` in view beyond the first.
class Listing {
  constructor(holder, source, label, firstRows) {
    Object.assign(this, { source, firstRows, ordered: source.rows, limit: firstRows });
    this.table = holder.querySelector("table");
    // An <input> would run the lines of a pasted column together.
    this.search = make("textarea", { rows: 1, placeholder: `Search ${label}`, spellcheck: false });
    Object.assign(this.search, { role: "searchbox", ariaLabel: this.search.placeholder });
    this.search.oninput = () => this.restart();
    this.status = make("span", { role: "status" });
    this.more = button("Show more", () => {
      this.limit += Math.max(this.limit, MORE_ROWS);
      this.show();
    });
    this.controls = make("div", { className: "controls" }, this.search);
    this.footer = make("div", { className: "controls" }, this.more, this.status);
    holder.prepend(this.controls);
    holder.append(this.footer);
    this.headings = [...this.table.tHead.rows[0].cells];
    this.headings.forEach((heading, column) =>
      heading.replaceChildren(button(heading.textContent, () => this.sort(column))),
    );
    listings.push(this);
  }

  sort(column) {
    const heading = this.headings[column];
    const isDescending = heading.ariaSort
      ? heading.ariaSort === "ascending"
      : heading.classList.contains("highest-first");
    this.headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.ariaSort = isDescending ? "descending" : "ascending";
    this.ordered = this.source.rows
      .map((row) => [this.source.value(row, column), row])
      .sort((a, b) => compare(a[0], b[0], isDescending ? -1 : 1))
      .map((pair) => pair[1]);
    this.show();
  }

  restart(limit = this.firstRows) {
    this.limit = limit;
    this.search.rows = Math.min(this.search.value.split("\n").length, 5);
    this.show();
  }

  show() {
    this.found = this.source.find(this.ordered, itemsOf(this.search.value));
    const shown = this.found.slice(0, this.limit);
    const kept = this.source.kept?.();
    const total = this.found.length;
    this.more.hidden = total === shown.length;
    this.status.textContent = total ? `${whole(shown.length)} of ${whole(total)}` : "Nothing matches";
    this.fill(kept && !shown.includes(kept) ? [...shown, kept] : shown);
  }

  showForPrint() {
    this.fill(this.source.printed?.() ?? this.ordered);
  }

  fill(rows) {
    const body = make("tbody");
    for (const row of rows) body.append(this.source.element(row));
    this.table.tBodies[0].replaceWith(body);
  }
}

// A table that is written in the page. A row matches an item if it has all the item's words.
function mountWritten(holder) {
  const rows = [...holder.querySelector("tbody").rows];
  const text = (row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
  const source = {
    rows,
    element: (row) => row,
    find(rows, items) {
      const phrases = items.map((item) => item.toLowerCase().split(/\s+/));
      const matches = (own) => phrases.some((words) => words.every((word) => own.includes(word)));
      return items.length ? rows.filter((row) => matches(text(row))) : rows;
    },
    value(row, column) {
      const cell = row.cells[column];
      if (cell.dataset.value === undefined) return cell.textContent.trim();
      const value = parseFloat(cell.dataset.value);
      return Number.isNaN(value) ? null : value;
    },
  };
  const listing = new Listing(holder, source, holder.dataset.label, Number(holder.dataset.rows));
  listing.controls.hidden = listing.footer.hidden = rows.length <= listing.firstRows;
  listing.show();
}
