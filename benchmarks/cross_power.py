"""Simulated F2s, through `gwfm run` and R/qtl's scanone at its permutation threshold.

python -m benchmarks.cross_power --out /tmp/loci    # needs R with the package qtl
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.locus_panels import CODINGS, Panel
from benchmarks.timing import Row, print_table, timed
from benchmarks.true_loci import Runner, runner_from, runner_parser, table_of
from gwfm.simulation.genome import MORGANS_PER_BASE, draw_genes, draw_sites
from gwfm.simulation.population import POPULATIONS, f2_cross

# The share of variance at which each size finds a QTL about half of the time.
SHARES = {120: 0.11, 400: 0.035}
MARKERS = 300
SCANONE = """
files <- commandArgs(TRUE)
cross <- qtl::read.cross("csv", file = files[1], genotypes = c("0", "1", "2"))
cross <- qtl::calc.genoprob(cross, step = 1)
traits <- seq_len(qtl::nphe(cross))
set.seed(1)
permuted <- sapply(1:4, function(trait) {
  qtl::scanone(cross, pheno.col = trait, method = "hk", n.perm = 1000, verbose = FALSE)
})
scan <- qtl::scanone(cross, pheno.col = traits, method = "hk")
best <- sapply(split(scan[, -(1:2)], scan$chr), function(lod) apply(lod, 2, max))
write.csv(best > quantile(permuted, 0.95), files[2])
"""


def cells(samples: int, runner: Runner) -> Iterator[Row]:
    """A QTL is not a marker, and is found if its chromosome has a locus."""
    rng, genome = runner.rng("F2", samples), POPULATIONS["f2"].genome
    genes = draw_genes(genome, rng)
    sites = draw_sites(genome, MARKERS, genes.sample(runner.traits, random_state=rng), rng)
    dosages, typed = f2_cross(sites, samples, rng), sites["genotyped"].to_numpy()
    ids = [f"s{number}" for number in range(samples)]
    panel = Panel(dosages[typed], sites[typed], ids, genes)
    inputs = panel.write(runner.out / f"F2-{samples}")
    chromosomes = sites["chrom"][~typed].to_numpy()
    for mode in ("no QTL", *CODINGS):
        values = rng.standard_normal((runner.traits, samples))
        if mode in CODINGS:
            effects = CODINGS[mode](dosages[~typed]) * 1.0
            share = SHARES[samples]
            values += np.sqrt(share / (1 - share)) * effects / effects.std(axis=1, keepdims=True)
        table = pd.DataFrame(values.T, pd.Index(ids, name="id")).add_prefix("t")
        label = f"F2-{samples}-{mode}".replace(" ", "-")
        loci = table_of(runner.run(label, table.reset_index(), *inputs), "loci")
        ours = set(zip(loci["trait"], loci["chrom"], strict=True))
        theirs = _scanone(panel, table, runner.out / f"{label}.{runner.seed}.{runner.traits}")
        row: Row = {"samples": samples, "QTL": mode}
        for program, found in (("gwfm", ours), ("scanone", theirs)):
            if mode in CODINGS:
                found = found & set(zip(table.columns, chromosomes, strict=True))
            row[program] = len({trait for trait, _ in found}) / runner.traits
        yield row


def _scanone(panel: Panel, traits: pd.DataFrame, stem: Path) -> set[tuple[str, str]]:
    """The traits and chromosomes that pass."""
    cross, result = Path(f"{stem}.cross.csv"), Path(f"{stem}.scanone.csv")
    if not result.exists():
        variants = panel.variants
        places = [variants["chrom"], variants["position"] * MORGANS_PER_BASE * 100]
        markers = pd.DataFrame([*map(list, places), *panel.dosages.T.astype(str).tolist()])
        values = traits.set_axis(range(2, 2 + len(traits))).reindex(markers.index)
        values.join(markers.set_axis(variants["variant"], axis=1)).to_csv(cross, index=False)
        timed(["Rscript", "-e", SCANONE, cross, result])
    passed = pd.read_csv(result, index_col=0).stack()
    return set(passed[passed].index)


def main() -> None:
    runner = runner_from(runner_parser(__doc__).parse_args())
    for samples in SHARES:
        print_table(cells(samples, runner))


if __name__ == "__main__":
    main()
