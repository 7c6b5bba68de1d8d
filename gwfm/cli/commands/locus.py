"""`gwfm locus`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, echo

from gwfm.cli import options
from gwfm.cli.options import flag, option
from gwfm.cli.progress import show_progress
from gwfm.errors import some

if TYPE_CHECKING:
    from gwfm.pipeline.locus.api import FinemapResult

_LISTED = 8


def locus(
    z: Annotated[
        str,
        Option(
            "-z",
            "--z",
            metavar="FILE",
            help="Ids and z-scores, or the output of GEMMA, PLINK, regenie or GCTA, "
            "a FINEMAP .z file or GWAS-SSF.",
        ),
    ],
    out: Annotated[
        str,
        Option("-o", "--out", metavar="PREFIX", help="Writes PREFIX_post, PREFIX_set and more."),
    ],
    ld: str | None = option("FILE", "Matrix of signed r, in z's order.", "-l", "--ld"),
    panel_size: int | None = option("N", "Samples behind -l, if it is a reference panel's."),
    reference: list[str] | None = option("GENOTYPES", "A panel that gives the LD, in place of -l."),
    region: str | None = option("CHR:START-END", "With --reference: the part of -z to use."),
    genes: str | None = option("FILE", "With --reference: genes; adds PREFIX_genes.tsv."),
    max_causal: int | None = option(
        "N", "Most causal variants. Default: 6, raised if needed.", "-c", "--max-causal"
    ),
    rho: float | None = option(
        "P", "Probability that a set holds every causal variant. Default: 0.95.", "-r", "--rho"
    ),
    gamma: float | None = option(
        "P",
        "Prior probability of each variant. Default: by the size of the locus.",
        "-g",
        "--gamma",
    ),
    histogram: int | None = option(
        "0|1",
        "1 writes PREFIX_hist, the probability of each number of causal variants.",
        "-f",
        "--histogram",
    ),
    prior_variance: float | None = option(
        "W", "Prior variance of a causal z. Default: by the lead z."
    ),
    exact: bool | None = flag("--exact", "Visit every configuration, however many."),
    samples: int | None = option("N", "Sample size less covariates. It matters for large effects."),
    statistic: str | None = option(
        "wald|score", "What z is, for --samples. Default: from the input."
    ),
    gene_map: str | None = option("FILE", "Variants and their genes; adds PREFIX_genes.tsv."),
    candidate_genes: str | None = option("FILE", "Choose the gene set among these genes only."),
    priors: str | None = option("FILE", "Each variant's prior probability of being causal."),
    set_rule: str | None = option(
        "greedy|brute-force|weights", "CAVIAR's is weights. Default: greedy."
    ),
    ld_check: bool | None = flag(
        "--ld-check/--no-ld-check", "Stop at a fault in the LD that you can mend (default)."
    ),
    threads: int | None = option("N", "Cores for --exact. Default: every core."),
    config: options.Config = None,
    seed: options.Seed = None,
    quiet: options.Quiet = False,
) -> None:
    """Fine-map one locus from z-scores and LD, with CAVIAR's flags and files.

    \b
    Examples:
      gwfm locus -z locus.z -l locus.ld -o locus -f 1
      gwfm locus -z locus.tsv --reference panel.bed --genes genes.gff3 -o locus
    """
    settings: dict[str, Any] = {name: value for name, value in locals().items() if name != "quiet"}
    from gwfm.pipeline.locus.api import finemap

    with show_progress(quiet):
        result = finemap(**settings)
    if not quiet:
        echo("\n".join(_summary(result)))


def _summary(result: FinemapResult) -> list[str]:
    variants = result.variants.sort_values("probability", ascending=False, kind="stable")
    accuracy = f" (standard error {result.error:.1g})" if result.method == "sampled" else ""
    lines = [
        f"{len(variants):,} variants, up to {result.max_causal} causal, {result.method}{accuracy}",
        f"Expected signals: {result.expected_signals:.2f}; "
        f"probability of none: {result.signal_count_probability[0]:.2g}",
    ]
    for signal, members in variants[variants["signal"] > 0].groupby("signal"):
        named = map("{} ({:.2f})".format, members["variant"], members["probability"], strict=True)
        lines.append(f"  Signal {signal}: {some(named)}")
    lines.append(
        f"Variant set: {len(result.variant_set):,}, which holds every causal variant with "
        f"probability {result.variant_set_probability:.3f}"
    )
    if result.gene_set_probability is not None:
        lines.append(
            f"Gene set: {len(result.gene_set):,} of {len(result.genes):,}, with probability "
            f"{result.gene_set_probability:.3f}: {some(result.gene_set, _LISTED)}"
        )
    notes = [f"Note: {note}" for note in result.notes]
    return [*lines, *notes, f"Wrote {', '.join(result.files)}"]
