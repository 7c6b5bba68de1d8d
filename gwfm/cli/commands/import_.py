"""`gwfm import`."""

import sys
from typing import Annotated

import typer

from gwfm.cli import options


def command(
    genotypes: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="PLINK bed or pgen, VCF, BCF, VCF Zarr, BIMBAM or a marker matrix: "
            "one file, or one a chromosome.",
        ),
    ],
    out: Annotated[
        str, typer.Option(metavar="STORE", help="Folder for the store; local, s3:// or gs://.")
    ],
    positions: options.Positions = None,
    chunk_variants: Annotated[
        int | None,
        typer.Option(metavar="N", help="Variants in a chunk. Default: about a million genotypes."),
    ] = None,
    quiet: options.Quiet = False,
) -> None:
    """Convert genotypes once, to a store that every run can read.

    Example: gwfm import chr*.vcf.gz --out genotypes.zarr
    """
    from gwfm.cli.progress import show_progress
    from gwfm.pipeline.importing import import_genotypes

    counter = _show_count if sys.stderr.isatty() and not quiet else None
    with show_progress(quiet):
        store = import_genotypes(
            genotypes, out, positions=positions, chunk_variants=chunk_variants, progress=counter
        )
    if not quiet:
        typer.echo(
            f"{store.url}: {store.n_samples:,} samples, {store.n_variants:,} variants "
            f"({len(store.unplaced):,} unplaced), {len(store.chromosomes):,} chromosomes"
        )


def _show_count(n_variants: int) -> None:
    """A VCF does not say how many variants it holds, so there is no total for a bar."""
    typer.echo(f"{n_variants:>13,} variants read\r", err=True, nl=False)
