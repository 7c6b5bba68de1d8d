"""susieR on the loci of a finished run, scored as gwfm's own sets are."""

import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.genes.territories import find_territories
from gwfm.lmm.wald import wald_statistic
from gwfm.pipeline.run.export import export
from gwfm.pipeline.run.result import RunResult
from gwfm.pipeline.simulate.folder import TRUTH
from gwfm.pipeline.simulate.score import score
from gwfm.simulation.scoring import match_causal, score_traits

# susieR reports variants, and a user can read genes from them in either of these ways.
READINGS = ("nearest", "interval")
_SUSIE = """
arguments <- commandArgs(TRUE)
fit_one <- function(path) {
  x <- readBin(path, "double", file.size(path) / 8)
  m <- x[2]
  ld <- matrix(x[-(1:(2 + m))], m)
  fit <- suppressMessages(suppressWarnings(susieR::susie_rss(x[2 + 1:m], ld, n = x[1])))
  writeBin(c(fit$pip, unlist(lapply(fit$sets$cs, function(set) 1:m %in% set))), paste0(path, "fit"))
}
paths <- list.files(arguments[1], full.names = TRUE)
invisible(parallel::mclapply(paths, fit_one, mc.cores = as.integer(arguments[2])))
"""


def fit_susie(loci: Iterable[tuple[int, Floats, Floats]], cores: int = 1) -> list[Floats]:
    """`susie_rss` at its defaults, on each locus's sample size, Wald z and LD.

    A fit has a row of probabilities, and then a row of 0 and 1 for each 95% credible set.
    """
    with TemporaryDirectory() as scratch:
        sizes = []
        for number, (samples, z, ld) in enumerate(loci):
            np.concatenate([[samples, len(z)], z, ld.ravel()]).tofile(f"{scratch}/{number}")
            sizes.append(len(z))
        subprocess.run(["Rscript", "-", scratch, str(cores)], input=_SUSIE.encode(), check=True)
        return [np.fromfile(f"{scratch}/{n}fit").reshape(-1, size) for n, size in enumerate(sizes)]


def susie_traits(folder: Path, cores: int) -> pd.DataFrame:
    """A row for each trait and `reading`, as in `Score.traits`. It is kept in `folder`."""
    path = folder / "susie.tsv"
    if not path.exists():
        _score_susie(folder, cores).to_csv(path, sep="\t", index=False)
    return pd.read_table(path)


def _score_susie(folder: Path, cores: int) -> pd.DataFrame:
    results = folder / "results"
    scored, loci = score(results, folder / TRUTH), RunResult(str(results)).loci
    by_locus = {str(name): genes for name, genes in scored.genes.groupby("locus")}
    positions: list[Ints] = []

    def statistics() -> Iterator[tuple[int, Floats, Floats]]:
        for name in by_locus:
            locus = export(results, name)
            positions.append(locus.variants["position"].to_numpy())
            yield locus.df + 1, wald_statistic(locus.variants["z"].to_numpy(), locus.df), locus.ld

    fits = fit_susie(statistics(), cores)
    truth = scored.causal[["trait", "chrom", "position", "gene_id"]]
    tables = []
    for reading in READINGS:
        chosen = scored.genes.assign(in_set=False)
        for genes, places, fit in zip(by_locus.values(), positions, fits, strict=True):
            for members in fit[1:] > 0:
                chosen.loc[_genes_of(genes, places[members], reading), "in_set"] = True
        causal = match_causal(truth, loci, chosen)
        traits = score_traits(scored.traits["trait"].tolist(), causal, loci, chosen)
        tables.append(traits.assign(reading=reading))
    return pd.concat(tables)


def _genes_of(genes: pd.DataFrame, places: Ints, reading: str) -> pd.Index:
    """The genes nearest to a credible set's variants, and for an interval those between them."""
    starts, ends = genes["start"].to_numpy(), genes["end"].to_numpy()
    chosen = (ends >= places.min()) & (starts <= places.max()) & (reading == "interval")
    chosen[find_territories(starts, ends, places.max()).nearest(places).indices] = True
    return genes.index[chosen]
