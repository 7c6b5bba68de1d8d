"""What is done with finished runs: `report`, `merge`, `colocalize` and `export`."""

from typing import Annotated, Any

from typer import Argument, Option, echo

from gwfm.cli import options
from gwfm.cli.options import option
from gwfm.cli.progress import show_progress


def report(
    run: Annotated[
        str, Argument(metavar="DIR", help="Folder of `gwfm run`, `gwfm merge` or `gwfm graph`.")
    ],
    file_format: Annotated[
        str,
        Option(
            "--format",
            metavar="html|png|svg|pdf",
            help="html is the page; the others are one file a figure.",
        ),
    ] = "html",
    out: str | None = option("DIR", "Default: the run's folder, or for figures its figures/."),
    trait: list[str] | None = option("NAME", "Draw this trait's scan and loci; repeatable."),
    locus: list[str] | None = option("ID", "Draw this locus, as named in loci.tsv; repeatable."),
    max_figures: int | None = option(
        "N", "Draw at most N, strongest first. Default: all that fit."
    ),
    dpi: Annotated[int, Option(metavar="N", help="Resolution of figure files.")] = 200,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Rebuild a run's report.html, or write its figures as files.

    A run draws only its strongest figures, to stay quick. This draws the rest.

    Example: gwfm report hdl --format pdf
    """
    from gwfm.pipeline.report.api import report

    choices: dict[str, Any] = {
        "format": file_format.lower(),
        "trait": trait or (),
        "locus": locus or (),
    }
    with show_progress(quiet) as progress:
        paths = report(
            run,
            out,
            **choices,
            max_figures=max_figures,
            dpi=dpi,
            overwrite=overwrite,
            progress=progress,
        )
    if not quiet:
        echo("\n".join(paths))


def merge(
    runs: Annotated[list[str], Argument(metavar="DIR...", help="Folders of `gwfm run`.")],
    out: Annotated[str, Option(metavar="DIR", help="Folder for the merged results.")],
    report: options.Report = True,
    quiet: options.Quiet = False,
) -> None:
    """Join runs that were split by trait or region.

    The runs must agree in genotypes, kinship, genes and settings.

    Example: gwfm merge hdl ldl --out lipids
    """
    from gwfm.cli.summary import summarise
    from gwfm.pipeline.run.merge import merge

    with show_progress(quiet) as progress:
        result = merge(runs, out, report=report, progress=progress)
    if not quiet:
        echo(summarise(result.out))


def colocalize(
    run: Annotated[str, Argument(metavar="RUN", help="Folder of the run of your traits.")],
    expression: Annotated[
        str, Argument(metavar="EXPRESSION_RUN", help="Folder of a run on an expression BED.")
    ],
    out: Annotated[str, Option(metavar="DIR", help="Folder for the new results.")],
    report: options.Report = True,
    quiet: options.Quiet = False,
) -> None:
    """Rank a run's genes again, by whose expression shares each signal.

    The two runs may have different samples, but need one genome build.

    Example: gwfm colocalize hdl liver --out hdl_liver
    """
    from gwfm.cli.summary import summarise
    from gwfm.pipeline.colocalize.api import colocalize

    with show_progress(quiet) as progress:
        result = colocalize(run, expression, out, report=report, progress=progress)
    if not quiet:
        echo(summarise(result.out))


def export(
    run: Annotated[str, Argument(metavar="DIR", help="Folder of `gwfm run` or `gwfm merge`.")],
    locus: Annotated[str, Option(metavar="ID", help="A locus, as named in loci.tsv.")],
    out: Annotated[str, Option(metavar="PREFIX", help="Start of the new files' names.")],
) -> None:
    """Write a locus's z-scores and whitened LD for other tools.

    The files suit susieR, FINEMAP, CAVIAR and `gwfm locus`.

    Example: gwfm export hdl --locus HDL:1:165000000-175000000 --out hdl_chr1
    """
    from gwfm.pipeline.run.export import export

    exported = export(run, locus, out)
    echo(f"{exported.id}: {len(exported.variants)} variants")
    echo(f"Give other tools the sample size {exported.df + 1}, which allows for the covariates.")
    echo("\n".join(exported.files))
