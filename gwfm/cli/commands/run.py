"""`gwfm run` and `gwfm import`."""

import sys
from typing import Annotated

from typer import Argument, Option, echo

from gwfm.cli import options
from gwfm.cli.options import flag, option
from gwfm.cli.progress import show_progress


def run(
    genotypes: options.Genotypes = None,
    phenotypes: options.Phenotypes = None,
    genes: options.Genes = None,
    out: options.Out = None,
    trait: list[str] | None = option(
        "NAME", "A trait column; repeatable. Default: every numeric column."
    ),
    covariates: options.Covariates = None,
    covariate: options.Covariate = None,
    categorical: options.Categorical = None,
    weights: str | None = option(
        "COLUMN", "Each row's precision, such as the count behind its mean."
    ),
    environment: str | None = option("COLUMN", "The site or trial that each row comes from."),
    missing: options.Missing = None,
    transform: str | None = option(
        "none|rank-normal", "What to do to the traits first. Default: none."
    ),
    region: str | None = option("CHR:START-END", "Fine-map this region, not the scan's loci."),
    loci: str | None = option("BED", "Fine-map these regions, not the scan's loci."),
    cis_window: int | None = option(
        "BASES", "How far from its gene a trait of an expression BED is tested. Default: 1000000."
    ),
    assignment: str | None = option(
        "spread|nearest",
        "A variant stands for the genes in and around the stretch that it tags (default), or for "
        "its nearest gene, which is right only if the causal variant is genotyped.",
    ),
    gene_map: str | None = option("FILE", "Your own links of variants to genes."),
    candidate_genes: str | None = option("FILE", "Choose the sets among these genes only."),
    gene_type: options.GeneType = None,
    priors: str | None = option("FILE", "Each variant's prior probability of being causal."),
    rho: float | None = option(
        "P", "Probability that a set holds every causal gene. Default: 0.95."
    ),
    max_causal: int | None = option(
        "N", "Most causal variants in a locus. Default: 6, raised if needed."
    ),
    set_rule: str | None = option(
        "greedy|brute-force|weights", "How sets are chosen. Default: greedy."
    ),
    exact: bool | None = flag("--exact", "Visit every configuration; for small loci only."),
    kinship: str | None = option(
        "FILE|none",
        "A kinship matrix to use in place of ours, or none for unrelated samples.",
    ),
    kinship_rank: int | None = option(
        "N",
        "Components of the kinship in a large study: more take longer and gain a little power. "
        "Default: all of up to 8192 variants, or else 4096.",
    ),
    loco: bool | None = flag(
        "--loco/--no-loco",
        "Model each chromosome with the others' kinship. Default: only in a cross.",
    ),
    alpha: float | None = option(
        "P",
        "Chance that a trait with no locus gets one; in cis, the false discovery rate. "
        "Default: 0.05.",
    ),
    min_maf: float | None = option("F", "Lowest minor allele frequency. Default: 0.01."),
    min_carriers: int | None = option("N", "Fewest carriers of the minor allele. Default: 8."),
    max_missing: float | None = option("F", "Largest share of missing calls. Default: 0.1."),
    positions: options.Positions = None,
    statistics: str | None = option(
        "FILE", "Summary statistics, in place of genotypes and traits."
    ),
    reference: list[str] | None = option("GENOTYPES", "The panel that gives their LD; repeatable."),
    samples: int | None = option("N", "Their sample size, if the file does not give it."),
    founder_variants: options.FounderVariants = None,
    cross_type: options.CrossType = None,
    cross_info: options.CrossInfo = None,
    founders: options.Founders = None,
    genetic_map: options.GeneticMap = None,
    genotype_error: options.GenotypeError = None,
    cache: str | None = option("DIR", "Keeps a cross's founder probabilities for other runs."),
    associations: bool | None = flag(
        "--associations/--no-associations", "Write every variant's statistics (default)."
    ),
    report: bool | None = flag("--report/--no-report", "Write report.html (default)."),
    config: options.Config = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    dashboard: options.Dashboard = None,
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
    from gwfm.cli.summary import summarise
    from gwfm.pipeline.run.api import plan, run

    with show_progress(quiet) as progress:
        if dry_run:
            echo(plan(**settings))
            return
        result = run(progress=progress, **settings)
    if not quiet:
        echo(summarise(result.out))


def import_(
    genotypes: Annotated[
        list[str],
        Argument(
            metavar="FILE...",
            help="PLINK bed or pgen, VCF, BCF, VCF Zarr, BGEN, HapMap, BIMBAM, .ped, .raw or a "
            "marker matrix: one file, or one a chromosome.",
        ),
    ],
    out: Annotated[
        str, Option(metavar="STORE", help="Folder for the store; local, s3:// or gs://.")
    ],
    positions: options.Positions = None,
    chunk_variants: int | None = option(
        "N", "Variants in a chunk. Default: about a million genotypes."
    ),
    quiet: options.Quiet = False,
) -> None:
    """Convert genotypes once, to a store that every run can read.

    Example: gwfm import chr*.vcf.gz --out genotypes.zarr
    """
    from gwfm.pipeline.core.importing import import_genotypes

    counter = _show_count if sys.stderr.isatty() and not quiet else None
    with show_progress(quiet):
        store = import_genotypes(
            genotypes, out, positions=positions, chunk_variants=chunk_variants, progress=counter
        )
    if not quiet:
        echo(
            f"{store.url}: {store.n_samples:,} samples, {store.n_variants:,} variants "
            f"({len(store.unplaced):,} unplaced), {len(store.chromosomes):,} chromosomes"
        )


def _show_count(n_variants: int) -> None:
    """A VCF does not say how many variants it holds, so there is no total for a bar."""
    echo(f"{n_variants:>13,} variants read\r", err=True, nl=False)
