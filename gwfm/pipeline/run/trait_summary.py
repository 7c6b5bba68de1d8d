"""A trait's line of traits.tsv, and the points of its Manhattan and QQ plots."""

from collections.abc import Iterator, Sequence

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.errors import some
from gwfm.lmm.filters import Verdict
from gwfm.lmm.overview import neg_log10_p, quantiles, visible_variants
from gwfm.lmm.scan import Scores
from gwfm.lmm.wald import score_threshold
from gwfm.pipeline.run.workspace import WHOLE_GENOME, Trait, Workspace
from gwfm.signals.candidates import LEVELS
from gwfm.signals.screen import genotype_shares
from gwfm.signals.search import SignalSearch
from gwfm.signals.tail import rough_discount
from gwfm.store.genotypes.reader import GenotypeStore
from gwfm.store.runs.results import Results, Row

_UNPLACED_CHECKED = 200
_UNPLACED_NAMED = 10
# A sample with this share of a trait's variance costs much power, and in a panel of more than a
# few dozen is no normal draw.
_OUTLIER_SHARE = 0.25
_OUTLIER_DEVIATIONS = 5


def summarise_trait(
    space: Workspace, trait: Trait, scores: Scores, positions: Ints, search: SignalSearch
) -> Row:
    threshold = search.threshold.p
    notes = list(_notes(space, trait, scores, threshold, len(search.signals)))
    return trait_row(space, trait, scores.z, trait.df, scores.verdict, positions, threshold, notes)


def trait_row(
    space: Workspace,
    trait: Trait,
    z: Floats,
    df: int,
    verdict: Ints,
    positions: Ints,
    threshold: float,
    notes: list[str],
) -> Row:
    """Store the overview of the trait's scores `z`, and return its row."""
    inflation = write_overview(space, trait, z, df, verdict, positions)
    values = space.shelf("designs").read_arrays(trait.design_name)["values"]
    fit = space.fit(trait, WHOLE_GENOME)
    row = describe_trait(space, trait, fit, values, verdict, threshold, notes)
    n_unplaced = np.count_nonzero(verdict[space.sites.unplaced.start :] == Verdict.TESTED)
    return row | {"inflation": inflation, "n_unplaced": int(n_unplaced)}


def write_overview(
    space: Workspace,
    trait: Trait,
    z: Floats,
    df: int,
    verdict: Ints,
    positions: Ints,
    first_row: int = 0,
) -> float:
    """The arrays cover the sites from `first_row` on. Returns the inflation."""
    store = space.sites
    tested = np.flatnonzero(verdict == Verdict.TESTED)
    expected, observed, inflation = quantiles(z[tested], df)
    placed = tested[: np.searchsorted(tested, store.unplaced.start - first_row)]
    shown = placed[visible_variants(z[placed])]
    stops = [rows.stop for rows in store.chromosomes.values()]
    Results(space.folder).write_overview(
        trait.key,
        chromosome=np.searchsorted(stops, first_row + shown, side="right").astype(np.int32),
        position=positions[shown],
        neg_log10_p=neg_log10_p(z[shown], df).astype(np.float32),
        expected=expected,
        observed=observed,
    )
    return inflation


def describe_trait(
    space: Workspace,
    trait: Trait,
    fit: Row,
    values: Floats,
    verdict: Ints,
    threshold: float,
    notes: list[str],
) -> Row:
    has_kinship = space.survey.scans_with_kinship
    at_boundary = has_kinship and fit["at_boundary"]
    if _has_outlier(values):
        notes.append("one extreme value can hide loci: check it, or use --transform rank-normal")
    if not (verdict == Verdict.TESTED).any():
        notes.append("no variant passed the filters")
    if at_boundary:
        notes.append("the heritability estimate is on its boundary")
    counts = np.bincount(verdict, minlength=len(Verdict))
    n_samples, n_records, n_columns = trait.counts
    return {
        "trait": trait.name,
        "n_samples": n_samples,
        "n_covariates": n_columns - 1,
        "heritability": fit["heritability"] if has_kinship else float("nan"),
        "heritability_at_boundary": at_boundary,
        "inflation": float("nan"),
        "threshold": threshold / trait.alpha_share,
        "n_variants": len(verdict),
        **{f"n_{verdict.label}": int(counts[verdict]) for verdict in Verdict},
        "n_unplaced": 0,
        "notes": "; ".join(notes),
        "n_records": n_records,
        "n_genotypes": trait.n_lines,
        "kinship": space.survey.kinship,
    }


def variant_names(store: GenotypeStore, rows: Sequence[int]) -> list[str]:
    variants = [store.variants(row, row + 1).to_pylist()[0] for row in rows]
    return [
        ("{variant} ({chrom}:{position})" if variant["position"] else "{variant}").format(**variant)
        for variant in variants
    ]


def _notes(
    space: Workspace, trait: Trait, scores: Scores, threshold: float, n_signals: int
) -> Iterator[str]:
    store = space.store
    needed = score_threshold(threshold, trait.df)
    hits = np.flatnonzero((np.abs(scores.z) > needed) & (scores.verdict == Verdict.TESTED))
    unplaced = hits[hits >= store.unplaced.start]
    if len(hits) > len(unplaced) and not n_signals:
        yield "the scan's best p-values do not hold in the exact test: see near_misses.tsv"
    if len(unplaced):
        rows = unplaced[np.argsort(-np.abs(scores.z[unplaced]))[:_UNPLACED_CHECKED]]
        z, residuals = scores.z[rows], space.model(trait, WHOLE_GENOME).sample_residuals
        shares = genotype_shares(scores, rows, trait.n_lines)
        holds = z * z * rough_discount(z, shares, LEVELS[0], residuals) > needed**2
        if significant := rows[holds][: _UNPLACED_NAMED + 1].tolist():
            names = some(variant_names(store, significant), _UNPLACED_NAMED)
            yield f"significant but impossible to place, for lack of a position: {names}"


def _has_outlier(values: Floats) -> bool:
    squares = np.square(values - values.mean())
    limit = max(_OUTLIER_SHARE * squares.sum(), _OUTLIER_DEVIATIONS**2 * squares.mean())
    return bool(squares.max() > limit)
