"""R/qtl2 as its users run it. `Rscript` with that package is found through $GWFM_RQTL2."""

import os
from pathlib import Path

import pandas as pd

from benchmarks.timing import timed

_READ = """
suppressMessages(library(qtl2))
files <- commandArgs(TRUE)
cores <- parallel::detectCores()
cross <- read_cross2(files[1])
"""
_BAYES_INTERVALS = """
probabilities <- calc_genoprob(cross, error_prob = 0.002, cores = cores)
alleles <- genoprob_to_alleleprob(probabilities)
whole <- calc_kinship(alleles)
loco <- calc_kinship(alleles, "loco")
traits <- as.matrix(read.delim(files[2], row.names = 1))
wanted <- read.delim(files[3], colClasses = "character")
intervals <- function(own, kinship, name) {
  chrom <- own$chrom[1]
  scan <- scan1(alleles[, chrom], traits[, own$trait, drop = FALSE], kinship)
  ends <- sapply(own$trait, function(trait) bayes_int(scan, cross$pmap, chrom, trait)[1, c(1, 3)])
  data.frame(trait = own$trait, kinship = name, start = 1e6 * ends[1, ], end = 1e6 * ends[2, ])
}
ends <- do.call(rbind, parallel::mclapply(split(wanted, wanted$chrom), function(own) {
  rbind(intervals(own, whole, "whole"), intervals(own, loco[[own$chrom[1]]], "LOCO"))
}, mc.cores = cores))
write.csv(ends, files[4], row.names = FALSE)
"""
_WHOLE_JOB = """
seconds <- function(code) system.time(code)[["elapsed"]]
sex <- matrix(1 * !cross$is_female, dimnames = list(names(cross$is_female), "sex"))
times <- c(
  hmm = seconds(probabilities <- calc_genoprob(cross, error_prob = 0.002, cores = cores)),
  alleles = seconds(alleles <- genoprob_to_alleleprob(probabilities, cores = cores)),
  kinship = seconds(kinship <- calc_kinship(alleles, cores = cores)),
  scan = seconds(scan1(alleles, cross$pheno, kinship, sex, cores = cores)),
  permutations = seconds(scan1perm(
    alleles, cross$pheno[, 1, drop = FALSE], kinship, sex,
    n_perm = as.integer(files[3]), cores = cores
  ))
)
write.csv(t(times), files[2], row.names = FALSE)
"""


def _run(script: str, *files: object) -> None:
    timed([os.environ.get("GWFM_RQTL2", "Rscript"), "-e", _READ + script, *files])


def bayes_intervals(
    cross: Path, traits: pd.DataFrame, chromosomes: pd.Series, stem: Path
) -> pd.DataFrame:
    """Each trait's 95% interval on its chromosome, in bases, by kinship. A finished one is kept."""
    values, wanted, result = (Path(f"{stem}.{name}") for name in ("traits", "wanted", "intervals"))
    if not result.exists():
        traits.to_csv(values, sep="\t")
        chromosomes.rename("chrom").rename_axis("trait").to_csv(wanted, sep="\t")
        _run(_BAYES_INTERVALS, cross, values, wanted, result)
    return pd.read_csv(result, index_col="trait")


def job_seconds(cross: Path, permutations: int, scratch: Path) -> pd.Series:
    """By step, without R's start and the reading of the files."""
    _run(_WHOLE_JOB, cross, scratch / "seconds.csv", permutations)
    return pd.read_csv(scratch / "seconds.csv").iloc[0]
