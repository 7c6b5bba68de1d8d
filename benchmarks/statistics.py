"""Sets from summary statistics and an imperfect panel, beside susieR's on the same loci.

python -m benchmarks.statistics --out /tmp/statistics [--rscript PATH]
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

import gwfm
from benchmarks.statistics_loci import LENGTH, PANEL, PEOPLE, Stretch, Trait, stretch, traits
from gwfm.io.genotypes.bed import write_bed

CELLS = ("same", "split", "meta", "flipped")
_STRETCHES = 15
_FLIPPED_SHARE = 0.01
Loci = list[tuple[int, Stretch, Trait]]

# Its one remedy for mismatch is to shrink R by the s that estimate_s_rss fits.
_SUSIE = """
library(susieR)
folder <- commandArgs(TRUE)[1]; n <- as.numeric(commandArgs(TRUE)[2])
shrink <- commandArgs(TRUE)[3] == "shrunk"
loci <- read.delim(file.path(folder, "susie_input.tsv"))
results <- lapply(split(loci, loci$stretch), function(own) {
  R <- as.matrix(read.table(file.path(folder, paste0(own$stretch[1], ".ld"))))
  dimnames(R) <- NULL
  spectral <- R
  attr(spectral, "eigen") <- eigen(R, symmetric = TRUE)
  do.call(rbind, lapply(split(own, own$locus), function(locus) {
    s <- if (shrink) estimate_s_rss(locus$z, spectral, n) else 0
    fit <- susie_rss(locus$z, (1 - s) * R + s * diag(nrow(R)), n, check_prior = FALSE)
    cbind(locus, probability = fit$pip, in_set = seq_len(nrow(R)) %in% unlist(fit$sets$cs))
  }))
})
write.table(do.call(rbind, results), file.path(folder, "susie.tsv"), sep = "\\t", row.names = FALSE)
"""


def _panel(region: Stretch, cell: str) -> np.ndarray:
    return region.split if cell == "split" else region.same


def _statistics(loci: Loci, cell: str) -> pd.DataFrame:
    """Each locus is a chromosome."""
    frames = [
        pd.DataFrame(
            {
                "variant": [f"{locus}_{row}" for row in range(len(trait.z))],
                "chrom": f"L{locus}",
                "position": region.positions,
                "effect_allele": "A",
                "other_allele": "G",
                "z": trait.meta_z if cell == "meta" else trait.z,
                "n": np.where(trait.halved & (cell == "meta"), PEOPLE // 2, PEOPLE),
            }
        )
        for locus, (_, region, trait) in enumerate(loci)
    ]
    table = pd.concat(frames, ignore_index=True)
    if cell == "flipped":
        table.loc[np.random.default_rng(0).random(len(table)) < _FLIPPED_SHARE, "z"] *= -1
    return table


def run_gwfm(loci: Loci, cell: str, folder: Path) -> gwfm.RunResult:
    table = _statistics(loci, cell)
    table.to_csv(folder / "gwas.tsv", sep="\t", index=False)
    dosages = np.vstack([_panel(region, cell) for _, region, _ in loci]).astype(np.float32)
    write_bed(folder / "panel", dosages, table.iloc[:, :5], [f"p{n}" for n in range(PANEL)])
    genes = (
        f"L{locus}\t{start - 1}\t{end}\t{locus}_{gene}\n"
        for locus, (_, region, _) in enumerate(loci)
        for gene, (start, end) in enumerate(region.genes)
    )
    (folder / "genes.bed").write_text("".join(genes))
    (folder / "loci.bed").write_text("".join(f"L{n}\t0\t{LENGTH}\n" for n in range(len(loci))))
    return gwfm.run(
        statistics=folder / "gwas.tsv",
        reference=folder / "panel.bed",
        genes=folder / "genes.bed",
        loci=folder / "loci.bed",
        out=folder / "run",
        workers=1,
        report=False,
        associations=False,
    )


def run_susie(loci: Loci, cell: str, folder: Path, rscript: str, mode: str) -> pd.DataFrame:
    """Variants that do not vary in the panel are left out, as they must be."""
    frames = []
    for locus, (seed, region, trait) in enumerate(loci):
        rows = np.flatnonzero(_panel(region, cell).std(axis=1) > 0)
        if not (path := folder / f"{seed}.ld").exists():
            np.savetxt(path, np.corrcoef(_panel(region, cell)[rows]), "%.10f")
        z = (trait.meta_z if cell == "meta" else trait.z)[rows]
        frames.append(pd.DataFrame({"stretch": seed, "locus": locus, "row": rows, "z": z}))
    pd.concat(frames).to_csv(folder / "susie_input.tsv", sep="\t", index=False)
    (folder / "susie.R").write_text(_SUSIE)
    command = [rscript, str(folder / "susie.R"), str(folder), str(PEOPLE), mode]
    subprocess.run(command, check=True, capture_output=True)
    return pd.read_csv(folder / "susie.tsv", sep="\t")


def _numbered(table: pd.DataFrame, column: str) -> pd.DataFrame:
    numbers = table[column].str.split("_", expand=True).astype(int)
    return table.assign(locus=numbers[0], row=numbers[1])


def score(loci: Loci, variants: pd.DataFrame, genes: pd.DataFrame | None) -> dict[str, float]:
    """Without `genes`, the gene set is the nearest genes of the variant set."""
    rows, by_locus = [], variants.groupby("locus")
    for locus, (_, region, trait) in enumerate(loci):
        own = by_locus.get_group(locus)
        chosen = own["row"][own["in_set"]].to_numpy()
        named = set(region.gene_of[chosen])
        if genes is not None:
            named = set(genes["row"][(genes["locus"] == locus) & genes["in_set"]])
        is_causal = own["row"].isin(trait.causal)
        rows.append(
            {
                "gene recall": named >= set(region.gene_of[trait.causal]),
                "genes": len(named),
                "false > 0.9": (own["probability"][~is_causal] > 0.9).any(),
                "true > 0.9": (own["probability"][is_causal] > 0.9).any(),
                "variant recall": set(chosen) >= set(trait.causal),
                "variants": len(chosen),
            }
        )
    table = pd.DataFrame(rows)
    return {**table.mean().round(3).to_dict(), "variants": table["variants"].median()}


def _top_genes(result: gwfm.RunResult) -> pd.DataFrame:
    return result.genes.query("rank == 1").set_index("locus")


def _show(cell: str, method: str, loci: Loci, figures: dict[str, float]) -> None:
    text = "; ".join(f"{name} {value:g}" for name, value in figures.items())
    print(f"{cell}, {method}, {len(loci)} loci: {text}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--loci", type=int, default=300)
    parser.add_argument("--peer-loci", type=int, default=300, help="The first so many.")
    parser.add_argument("--cells", nargs="+", choices=CELLS, default=CELLS)
    parser.add_argument("--methods", nargs="+", default=["gwfm", "plain", "shrunk"])
    parser.add_argument("--rscript", default="Rscript")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    regions = {seed: stretch(seed, options.out) for seed in range(1, _STRETCHES + 1)}
    count = -(-options.loci // _STRETCHES)
    drawn = {seed: traits(region, count, seed) for seed, region in regions.items()}
    loci = [(seed, regions[seed], drawn[seed][n]) for n in range(count) for seed in regions]
    shared = loci[: options.peer_loci]
    for cell in options.cells:
        (folder := options.out / cell).mkdir(exist_ok=True)
        for method in options.methods:
            if method == "gwfm":
                result = run_gwfm(loci, cell, folder)
                tables = _numbered(result.variants, "variant"), _numbered(result.genes, "gene")
                figures = score(loci, *tables)
                figures["effective panel"] = result.traits["effective_panel_samples"][0]
                if cell == "flipped":
                    plain = gwfm.RunResult(str(options.out / "same/run"))
                    changed = _top_genes(result)["gene"] != _top_genes(plain)["gene"]
                    figures["top genes changed"] = changed.sum()
                _show(cell, "gwfm", loci, figures)
                if len(shared) < len(loci):
                    _show(cell, "gwfm", shared, score(shared, *tables))
            elif cell != "flipped":
                variants = run_susie(shared, cell, folder, options.rscript, method)
                _show(cell, f"susieR, {method}", shared, score(shared, variants, None))


if __name__ == "__main__":
    main()
