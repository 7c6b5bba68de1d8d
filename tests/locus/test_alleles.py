"""Statistics and LD that count different alleles, or that lack the strongest variant."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import gwfm
from gwfm.errors import InputError
from tests.finemapping import loci
from tests.genotypes.panels import as_bed, make_panel


@pytest.fixture(params=range(3))
def study(request, tmp_path, program):
    """Runs PLINK on a locus with one causal variant, where half of the first alleles are major."""
    rng = np.random.default_rng(request.param)
    panel = make_panel({"1": 60}, n_samples=1500)
    latent = loci.unit_rows(rng, 60, 3000, links=[0.9]).reshape(60, 2, -1) * np.sqrt(3000)
    cuts = norm.ppf(rng.uniform(0.15, 0.85, (60, 1, 1)))
    panel.dosages = (latent < cuts).sum(axis=1).astype(np.float32)
    as_bed(panel, tmp_path / "in")
    fam = pd.read_csv(tmp_path / "in.fam", sep=r"\s+", header=None)
    fam[5] = 0.35 * panel.dosages[30] + rng.normal(size=1500)
    fam.to_csv(tmp_path / "in.fam", sep=" ", header=False, index=False)

    def run(*commands):
        for name, *words in map(str.split, commands):
            subprocess.run([program(name), "--bfile", "in", *words], cwd=tmp_path, check=True)

    return run


LINEAR = "plink1.9 --linear --allow-no-sex --out s"
KEPT = "plink1.9 --r square --keep-allele-order --out"


@pytest.mark.parametrize(
    ("commands", "z", "ld"),
    [
        ((LINEAR, "plink1.9 --r square --out r"), "s.assoc.linear", "r.ld"),
        ((LINEAR, f"{KEPT} in"), "s.assoc.linear", "in.ld"),
        (("plink2 --glm allow-no-covars --out s", f"{KEPT} r"), "s.PHENO1.glm.linear", "r.ld"),
    ],
    ids=["as advised", "beside its bim", "with REF and ALT"],
)
def test_one_signal_stays_one(study, tmp_path, commands, z, ld):
    study(*commands)
    result = gwfm.finemap(tmp_path / z, tmp_path / ld)
    assert result.expected_signals < 1.3
    assert "rs30" in result.variant_set


def test_other_alleles_that_no_file_gives_stop_the_run(study, tmp_path):
    study(LINEAR, f"{KEPT} r")
    with pytest.raises(InputError, match="alleles are flipped"):
        gwfm.finemap(tmp_path / "s.assoc.linear", tmp_path / "r.ld")


def test_alleles_in_the_labels_of_the_ld(study, tmp_path):
    study(LINEAR, "plink1.9 --recode A --keep-allele-order --out r")
    pd.read_csv(tmp_path / "r.raw", sep=" ").iloc[:, 6:].corr().to_csv(tmp_path / "r.csv")
    result = gwfm.finemap(tmp_path / "s.assoc.linear", tmp_path / "r.csv")
    assert result.expected_signals < 1.3
    assert "its labels" in result.notes[0]


def test_susiers_example_of_a_flip(data):
    with pytest.raises(InputError, match=r"At fault:\n  v158: .*\nLikely cause: alleles"):
        gwfm.finemap(data / "loci" / "one_flip.z", data / "loci" / "one_flip.ld.gz")


@pytest.mark.parametrize("lack", ["statistic", "LD"])
def test_a_locus_that_lost_its_strongest_variant(lack):
    rng = np.random.default_rng(0)
    locus = loci.with_effects(rng, loci.unit_rows(rng, 40, links=[0.85]), [20], [25])
    z, ld = locus.z, locus.ld
    if lack == "LD":
        ld[20] = ld[:, 20] = np.nan
    else:
        z[20] = np.nan
    with pytest.raises(InputError, match=f"variant_21 has no {lack}"):
        gwfm.finemap(z, ld)
