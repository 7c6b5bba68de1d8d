// Rows of genes as text for a spreadsheet, with the columns of genes.tsv and every digit.

const EXPORTED = {
  trait: ({ locus }) => locus.trait,
  locus: ({ locus }) => locus.id,
  gene: ({ gene }) => gene.gene,
  gene_id: ({ gene }) => gene.gene_id,
  chrom: ({ gene }) => gene.chrom,
  start: ({ gene }) => gene.start,
  end: ({ gene }) => gene.end,
  n_variants: (row) => row.variants,
  probability: (row) => row.probability,
  rank: (row) => row.rank,
  in_set: (row) => row.inSet,
  strand: ({ gene }) => gene.strand,
  description: ({ gene }) => gene.description,
  synonyms: ({ gene }) => gene.synonyms,
};

// `formula` is the pattern by which gwfm's own tables keep a spreadsheet from running a name.
function asTsv(rows, formula) {
  const isFormula = new RegExp(`^(?:${formula})`, "s");
  const cell = (value) => {
    if (typeof value !== "string") return value;
    const text = value.replace(/[\t\n\r]/g, " ").replace(isFormula, "'$&");
    return text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const lines = rows.map((row) => Object.values(EXPORTED).map((value) => cell(value(row))));
  return [Object.keys(EXPORTED), ...lines].map((cells) => `${cells.join("\t")}\n`).join("");
}

function download(text, stem) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/tab-separated-values" }));
  make("a", { href, download: `${stem.replace(/[^\w-]+/g, "_").slice(0, 120)}.tsv` }).click();
  URL.revokeObjectURL(href);
}
