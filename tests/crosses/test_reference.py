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


def test_founder_variants_follow_scan1snps(data, tmp_path):
    """Ours are at the heritability that the QTL leaves, so only their pattern agrees."""
    result = gwfm.run(
        genotypes=data / "crosses/recla.zip",
        founder_variants=data / "crosses/founder_variants/cc_variants_small.sqlite",
        trait="OF_immobile_pct",
        region="2:96-99Mb",
        out=tmp_path,
        report=False,
    )
    theirs = reference(data, "recla_scan1snps_chr2", "snp_id")
    both = result.variants.join(theirs, on="variant", how="inner")
    assert len(both) >= 10 and np.corrcoef(both["z"] ** 2, both["lod"])[0, 1] > 0.95
