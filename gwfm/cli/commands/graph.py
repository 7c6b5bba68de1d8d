"""`gwfm graph` and `gwfm query`."""

from typing import Annotated

from typer import Argument, echo

from gwfm.cli import options
from gwfm.cli.options import flag, option
from gwfm.cli.progress import show_progress


def graph(
    genotypes: options.Genotypes = None,
    phenotypes: options.Phenotypes = None,
    genes: options.Genes = None,
    out: options.Out = None,
    outcome: list[str] | None = option(
        "NAME", "A disease (two values) or quantitative trait; repeatable."
    ),
    covariate: options.Covariate = None,
    covariates: options.Covariates = None,
    categorical: options.Categorical = None,
    population: str | None = option("NAME", "The column of population labels. Default: inferred."),
    missing: options.Missing = None,
    variants: str | None = option(
        "FILE", "Analyse only these variant ids, such as nonsynonymous ones."
    ),
    scoring: str | None = option(
        "averaged|paper",
        "Average over adjusted regressions (default), or find the paper's one best graph.",
    ),
    false_variants: float | None = option(
        "N", "Variants that chance may select in a run. Default: 0.75."
    ),
    expected_causal: float | None = option(
        "N", "Prior causal variants an outcome, in place of --false-variants."
    ),
    gene_prior: bool | None = flag(
        "--gene-prior/--no-gene-prior", "Favour a gene that is already hit (default)."
    ),
    pathway_genes: str | None = option("FILE", "Genes to favour, one name or id a line."),
    pathway_odds: float | None = option("X", "How much to favour them. Default: 10."),
    transform: str | None = option(
        "rank-normal|none", "For the traits' residuals. Default: rank-normal."
    ),
    phased: bool | None = flag("--phased", "Keep the phase that the VCF or BCF gives."),
    genotype_error: float | None = option("P", "Error rate that phasing allows for. Default: 0."),
    write_vcf: bool | None = flag(
        "--write-vcf", "Also write the haplotypes, as haplotypes.vcf.gz."
    ),
    cache: str | None = option("DIR", "Keep phase and LD here, for runs with other phenotypes."),
    gene_type: options.GeneType = None,
    positions: options.Positions = None,
    report: bool | None = flag("--report/--no-report", "Write report.html (default)."),
    config: options.Config = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    dashboard: options.Dashboard = None,
    seed: options.Seed = None,
    dry_run: options.DryRun = False,
    quiet: options.Quiet = False,
) -> None:
    """Find what depends directly on what, among diseases, traits, covariates and variants.

    For unrelated people, with rare variants included. Repeat a command to resume it.

    \b
    Example:
      gwfm graph --genotypes exomes.vcf.gz --phenotypes people.tsv --genes genes.gtf \\
                 --outcome disease --outcome LDL --covariate age --covariate sex --out graph
    """
    settings = {name: value for name, value in locals().items() if name not in ("dry_run", "quiet")}
    from gwfm.pipeline.graph.api import graph, plan

    with show_progress(quiet) as progress:
        if dry_run:
            echo(plan(**settings))
            return
        result = graph(progress=progress, **settings)
    if not quiet:
        echo(result.summary())


def query(
    folder: Annotated[str, Argument(metavar="DIR", help="The --out folder of `gwfm graph`.")],
    variable: Annotated[
        list[str] | None,
        Argument(metavar="[VARIABLE]...", help="What to describe. With none, list the variables."),
    ] = None,
    given: list[str] | None = option(
        "NAME[=LEVEL]", "Condition on each level, or on one; repeatable."
    ),
) -> None:
    """Print a marginal or conditional distribution from a fitted graphical model.

    Example: gwfm query graph disease --given Q4 --given sex=F
    """
    from gwfm.io.text.tsv import tsv_bytes
    from gwfm.pipeline.graph.query import query

    echo(tsv_bytes(query(folder, variable or (), given or ())), nl=False)
