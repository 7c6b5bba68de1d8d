"""Compare a run with the truth of the simulation that it analysed."""

import os
from dataclasses import dataclass

import pandas as pd

from gwfm.config.base import resolve_location
from gwfm.errors import InputError, some
from gwfm.io.remote import local_copy
from gwfm.io.text.tsv import read_tsv
from gwfm.pipeline.run.result import RunResult
from gwfm.simulation.scoring import (
    calibrate,
    label_genes,
    match_causal,
    score_traits,
    summarise_traits,
)

TRUTH_COLUMNS = ("trait", "chrom", "position", "gene_id")


@dataclass(frozen=True)
class Score:
    """A row for each causal variant, each trait, and each gene of a locus that holds one."""

    causal: pd.DataFrame
    traits: pd.DataFrame
    genes: pd.DataFrame

    @property
    def summary(self) -> pd.DataFrame:
        """Recall and set size for each number of causal genes."""
        return summarise_traits(self.traits)

    @property
    def calibration(self) -> pd.DataFrame:
        """The share of genes that are causal, by their reported probability."""
        return calibrate(self.genes)


def score(run: str | os.PathLike[str], truth: str | os.PathLike[str]) -> Score:
    """Score the traits that both the folder `run` and `truth`, from `simulate`, have."""
    planted = _read_truth(resolve_location(truth))
    result = RunResult(resolve_location(run))
    try:
        analysed, loci, genes = result.traits["trait"], result.loci, result.genes
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            f"{result.out} holds no finished run. Give the --out folder of `gwfm run`."
        ) from error
    names = analysed[analysed.isin(planted["trait"])].tolist()
    if not names:
        raise InputError(
            f"{truth} has none of the traits in {result.out} ({some(analysed)}). "
            "Give the truth.tsv that was simulated with them."
        )
    loci = loci[loci["trait"].isin(names)]
    causal = match_causal(planted[planted["trait"].isin(names)], loci, genes)
    return Score(causal, score_traits(names, causal, loci, genes), label_genes(causal, genes))


def _read_truth(url: str) -> pd.DataFrame:
    fix = "Give the truth.tsv that `gwfm simulate` wrote."
    with local_copy(url) as path:
        try:
            truth = read_tsv(path.read_bytes())
        except ValueError as error:
            raise InputError(f"{url} is not a tab-separated table. {fix}") from error
    if absent := [name for name in TRUTH_COLUMNS if name not in truth]:
        raise InputError(f"{url} lacks the tab-separated columns {some(absent)}. {fix}")
    if not pd.api.types.is_numeric_dtype(truth["position"]):
        raise InputError(f"{url} has no rows, or positions that are not numbers. {fix}")
    return truth
