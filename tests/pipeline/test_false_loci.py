"""Small, seeded versions of the benchmarks of true and false loci, and real studies."""

import subprocess

import pandas as pd
import pytest

import gwfm
from benchmarks import null_traits, true_loci
from benchmarks.locus_panels import load_panel
from benchmarks.timing import GWFM
from gwfm.io.genotypes.bed import write_bed

pytestmark = pytest.mark.slow

LISTERIA = """
library(qtl)
data(listeria)
cross <- subset(listeria, chr = "-X")
write.csv(qtl::pull.geno(cross) - 1, "calls.csv", row.names = FALSE)
write.csv(qtl::pull.map(cross, as.table = TRUE), "map.csv")
write.csv(data.frame(id = paste0("m", 1:120), survival = cross$pheno$T264), "y.csv",
          row.names = FALSE)
"""


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("mouse", "hidden-recessive-1"),
        ("mouse", "genotyped-recessive-0.3"),
        ("maize-hybrids", "hidden-additive-1"),
        ("Arabidopsis", "hidden-additive-1"),
    ],
)
def test_a_trait_with_one_locus_gets_that_one(data, tmp_path, name, cell):
    runner = true_loci.Runner(tmp_path, GWFM, traits=25, seed=7, workers=1)
    (row,) = true_loci.cells(name, load_panel(name, data), runner, cell)
    assert row["found"] >= 0.88
    assert row["any other"] <= 0.16
    assert row["recall"] >= 0.88
    assert row["right mode"] >= 0.9
    assert row["disowned"] == 0
    assert row["signals"] < 1.3 or "hidden" in cell


@pytest.mark.parametrize("case", ["log-normal", "10% cases", "copied"])
def test_a_trait_with_no_locus_seldom_gets_one(data, tmp_path, case):
    runner = true_loci.Runner(tmp_path, GWFM, traits=100, seed=7, workers=1)
    (row,) = null_traits.cells("maize-inbreds", load_panel("maize-inbreds", data), runner, case)
    assert row["with a locus"] <= 0.1


def test_albino_is_one_recessive_locus_that_holds_tyr(data, tmp_path):
    mice = data / "mouse_hs"
    files = {"genotypes": mice / "hs.bed", "genes": mice / "genes.GRCm38.bed.gz"}
    result = gwfm.run(**files, phenotypes=mice / "hs.pheno.tsv", trait="Albino", out=tmp_path)
    assert result.loci["mode"].tolist() == ["recessive"]
    assert result.loci["expected_signals"].item() < 1.3
    assert result.genes.set_index("gene").loc["Tyr", "in_set"]


def test_the_listeria_cross_has_its_loci_on_chromosomes_5_and_13(program, tmp_path):
    subprocess.run([program("Rscript"), "-e", LISTERIA], cwd=tmp_path, check=True)
    places = pd.read_csv(tmp_path / "map.csv", dtype={"chr": str})
    variants = pd.DataFrame(
        {
            "variant": places.iloc[:, 0],
            "chrom": places["chr"],
            "position": (1 + 2e6 * places["pos"]).astype(int),
            "effect_allele": "B",
            "other_allele": "C",
        }
    )
    # Codes above 2 stand for "not this homozygote".
    calls = pd.read_csv(tmp_path / "calls.csv").mask(lambda table: table > 2).to_numpy().T
    write_bed(tmp_path / "cross", calls, variants, [f"m{number}" for number in range(1, 121)])
    files = {"genotypes": tmp_path / "cross.bed", "phenotypes": tmp_path / "y.csv"}
    loci = gwfm.run(**files, out=tmp_path / "out").loci.set_index("chrom")
    assert {"5", "13"} <= set(loci.index)
    assert loci.loc[["5", "13"], "no_signal_probability"].max() < 0.05
    assert loci["no_signal_probability"].max() < 0.25


def test_the_maize_trial_gives_its_chromosome_6_yield_locus_once(cli, data, tmp_path):
    folder = data / "breeders"
    genotypes = ["--genotypes", folder / "dropsMarkers.csv.gz"]
    genotypes += ["--positions", folder / "dropsMap.csv.gz"]
    trial = ["--phenotypes", folder / "dropsPheno.csv.gz", "--environment", "Experiment"]
    cli("run", *genotypes, *trial, "--trait", "grain.yield", "--out", tmp_path)
    result = gwfm.RunResult(str(tmp_path))
    assert result.traits[["n_records", "n_genotypes"]].to_numpy().tolist() == [[2460, 246]]
    assert result.loci["chrom"].tolist().count("6") == 1
