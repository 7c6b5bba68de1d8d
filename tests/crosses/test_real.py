"""Published crosses, with default settings."""

import subprocess
import zipfile
from pathlib import Path

import pandas as pd

import gwfm

QUICK = {"report": False, "associations": False}


def test_the_listeria_f2_in_each_of_rqtls_layouts(program, tmp_path):
    script = 'cat(system.file("sampledata", package = "qtl"))'
    folder = Path(subprocess.check_output([program("Rscript"), "-e", script], text=True))
    layouts = [
        {"genotypes": "listeria.csv"},
        {"genotypes": "listeria_rot.csv"},
        {"genotypes": "listeria_gen.csv", "phenotypes": "listeria_phe.csv"},
        {"genotypes": "listeria_gen_rot.csv", "phenotypes": "listeria_phe_rot.csv"},
    ]
    first, *others = (
        gwfm.run(**{k: folder / v for k, v in own.items()}, out=tmp_path / str(at), **QUICK).loci
        for at, own in enumerate(layouts)
    )
    assert first["chrom"].tolist() == ["5", "13"] and set(first["unit"]) == {"cM"}
    for other in others:
        pd.testing.assert_frame_equal(other, first)


def test_reclas_albino_and_immobility(data, tmp_path):
    inputs = {"genotypes": data / "crosses/recla.zip", "cache": tmp_path / "cache", **QUICK}
    inputs["genes"] = data / "mouse_hs/genes.GRCm38.bed.gz"
    assert "2" in set(gwfm.run(**inputs, trait="OF_immobile_pct", out=tmp_path / "a").loci["chrom"])
    with zipfile.ZipFile(inputs["genotypes"]) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("_covar.csv"))
        colours = pd.read_csv(archive.open(name), comment="#", index_col=0)["coat_color"].dropna()
    (colours == "WH").astype(int).rename("albino").to_csv(tmp_path / "albino.csv")
    result = gwfm.run(**inputs, phenotypes=tmp_path / "albino.csv", out=tmp_path / "b")
    chosen = result.genes.query("in_set")["gene"]
    assert "Tyr" in set(chosen) and len(chosen) <= 50


def test_bolting_in_magic_lines(data, tmp_path):
    inputs = {"genotypes": data / "crosses/arabmagic_tair9.zip", "trait": "bolting_days"}
    result = gwfm.run(
        **inputs, genes=data / "arabidopsis/genes.TAIR10.bed.gz", out=tmp_path, **QUICK
    )
    genes = result.genes.set_index("gene_id")
    assert genes.loc["AT4G00650", "in_set"] and "AT5G10140" in genes.index
    assert result.loci.set_index("locus").loc[genes.loc["AT4G00650", "locus"], "set_size"] <= 120
