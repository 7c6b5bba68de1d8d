// The table of each locus's genes, and that of all of them. A row is one gene in one locus.

const FIRST_GENES = 10;
const geneLink = ({ locus, gene }, text) =>
  make("a", { href: `#${locus.anchor}/${encodeURIComponent(gene.gene_id)}` }, text);
const geneStart = ({ gene }, number) => (gene.chrom ? `${gene.chrom}:${number(gene.start)}` : null);

function bar(probability) {
  const element = make("span", { className: "bar" });
  element.style.setProperty("--share", `${100 * probability}%`);
  return element;
}

// A column sorts by its `value`, and shows that too unless it has `content`.
const COLUMNS = {
  rank: { title: "Rank", kind: "n", value: (row) => row.rank },
  gene: {
    title: "Gene",
    kind: "name gene",
    value: ({ gene }) => gene.gene,
    content: (row) => [geneLink(row, row.gene.gene)],
  },
  probability: {
    title: "Probability",
    kind: "n highest-first",
    value: (row) => row.probability,
    content: (row) => [percent(row.probability), bar(row.probability)],
  },
  inSet: {
    title: "In set",
    kind: "whole highest-first",
    value: (row) => Number(row.inSet),
    content: (row) => [row.inSet ? "yes," : "no,", make("small", {}, ` set of ${whole(row.locus.setSize)}`)],
  },
  locus: {
    title: "Locus",
    kind: "name",
    value: ({ locus }) => locus.id,
    content: (row) => [geneLink(row, row.locus.trait), make("small", {}, row.locus.place)],
  },
  id: { title: "Id", kind: "id", value: ({ gene }) => gene.gene_id },
  start: {
    title: "Start",
    kind: "whole",
    value: (row) => geneStart(row, String),
    content: (row) => [geneStart(row, whole) ?? "n/a"],
  },
  variants: { title: "Variants", kind: "n highest-first", value: (row) => row.variants },
  description: {
    title: "Description",
    kind: "description",
    value: ({ gene }) => gene.description || null,
    content: ({ gene }) => [
      gene.description,
      make("small", {}, gene.synonyms && `Also ${gene.synonyms.replaceAll(",", ", ")}`),
    ],
  },
};

function geneRow(row, columns) {
  const cells = columns.map(({ kind, value, content }) =>
    make("td", { className: kind }, ...(content?.(row) ?? [value(row).toLocaleString("en-US")])),
  );
  const ariaCurrent = row === row.locus.marked ? "true" : null;
  return make("tr", { className: row.inSet ? "" : "outside", ariaCurrent }, ...cells);
}

class GeneTables {
  constructor({ loci, genes: columns, unlisted, absence, formula }) {
    const names = Object.keys(columns);
    const genes = columns.gene.map((_, at) =>
      Object.fromEntries(names.map((name) => [name, columns[name][at]])),
    );
    for (const locus of loci) {
      locus.rows = locus.genes.map((number, at) => ({
        locus,
        gene: genes[number],
        rank: at + 1,
        inSet: at < locus.setSize,
        probability: locus.probability[at],
        variants: locus.variants[at],
      }));
    }
    this.loci = new Map(loci.map((locus) => [locus.anchor, locus]));
    this.finder = new GeneFinder(genes, unlisted, absence);
    this.formula = formula;
    this.empty = {
      id: genes.every((gene) => gene.gene === gene.gene_id),
      description: genes.every((gene) => !gene.description && !gene.synonyms),
    };
  }

  // A page can have thousands of loci, so each one's table waits until its card is opened.
  mountLocus(card) {
    const locus = this.loci.get(card.id);
    if (!locus || locus.listing) return;
    locus.listing = this.mount(card.querySelector("[data-genes]"), locus.rows, {
      columns: ["rank", "gene", "probability", "inSet", "id", "start", "variants", "description"],
      setLabel: `Only the set of ${count(locus.setSize, "gene")}`,
      setRows: Math.max(locus.setSize, FIRST_GENES),
      stem: locus.id,
      kept: () => locus.marked,
      printed: () => locus.rows.filter((row) => row.inSet || row === locus.marked),
    });
  }

  mountAll(holder) {
    const loci = [...this.loci.values()];
    const rows = loci.flatMap((locus) => locus.rows).sort((a, b) => b.probability - a.probability);
    const traits = [...new Set(loci.map((locus) => locus.trait))].sort(collator.compare);
    const trait = make("select", { ariaLabel: "Trait", hidden: traits.length < 2 });
    trait.append(new Option("All traits", ""), ...traits.map((name) => new Option(name, name)));
    const listing = this.mount(holder, rows, {
      columns: ["gene", "locus", "rank", "probability", "inSet", "id", "start", "description"],
      setLabel: "Only the sets",
      stem: "genes",
      allows: (row) => !trait.value || row.locus.trait === trait.value,
      // The sets are printed with their loci, so this table is printed only for a search.
      printed: () => (listing.search.value ? listing.found : []),
    });
    trait.onchange = () => listing.restart();
    listing.search.after(trait);
  }

  mount(holder, rows, { columns: names, setLabel, setRows, stem, allows = () => true, ...hooks }) {
    const columns = names.filter((name) => !this.empty[name]).map((name) => COLUMNS[name]);
    const headings = columns.map(({ title, kind }) => make("th", { className: kind }, title));
    const table = make("table", {}, make("thead", {}, make("tr", {}, ...headings)), make("tbody"));
    const notes = make("div", { className: "remarks", ariaLive: "polite" });
    holder.replaceChildren(notes, make("div", { className: "scroll" }, table));

    const onlySet = make("input", { type: "checkbox" });
    onlySet.onchange = () => listing.restart(onlySet.checked ? setRows : undefined);
    const text = () => asTsv(listing.found, this.formula);
    const copier = button("", () => (copier.textContent = copy(text())));
    const saver = button("", () => download(text(), onlySet.checked ? `${stem}-set` : stem));
    const find = (ordered, items) => {
      const allowed = ordered.filter((row) => allows(row) && (row.inSet || !onlySet.checked));
      const found = items.length ? this.finder.find(allowed, items) : { rows: allowed, notes: [] };
      notes.replaceChildren(...found.notes.map((note) => make("p", {}, note)));
      copier.textContent = `Copy ${count(found.rows.length, "row")}`;
      saver.textContent = `Download ${count(found.rows.length, "row")}`;
      return found.rows;
    };
    const value = (row, column) => columns[column].value(row);
    const source = { rows, find, value, element: (row) => geneRow(row, columns), ...hooks };
    const listing = new Listing(holder, source, "genes, or paste a list", FIRST_GENES);
    listing.controls.append(make("label", {}, onlySet, ` ${setLabel}`), copier, saver);
    listing.show();
    return listing;
  }
}
