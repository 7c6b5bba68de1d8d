"""The tables and figures of Hormozdiari et al. 2015, with susieR beside them.

python -m benchmarks.paper --out /tmp/paper

It needs Rscript with susieR.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import paper_methods as methods
from benchmarks.calibration import bench_from, bench_parser
from benchmarks.calibration_experiments import Bench, Experiment
from benchmarks.paper_figures import draw_ld_errors, draw_rankings, draw_times
from benchmarks.paper_methods import Choice, PlantedLocus
from benchmarks.timing import print_table
from gwfm.arrays import Floats
from gwfm.config.finemap import FinemapSettings
from gwfm.finemapping.compile import compile_kernels
from gwfm.finemapping.ld import Correlations, UnitVectors
from gwfm.finemapping.locus import finemap_locus
from gwfm.lmm.basis import Basis
from gwfm.lmm.genotypes import centred
from gwfm.lmm.model import RotatedTrait, TraitModel
from gwfm.lmm.reml import fit_variance
from gwfm.pipeline.run.result import RunResult
from gwfm.pipeline.simulate.folder import TRUTH
from gwfm.pipeline.simulate.score import score
from gwfm.simulation.traits import Background
from gwfm.store.genotypes.reader import GenotypeStore, open_store
from gwfm.store.runs.folder import OWN_STORE, RunFolder

TRAITS_PER_CELL = 80
# susieR takes minutes on a larger locus.
MOST_VARIANTS = 1000
SMALL_REGION_GENES = 20
SET_RULES = ("weights", "greedy", "brute-force")
PUBLISHED_SECONDS = {100: 2 * 3600, 200: 3 * 3600}


def load_loci(bench: Bench, panel: str) -> tuple[list[PlantedLocus], dict[str, int]]:
    """The loci of traits with genotyped causal variants, and how many each trait has."""
    experiment = Experiment(
        panel, "genotyped", "nearest", (1, 2, 3), TRAITS_PER_CELL, compared=True
    )
    (folder,) = bench.folders(experiment)
    traits = score(folder / "results", folder / TRUTH).traits
    sizes = RunResult(str(folder / "results")).loci.groupby("trait")["n_variants"].max()
    traits = traits[traits["trait"].map(sizes) <= MOST_VARIANTS]
    own_store = RunFolder(str(folder / "results")).work.locate(OWN_STORE)
    store = open_store(bench.inputs(panel).get("genotypes", own_store))
    loci = list(methods.planted_loci(folder, store, traits["trait"].tolist()))
    return loci, dict(zip(traits["trait"], traits["causal"], strict=True))


def panel_outcomes(bench: Bench, panel: str) -> pd.DataFrame:
    """Every method's outcome on each trait. It is kept in `out`, since susieR takes minutes."""
    path = bench.out / f"outcomes.{panel}.{bench.seed}.{bench.scale:g}.tsv"
    if not path.exists():
        loci, causal = load_loci(bench, panel)
        table = pd.concat([compare(loci), *([compare_set_rules(loci)] if panel == "mouse" else [])])
        table = table.assign(panel=panel, causal=table["trait"].map(causal))
        table.to_csv(path, sep="\t", index=False)
    return pd.read_table(path)


def compare(loci: list[PlantedLocus]) -> pd.DataFrame:
    """Table 1 and Figure 2: a row for each method and trait."""
    choices = {
        "gwfm": [locus.reported for locus in loci],
        "CAVIAR-Gene": [methods.caviar_gene(locus) for locus in loci],
        "susieR, whitened LD": methods.susie(loci, whitened=True),
        "susieR, raw LD": methods.susie(loci, whitened=False),
        "1Post-Gene": [methods.one_post(locus) for locus in loci],
        "CM-Gene": [methods.conditional(locus) for locus in loci],
        "TopK-Gene": [methods.top_k(locus) for locus in loci],
    }
    return _by_trait(
        [
            _outcome(name, locus.trait, choice, locus.causal)
            for name, own in choices.items()
            for locus, choice in zip(loci, own, strict=True)
        ]
    )


def compare_set_rules(loci: list[PlantedLocus]) -> pd.DataFrame:
    """Table 2, on the loci whose causal genes fit in a region of twenty genes."""
    outcomes = []
    for locus in loci:
        along = np.argsort(locus.shares.argmax(axis=0), kind="stable")
        causal = np.flatnonzero(locus.causal[along])
        first = max((causal[0] + causal[-1] + 1 - SMALL_REGION_GENES) // 2, 0)
        genes = along[first : first + SMALL_REGION_GENES]
        if locus.causal[genes].sum() < len(causal):
            continue
        kept = locus.shares[:, genes].any(axis=1)
        shares = locus.shares[np.ix_(kept, genes)]
        for rule in SET_RULES:
            found = finemap_locus(
                locus.z[kept],
                Correlations(locus.ld[np.ix_(kept, kept)]),
                FinemapSettings(set_rule=rule),
                df=locus.df,
                genome_variants=locus.genome_variants,
                shares=shares / shares.sum(axis=1, keepdims=True),
            )
            choice = Choice(found.gene_in_set, found.gene_probability)
            outcomes.append(_outcome(rule, locus.trait, choice, locus.causal[genes]))
    return _by_trait(outcomes)


def _outcome(method: str, trait: str, choice: Choice, causal: np.ndarray) -> dict[str, object]:
    # Ties count against the method, since nothing would tell a user which gene to try first.
    needed = np.count_nonzero(choice.scores >= choice.scores[causal].min() * (1 - 1e-5))
    row = {"method": method, "trait": trait, "needed": needed, "covered": np.nan, "size": np.nan}
    if choice.in_set is None:
        return row
    return row | {"covered": float(choice.in_set[causal].all()), "size": choice.in_set.sum()}


def _by_trait(outcomes: list[dict[str, object]]) -> pd.DataFrame:
    groups = pd.DataFrame(outcomes).groupby(["method", "trait"], sort=False)
    totals = groups[["needed", "size"]].sum(min_count=1)
    return totals.assign(covered=groups["covered"].min()).reset_index()


def summarise(outcomes: pd.DataFrame) -> pd.DataFrame:
    groups = outcomes.dropna().groupby(["panel", "method", "causal"], sort=False)
    table = groups.agg(
        traits=("covered", "size"),
        recall=("covered", "mean"),
        recall_se=("covered", "sem"),
        size=("size", "mean"),
    )
    return table.sort_index().reset_index()


def times(store: GenotypeStore, rng: np.random.Generator) -> pd.DataFrame:
    """Figure 1: CPU seconds for up to six causal variants, on real LD with three signals."""
    compile_kernels()
    rows = centred(store.dosages(0, 5000), np.arange(store.n_samples))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    sizes = {"exact": (20, 40, 60, 80, 100), "sampled": (100, 200, 500, 1000, 2000, 5000)}
    found = [("CAVIAR-Gene, as published", *point) for point in PUBLISHED_SECONDS.items()]
    for method, counts in sizes.items():
        settings = FinemapSettings(max_causal=6, exact=method == "exact")
        for count in counts:
            locus = rows[:count]
            trait = 7 * locus[rng.choice(count, 3)].sum(axis=0) + rng.normal(size=store.n_samples)
            started = time.thread_time()
            finemap_locus(locus @ trait, UnitVectors(locus), settings)
            found.append((f"gwfm, {method}", count, time.thread_time() - started))
    return pd.DataFrame(found, columns=["method", "variants", "seconds"])


def ld_errors(store: GenotypeStore, rng: np.random.Generator, traits: int) -> dict[str, Floats]:
    """Figure 3: over null polygenic traits, each pair's correlation of statistics less its LD."""
    everyone = np.arange(store.n_samples)
    dosages = centred(store.dosages(0, store.n_variants), everyone)
    standard = dosages[dosages.var(axis=1) > 0.1]
    standard /= standard.std(axis=1, keepdims=True)
    kinship = standard.T @ standard / len(standard)
    background, basis = Background(kinship, 0.8), Basis.of(kinship.copy(), everyone)
    variants = standard[rng.integers(len(standard) - 1000) :][:1000:10]
    intercept = np.ones((store.n_samples, 1))
    plain, corrected, whitened = [], [], np.zeros((len(variants), len(variants)))
    for _ in range(traits):
        values = background.draw(rng)
        trait = RotatedTrait.of(basis, everyone, values, intercept)
        model = TraitModel.of(trait, fit_variance(trait).h)
        rows = model.whiten(variants)[0]
        plain.append(variants @ values / values.std())
        corrected.append(rows @ model.residual)
        whitened += rows @ rows.T / traits
    raw, pairs = np.corrcoef(variants), np.triu_indices(len(variants), 1)
    return {
        "uncorrected, raw LD": (np.corrcoef(plain, rowvar=False) - raw)[pairs],
        "corrected, raw LD": (np.corrcoef(corrected, rowvar=False) - raw)[pairs],
        "corrected, whitened LD": (np.corrcoef(corrected, rowvar=False) - whitened)[pairs],
    }


def show(bench: Bench, name: str, table: pd.DataFrame) -> None:
    table.to_csv(bench.out / f"{name}.tsv", sep="\t", index=False)
    print(f"\n{name}")
    print_table(table.round(3).to_dict("records"))


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--figures", type=Path, default=Path("docs/figures"))
    arguments = parser.parse_args()
    bench, figures = bench_from(arguments), arguments.figures
    everything = pd.concat(panel_outcomes(bench, panel) for panel in ("mouse", "Arabidopsis", "F2"))
    is_rule = everything["method"].isin(SET_RULES)
    outcomes = everything[~is_rule]
    show(bench, "table-1", summarise(outcomes))
    show(bench, "table-2", summarise(everything[is_rule]))
    draw_rankings(outcomes[outcomes["method"] != "susieR, whitened LD"], figures / "rankings.png")

    rng = np.random.default_rng(bench.seed)
    inbred = open_store(bench.inputs("Arabidopsis")["genotypes"])
    errors = ld_errors(inbred, rng, max(round(3000 * bench.scale), 10))
    spreads = [(name, np.sqrt(np.mean(values**2))) for name, values in errors.items()]
    show(bench, "figure-3", pd.DataFrame(spreads, columns=["statistics", "rms_error"]))
    draw_ld_errors(errors, figures / "whitened-ld.png")
    timings = times(open_store(bench.inputs("mouse")["genotypes"]), rng)
    show(bench, "figure-1", timings)
    draw_times(timings, figures / "time.png")


if __name__ == "__main__":
    main()
