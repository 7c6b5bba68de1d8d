"use strict";
// Names from the data only ever reach the page as text nodes.

const MORE_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true, sensitivity: "base" });
const whole = (number) => number.toLocaleString("en-US");

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// The same rule as wording.percent.
function percent(probability) {
  if (probability > 0.99) return ">99%";
  if (probability < 0.001) return "<0.1%";
  return `${(100 * probability).toFixed(probability < 0.0995 ? 1 : 0)}%`;
}

// Missing values come last in either direction.
function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
}

// Adds search, sorting and paging to a table. `source` has the rows, and gives each one's
// searchable text, the value of a column, and its element.
function enliven(holder, source, label, firstRows) {
  const table = holder.querySelector("table");
  const search = make("input", { type: "search", placeholder: `Search ${label}` });
  search.setAttribute("aria-label", search.placeholder);
  const status = make("span", { role: "status" });
  const more = make("button", { type: "button" }, "Show more");
  let ordered = source.rows;
  let limit = firstRows;

  function show() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (row) => words.every((word) => source.text(row).includes(word));
    const found = words.length ? ordered.filter(matches) : ordered;
    table.tBodies[0].replaceChildren(...found.slice(0, limit).map(source.element));
    more.hidden = found.length <= limit;
    status.textContent = found.length
      ? `${whole(Math.min(limit, found.length))} of ${whole(found.length)}`
      : "Nothing matches";
  }

  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = make("button", { type: "button", title: "Sort" }, ...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      ordered = source.rows
        .map((row) => [source.value(row, column), row])
        .sort((a, b) => compare(a[0], b[0], direction))
        .map((pair) => pair[1]);
      show();
    });
  });
  search.addEventListener("input", () => {
    limit = firstRows;
    show();
  });
  more.addEventListener("click", () => {
    limit += Math.max(limit, MORE_ROWS);
    show();
  });
  if (source.rows.length > firstRows) {
    holder.prepend(make("div", { className: "controls" }, search));
    holder.append(make("div", { className: "controls" }, more, status));
  }
  show();
}

function writtenRows(table) {
  return {
    rows: [...table.tBodies[0].rows],
    text: (row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase(),
    element: (row) => row,
    value(row, column) {
      const cell = row.cells[column];
      if (cell.dataset.value === undefined) return cell.textContent.trim();
      const value = parseFloat(cell.dataset.value);
      return Number.isNaN(value) ? null : value;
    },
  };
}

function bar(probability) {
  const element = make("span", { className: "bar" });
  element.style.setProperty("--share", `${100 * probability}%`);
  return element;
}

// A column's `value` and `content` take a locus and the index of one of its genes.
const COLUMNS = {
  rank: { title: "Rank", kind: "n", value: (locus, i) => i + 1 },
  gene: { title: "Gene", kind: "name gene", value: (locus, i) => locus.gene[i] },
  id: { title: "Id", kind: "name id", value: (locus, i) => locus.gene_id[i] },
  trait: {
    title: "Trait",
    kind: "name",
    value: (locus) => locus.trait,
    content: (locus) => [make("a", { href: `#${locus.anchor}`, title: "Go to the locus" }, locus.trait)],
  },
  place: {
    title: "Start",
    kind: "whole",
    value: (locus, i) => (locus.chrom[i] ? `${locus.chrom[i]}:${locus.start[i]}` : null),
    content: (locus, i) => [locus.chrom[i] ? `${locus.chrom[i]}:${whole(locus.start[i])}` : "n/a"],
  },
  probability: {
    title: "Probability",
    kind: "n",
    value: (locus, i) => locus.probability[i],
    content: (locus, i) => [percent(locus.probability[i]), bar(locus.probability[i])],
  },
  curve: {
    title: "All so far",
    kind: "n",
    value: (locus, i) => locus.curve[i] ?? null,
    content: (locus, i) => [i < locus.setSize ? percent(locus.curve[i]) : "not in set"],
  },
  inSet: { title: "In set", kind: "", value: (locus, i) => (i < locus.setSize ? "yes" : "no") },
  variants: {
    title: "Variants",
    hint: "Tested variants that belong to this gene",
    kind: "n",
    value: (locus, i) => locus.n_variants[i],
  },
};

function geneCell(column, locus, i) {
  const value = column.value(locus, i);
  const content = column.content?.(locus, i) ?? [typeof value === "number" ? whole(value) : value];
  return make("td", { className: column.kind }, ...content);
}

function mountGenes(holder, rows, names, decorate = () => {}) {
  const columns = names.map((name) => COLUMNS[name]);
  const headings = columns.map(({ title, kind, hint = "" }) =>
    make("th", { className: kind === "n" ? "n" : "", title: hint }, title),
  );
  const table = make("table", {}, make("thead", {}, make("tr", {}, ...headings)), make("tbody"));
  holder.replaceChildren(make("div", { className: "scroll" }, table));
  const trait = (locus) => (names.includes("trait") ? locus.trait : "");
  const source = {
    rows,
    text: ([locus, i]) => `${locus.gene[i]} ${locus.gene_id[i]} ${trait(locus)}`.toLowerCase(),
    value: ([locus, i], column) => columns[column].value(locus, i),
    element([locus, i]) {
      const row = make("tr", {}, ...columns.map((column) => geneCell(column, locus, i)));
      row.classList.toggle("outside", i >= locus.setSize);
      decorate(row, i);
      return row;
    },
  };
  enliven(holder, source, "genes", 10);
}

const genesOf = (locus) => locus.gene.map((_, i) => [locus, i]);

function mountLocus(card, locus, [left, right]) {
  const marker = make("div", { className: "marker", hidden: true });
  card.querySelector(".picture")?.append(marker);
  const [first, last] = locus.extent;
  const place = (position) =>
    100 * (left + (right - left) * Math.min(Math.max((position - first) / (last - first), 0), 1));
  const names = ["rank", "gene", "probability", "curve", "place", "variants"];
  mountGenes(card.querySelector("[data-genes]"), genesOf(locus), names, (row, i) => {
    row.cells[1].title = locus.gene_id[i];
    row.addEventListener("pointerenter", () => {
      marker.hidden = locus.chrom[i] !== locus.home || locus.end[i] < first || locus.start[i] > last;
      marker.style.left = `${place(locus.start[i])}%`;
      marker.style.width = `${place(locus.end[i]) - place(locus.start[i])}%`;
    });
  });
}

function mountAllGenes({ loci, axis }) {
  for (const locus of loci) {
    const card = document.getElementById(locus.anchor);
    if (card.open) mountLocus(card, locus, axis);
    else card.addEventListener("toggle", () => mountLocus(card, locus, axis), { once: true });
  }
  const holder = document.querySelector("[data-genes=all]");
  if (!holder) return;
  const rows = loci.flatMap(genesOf).sort(([a, i], [b, j]) => b.probability[j] - a.probability[i]);
  const hasIds = rows.some(([locus, i]) => locus.gene[i] !== locus.gene_id[i]);
  const names = ["gene", hasIds && "id", "trait", "place", "rank", "probability", "inSet"];
  mountGenes(holder, rows, names.filter(Boolean));
}

function shorten(stack) {
  const beyond = [...stack.children].slice(stack.dataset.rows ?? 8);
  if (beyond.length < 2) return;
  beyond.forEach((card) => card.classList.add("beyond"));
  const text = `List all ${whole(stack.children.length)} ${stack.dataset.label}`;
  const button = make("button", { type: "button" }, text);
  button.addEventListener("click", () => {
    stack.classList.add("whole");
    button.remove();
  });
  stack.after(button);
}

function reveal(hash) {
  const card = document.getElementById(hash.slice(1));
  if (card?.tagName !== "DETAILS") return;
  card.open = true;
  card.scrollIntoView();
}

document.documentElement.classList.add("script");
for (const holder of document.querySelectorAll(".listing")) {
  const { label, rows } = holder.dataset;
  enliven(holder, writtenRows(holder.querySelector("table")), label, Number(rows));
}
const geneData = document.getElementById("gene-data");
if (geneData) mountAllGenes(JSON.parse(geneData.textContent));
document.querySelectorAll(".stack").forEach(shorten);
document.addEventListener("click", ({ target }) => {
  if (target.matches("a[download]")) target.href = target.closest("figure").querySelector("img").src;
  else if (target.matches("a[href^='#']")) reveal(target.hash);
  else if (target.dataset.copy) {
    getSelection().selectAllChildren(document.getElementById(target.dataset.copy));
    navigator.clipboard?.writeText(getSelection().toString()).then(
      () => (target.textContent = "Copied"),
      () => (target.textContent = "Selected: now copy it"),
    );
  }
});
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
