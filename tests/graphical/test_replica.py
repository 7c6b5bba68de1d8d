import numpy as np
import pandas as pd
import pytest

import gwfm
from gwfm.io.text.tsv import tsv_bytes
from gwfm.pipeline.simulate.replica import write_cohort, write_replica
from gwfm.simulation.replica_genotypes import draw_cohort
from gwfm.simulation.replica_phenotypes import draw_phenotypes
from gwfm.simulation.replica_trees import draw_tree
from gwfm.store.folder import Folder


@pytest.fixture(scope="module")
def cohort():
    return draw_cohort(np.random.default_rng(1), n_variants=2500)


def test_trees_have_the_coalescents_branch_lengths():
    """Under Kingman's coalescent the length above i leaves is proportional to 1 / i."""
    rng, lengths = np.random.default_rng(1), np.zeros(30)
    for _ in range(1500):
        tree = draw_tree(np.array([0, 1] + [2] * 28), rng)
        lengths += np.bincount(tree.last - tree.first, tree.length, 30) / 1500
    np.testing.assert_allclose(lengths[2:7] * np.arange(2, 7), 40_000, rtol=0.12)


def test_the_cohort_follows_the_design(cohort):
    variants = cohort.variants
    causal = variants.dropna(subset="outcome")
    assert causal["outcome"].value_counts().to_dict() == {"Q2": 72, "disease": 51, "Q1": 39}
    assert (variants["allele_count"] == 1).mean() == pytest.approx(0.45, abs=0.04)
    assert (variants["allele_count"] > 70).mean() == pytest.approx(0.09, abs=0.025)
    assert all(len(np.unique(rows)) == len(rows) > 0 for rows in cohort.carriers)
    first, second = causal[causal["gene"] == "FLT1"].nlargest(2, "allele_count").index
    assert len(np.intersect1d(cohort.carriers[first], cohort.carriers[second])) == 23
    assert cohort.people["population"].value_counts()["YRI"] == 112
    phenotypes = draw_phenotypes(cohort, np.random.default_rng(2))
    assert phenotypes["disease"].sum() == 209
    assert phenotypes["Q4"].corr(phenotypes["age"]) < -0.7


def test_the_replica_is_written_reproducibly(tmp_path):
    for name in "ab":
        files = write_replica(str(tmp_path / name), seed=3, replicates=2, samples=80, variants=600)
    assert all(
        (tmp_path / "a" / f).read_bytes() == (tmp_path / "b" / f).read_bytes() for f in files
    )
    first, second = (pd.read_csv(tmp_path / "a" / name, sep="\t") for name in files[-2:])
    assert first["age"].equals(second["age"])
    assert not first["Q1"].equals(second["Q1"])
    with pytest.raises(gwfm.InputError, match="at least 600"):
        write_replica(str(tmp_path / "c"), seed=3, variants=100)


def test_ancestry_alone_gives_few_variants_even_without_labels(cohort, tmp_path):
    """Six confounded traits share the default allowance of 0.75 false variants."""
    rng = np.random.default_rng(4)
    traits = {
        f"null{index}": draw_phenotypes(cohort, rng, genetic=False, confounding=0.8)["Q2"]
        for index in range(6)
    }
    dosage = cohort.dosages(range(len(cohort.variants)))
    unadjusted = np.corrcoef(list(traits.values()), dosage)[:6, 6:] ** 2 * 697
    assert (unadjusted > 25).sum() > 30
    write_cohort(Folder(str(tmp_path)), cohort)
    (tmp_path / "people.tsv").write_bytes(tsv_bytes(cohort.people.assign(**traits)))
    result = gwfm.graph(
        genotypes=tmp_path / "genotypes.bed",
        phenotypes=tmp_path / "people.tsv",
        genes=tmp_path / "genes.bed",
        outcome=list(traits),
        out=tmp_path / "out",
        sweeps=1,
        report=False,
        workers=1,
    )
    assert result.associations["selected"].sum() <= 3
