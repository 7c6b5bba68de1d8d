// Which genes a list of names means, and what is known of those that a table lacks.

// An Ensembl id means one gene with or without its version.
const nameKey = (name) => name.toLowerCase().replace(/^(ens[a-z]*\d+)\.\d+$/, "$1");

class GeneFinder {
  constructor(genes, unlisted, absence) {
    Object.assign(this, { genes, unlisted, absence });
  }

  // Most readers never search, so this waits for the first that does.
  index() {
    this.named = new Map();
    const others = (this.unlisted ?? []).map((text) => text.split("\t"));
    const add = (name, gene) => {
      const key = nameKey(name);
      this.named.set(key, (this.named.get(key) ?? []).concat(gene));
    };
    for (const gene of this.genes) {
      const names = [...new Set([gene.gene, gene.gene_id, ...gene.synonyms.split(",")])];
      gene.names = names.filter(Boolean);
      gene.text = [...gene.names, gene.description].join("\n").toLowerCase();
      gene.names.forEach((name) => add(name, gene));
    }
    others.forEach((names) => names.forEach((name) => add(name, { gene: names[0], names })));
    this.hasOnlyIds = [...this.genes.map((gene) => gene.names), ...others].every((n) => !n[1]);
  }

  containing(term) {
    const text = term.toLowerCase();
    return this.genes.filter((gene) => gene.text.includes(text));
  }

  // "FLOWERING LOCUS C" and "PIP1;3" are one term each, and "Apoa2 Tyr" is two.
  terms(item) {
    const words = item.split(/[\s;]+/).filter(Boolean);
    return words.length < 2 || this.named.has(nameKey(item)) || this.containing(item).length
      ? [item]
      : words;
  }

  // The rows whose genes the items name, and sentences on each item that is no plain name of those.
  find(rows, items) {
    if (!this.named) this.index();
    const present = new Set(rows.map((row) => row.gene));
    const wanted = new Set();
    const remarks = new Map();
    const remark = (heading, text) => remarks.set(heading, [...(remarks.get(heading) ?? []), text]);
    for (const term of new Set(items.flatMap((item) => this.terms(item)))) {
      const exact = this.named.get(nameKey(term));
      const genes = exact ?? this.containing(term);
      genes.forEach((gene) => wanted.add(gene));
      if (!exact) remark(this.unknown(), genes.length ? `${term} (the table has partial matches)` : term);
      else this.explain(term, genes, present, remark);
    }
    const notes = [...remarks].map(([heading, texts]) => `${heading}: ${texts.join(", ")}.`);
    if (remarks.has(this.unknown()) && this.hasOnlyIds) {
      notes.push(`These genes have ids and no names, so search by id, such as ${this.genes[0].gene_id}.`);
    }
    return { rows: rows.filter((row) => wanted.has(row.gene)), notes };
  }

  unknown() {
    return this.unlisted
      ? "Not a name, id or synonym of any gene that this run used, so its place is not known"
      : "Not a name, id or synonym of any gene on this page. It may lie elsewhere, or have another name";
  }

  explain(term, genes, present, remark) {
    const isOwn = (name) => name && nameKey(name) === nameKey(term);
    for (const gene of new Set(genes)) {
      const text = isOwn(gene.gene) ? gene.gene : `${term} (${gene.gene})`;
      if (!gene.gene_id) remark(`In the annotation, but ${this.absence}`, text);
      else if (!present.has(gene)) remark("On this page, but outside this selection", text);
      else if (!isOwn(gene.gene) && !isOwn(gene.gene_id)) remark("Found by a synonym", text);
    }
  }
}
