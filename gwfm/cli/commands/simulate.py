"""Studies whose answer is known: `demo`, `simulate` and `score`."""

import shlex
from typing import Annotated

from typer import Argument, Option, echo

from gwfm.cli import options
from gwfm.cli.options import flag, option
from gwfm.cli.progress import show_progress


def demo(
    out: Annotated[str, Option(metavar="DIR", help="Folder for the data and results.")] = "demo",
    seed: Annotated[int, Option(metavar="N", help="Seed of the simulation.")] = 1,
    workers: options.Workers = None,
    quiet: options.Quiet = False,
) -> None:
    """Simulate a structured population, run on it, and show what was planted and found.

    Example: gwfm demo --out demo
    """
    from gwfm.cli.score_text import describe_planted
    from gwfm.cli.summary import summarise
    from gwfm.config.base import resolve_location
    from gwfm.pipeline.simulate.demo import demo

    with show_progress(quiet) as progress:
        score = demo(out, seed=seed, workers=workers, progress=progress)
    if not quiet:
        echo(f"{summarise(resolve_location(out))}\n\n{describe_planted(score)}")


def simulate(
    out: options.Out = None,
    genotypes: options.Genotypes = None,
    positions: options.Positions = None,
    genes: options.Genes = None,
    gene_type: options.GeneType = None,
    design: str | None = option(
        "NAME",
        "Without --genotypes: population (the default) or f2; the crosses do, magic or "
        "intercross; or gaw17, a replica of that workshop's data for `gwfm graph`.",
    ),
    samples: int | None = option(
        "N", "Individuals to simulate, or to breed from your cross's founders."
    ),
    variants: int | None = option("N", "Markers to simulate."),
    replicates: int | None = option("N", "Phenotype files of the gaw17 design. Default: 1."),
    traits: int | None = option("N", "Traits. Default: 10."),
    causal: list[int] | None = option(
        "K", "Causal genes of a trait, 0 for none; repeat it to alternate. Default: 1."
    ),
    hide: bool | None = flag("--hide", "Leave the causal variants out of the genotypes."),
    min_ncp: float | None = option("Z", "Smallest expected z of an effect. Default: 6."),
    max_ncp: float | None = option("Z", "Largest expected z of an effect. Default: 9."),
    share: list[float] | None = option(
        "F", "In their place, an effect's share of the variance; twice for a range."
    ),
    alleles: str | None = option(
        "two|series", "In a cross, series gives each founder its own effect."
    ),
    min_maf: float | None = option("F", "Lowest causal minor frequency. Default: 0.1."),
    max_maf: float | None = option("F", "Highest causal minor frequency. Default: 0.5."),
    window: int | None = option("N", "A trait's variants lie within N markers. Default: 40."),
    max_ld: float | None = option("R", "Largest whitened |r| among them. Default: 0.5."),
    heritability: float | None = option("H2", "Of the polygenic background. Default: 0.35."),
    distribution: str | None = option("NAME", "normal (the default), lognormal or binary."),
    case_share: float | None = option("F", "Share of cases if binary. Default: 0.1."),
    founder_variants: options.FounderVariants = None,
    cross_type: options.CrossType = None,
    cross_info: options.CrossInfo = None,
    founders: options.Founders = None,
    genetic_map: options.GeneticMap = None,
    genotype_error: options.GenotypeError = None,
    seed: options.Seed = None,
    config: options.Config = None,
) -> None:
    """Simulate traits with known causal genes, on your genotypes or on a simulated population.

    Run gwfm on them, and `gwfm score` tells you what resolution the panel gives.

    Example: gwfm simulate --genotypes mice.bed --genes genes.gtf --traits 100 --hide --out sim
    """
    given = dict(locals())
    from gwfm.pipeline.simulate.api import simulate
    from gwfm.pipeline.simulate.folder import TRUTH

    simulation = simulate(**given)
    paths = (simulation.config, f"{simulation.out}/results", f"{simulation.out}/{TRUTH}")
    inputs, results, truth = map(shlex.quote, paths)
    echo(f"Causal variants planted: {simulation.truth['variant'].count()}. Next:")
    echo(f"  gwfm {simulation.command} --config {inputs} --out {results}")
    if simulation.command == "run":
        echo(f"  gwfm score {results} --truth {truth}")


def score(
    run: Annotated[str, Argument(metavar="DIR", help="The results of `gwfm run`.")],
    truth: Annotated[str, Option(metavar="FILE", help="truth.tsv from `gwfm simulate`.")],
) -> None:
    """Compare a run on simulated traits with what was planted: recall, set size, calibration.

    Example: gwfm score sim/results --truth sim/truth.tsv
    """
    from gwfm.cli.score_text import describe_score
    from gwfm.pipeline.simulate.score import score

    echo(describe_score(score(run, truth)))
