"""Real crosses, against what R/qtl2 0.38 gave for them."""

import numpy as np
import pandas as pd
import pytest

import gwfm

CASES = [
    ("arabmagic_tair9", "arabmagic_genoprob_chr4"),
    *(("bxd", f"bxd_genoprob_chr{chrom}") for chrom in ("19", "X")),
    *(("cc", f"cc_genoprob_chr{chrom}_every20th") for chrom in ("19", "X")),
    *(("iron", f"iron_genoprob_chr{chrom}") for chrom in ("16", "X")),
    *(("recla", f"recla_genoprob_chr{chrom}") for chrom in ("19", "X")),
]


def reference(data, name, index):
    table = pd.read_csv(data / f"crosses/reference/{name}.csv.gz", dtype={"id": str, "chr": str})
    return table.set_index(index)


@pytest.mark.parametrize(("cross", "name"), CASES)
def test_probabilities(data, cross, name):
    theirs = reference(data, name, ["id", "marker"])
    if "BS" in theirs:
        theirs["SB"] += theirs.pop("BS")
    chrom = name.split("_")[2].removeprefix("chr")
    ours = gwfm.founder_probabilities(data / f"crosses/{cross}.zip", chrom).loc[theirs.index]
    if cross != "arabmagic_tair9":
        assert list(ours) == list(theirs)
    np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("cross", "trait", "loco"),
    [
        ("recla", "OF_immobile_pct", False),
        ("recla", "OF_immobile_pct", True),
    ],
)
def test_lod_scores(data, tmp_path, cross, trait, loco):
    genotypes = data / f"crosses/{cross}.zip"
    gwfm.run(genotypes=genotypes, trait=trait, loco=loco, out=tmp_path, report=False)
    ours = pd.read_parquet(tmp_path / "associations").set_index("variant")["lod"]
    theirs = reference(data, f"{cross.split('_')[0]}_lod", "marker")
    theirs = theirs[f"{trait}_{'loco' if loco else 'full'}"]
    shared = theirs.index.intersection(ours.index)
    assert len(shared) > 0.98 * len(theirs)
    np.testing.assert_allclose(ours[shared], theirs[shared], atol=0.05, rtol=0.005)
