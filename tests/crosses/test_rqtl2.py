"""Every cross type, against R/qtl2 on the same simulated files."""

import os
import subprocess

import numpy as np
import pandas as pd
import pytest

import gwfm
from gwfm.haplotypes.cross_types import CROSS_TYPES
from tests.conftest import skip_outside_ci
from tests.crosses.bred import bred

PROBABILITIES = """
for (file in commandArgs(TRUE)) {
  found <- qtl2::calc_genoprob(suppressWarnings(qtl2::read_cross2(file)), error_prob = 0.002)
  for (chrom in names(found)) {
    table <- as.data.frame.table(found[[chrom]])
    write.csv(setNames(table, c("id", "state", "marker", "p")), paste0(file, ".", chrom))
  }
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rscript = os.environ.get("GWFM_RQTL2") or skip_outside_ci("GWFM_RQTL2 is not set")
    folder = tmp_path_factory.mktemp("types")
    files = [
        bred(name, has_x=True, unknown=0.03).write(folder / f"{name}.zip") for name in CROSS_TYPES
    ]
    subprocess.run([rscript, "-e", PROBABILITIES, *files], check=True)
    return folder


def state_key(name, kind):
    """R/qtl2 keeps the two orders of an X's heterozygote apart, and doubles a haploid's letter."""
    letters = sorted(name.replace("/", ""))
    return letters[0] if kind == "haploid" else "".join(letters)


@pytest.mark.parametrize("kind", CROSS_TYPES)
def test_probabilities(folder, kind):
    for chrom in ("1", "X"):
        if not (table := folder / f"{kind}.zip.{chrom}").exists():
            assert chrom == "X"
            continue
        theirs = pd.read_csv(table, keep_default_na=False)
        theirs["state"] = [state_key(name, kind) for name in theirs["state"]]
        theirs = theirs.pivot_table("p", ["id", "marker"], "state", "sum")
        ours = gwfm.founder_probabilities(folder / f"{kind}.zip", chrom)
        ours = ours.rename(columns=lambda name: state_key(name, kind))
        ours = ours.reindex(theirs.index, columns=theirs.columns, fill_value=0)
        np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=0)
