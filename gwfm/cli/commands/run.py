from typing import Annotated

from typer import Option, echo

from gwfm.cli import options


def command(
    genotypes: options.Genotypes = None,
    phenotypes: options.Phenotypes = None,
    genes: options.Genes = None,
    out: options.Out = None,
    trait: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A trait column; repeatable. Default: every numeric column."),
    ] = None,
    covariates: options.Covariates = None,
    covariate: options.Covariate = None,
    categorical: options.Categorical = None,
    weights: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Each row's precision, such as the count behind its mean."),
    ] = None,
    environment: Annotated[
        str | None, Option(metavar="COLUMN", help="The site or trial that each row comes from.")
    ] = None,
    missing: options.Missing = None,
    transform: Annotated[
        str | None,
        Option(metavar="none|rank-normal", help="What to do to the traits first. Default: none."),
    ] = None,
    region: Annotated[
        str | None,
        Option(metavar="CHR:START-END", help="Fine-map this region, not the scan's loci."),
    ] = None,
    loci: Annotated[
        str | None, Option(metavar="BED", help="Fine-map these regions, not the scan's loci.")
    ] = None,
    assignment: Annotated[
        str | None,
        Option(
            metavar="spread|nearest",
            help="A variant stands for the stretch that it tags (default), or for its nearest "
            "gene, which is right only if the causal variant is genotyped.",
        ),
    ] = None,
    gene_map: Annotated[
        str | None, Option(metavar="FILE", help="Your own links of variants to genes.")
    ] = None,
    candidate_genes: Annotated[
        str | None, Option(metavar="FILE", help="Choose the sets among these genes only.")
    ] = None,
    gene_type: options.GeneType = None,
    priors: Annotated[
        str | None, Option(metavar="FILE", help="Each variant's prior probability of being causal.")
    ] = None,
    rho: Annotated[
        float | None,
        Option(metavar="P", help="Probability that a set holds every causal gene. Default: 0.95."),
    ] = None,
    max_causal: Annotated[
        int | None,
        Option(metavar="N", help="Most causal variants in a locus. Default: 6, raised if needed."),
    ] = None,
    set_rule: Annotated[
        str | None,
        Option(metavar="greedy|brute-force|weights", help="How sets are chosen. Default: greedy."),
    ] = None,
    exact: Annotated[
        bool | None, Option("--exact", help="Visit every configuration; for small loci only.")
    ] = None,
    kinship: Annotated[
        str | None,
        Option(
            metavar="FILE|none",
            help="A GEMMA or GCTA matrix to use in place of ours, or none for unrelated samples.",
        ),
    ] = None,
    loco: Annotated[
        bool | None,
        Option(
            "--loco/--no-loco",
            help="Model each chromosome with the others' kinship. Default: only in a cross.",
        ),
    ] = None,
    alpha: Annotated[
        float | None,
        Option(metavar="P", help="Chance that a trait with no locus gets one. Default: 0.05."),
    ] = None,
    min_maf: Annotated[
        float | None, Option(metavar="F", help="Lowest minor allele frequency. Default: 0.01.")
    ] = None,
    min_carriers: Annotated[
        int | None, Option(metavar="N", help="Fewest carriers of the minor allele. Default: 8.")
    ] = None,
    max_missing: Annotated[
        float | None, Option(metavar="F", help="Largest share of missing calls. Default: 0.1.")
    ] = None,
    positions: options.Positions = None,
    associations: Annotated[
        bool | None,
        Option(
            "--associations/--no-associations", help="Write every variant's statistics (default)."
        ),
    ] = None,
    report: Annotated[
        bool | None, Option("--report/--no-report", help="Write report.html (default).")
    ] = None,
    config: options.Config = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = None,
    dry_run: options.DryRun = False,
    quiet: options.Quiet = False,
) -> None:
    """Scan the genome, find loci and fine-map them to genes.

    Repeat a command to resume it: only what is missing or has changed is done.

    \b
    Example:
      gwfm run --genotypes mice.bed --phenotypes traits.tsv --trait HDL \\
               --genes genes.gff3.gz --out hdl
    """
    settings = {name: value for name, value in locals().items() if name not in ("dry_run", "quiet")}
    from gwfm.cli.progress import show_progress
    from gwfm.cli.summary import summarise
    from gwfm.pipeline.run.api import plan, run

    with show_progress(quiet) as progress:
        if dry_run:
            echo(plan(**settings))
            return
        result = run(progress=progress, **settings)
    if not quiet:
        echo(summarise(result.out))
