"""GEUVADIS chromosome 22, as Debian's qtltools-example ships it, and expression files."""

import tarfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.timing import DATA

ARCHIVE = Path("/usr/share/doc/qtltools/examples/examples.tar.xz")


def geuvadis(folder: Path) -> dict[str, Any]:
    """The files, as keywords of `gwfm.run`."""
    files = {
        "genotypes": folder / "genotypes.chr22.vcf.gz",
        "phenotypes": folder / "genes.50percent.chr22.bed.gz",
        "covariates": folder / "genes.covariates.pc50.txt.gz",
    }
    if not all(path.exists() for path in files.values()):
        with tarfile.open(ARCHIVE) as archive:
            archive.extractall(folder, filter="data")
    return files | {"genes": DATA / "expression" / "genes.GRCh37.chr22.bed.gz"}


def first_covariates(files: dict[str, Any], count: int) -> list[str]:
    return list(pd.read_csv(files["covariates"], sep=" ", usecols=[0]).iloc[:count, 0])


def write_expression(path: Path, chrom: Any, position: Any, values: pd.DataFrame) -> Path:
    """`values` has a row for each trait and a column for each sample. The layout is QTLtools'."""
    names = values.index
    places = {"#chr": chrom, "start": position - 1, "end": position, "id": names, "group": names}
    table = pd.concat([pd.DataFrame(places).set_axis(names).assign(strand="+"), values], axis=1)
    table.to_csv(path, sep="\t", index=False, float_format="%.4f")
    return path
