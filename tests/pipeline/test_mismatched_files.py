"""Genes, kinship and tables that do not fit the genotypes."""

import json

import numpy as np
import pandas as pd
import pytest

import gwfm
from gwfm.errors import InputError


@pytest.fixture
def run(files, tmp_path):
    def with_files(**settings):
        defaults = {"trait": "simple", "out": tmp_path / "out", "workers": 1, "report": False}
        return gwfm.run(**files | defaults | settings)

    return with_files


def write_genes(genes, path):
    genes.to_csv(path, sep="\t", index=False, header=False)
    return path


def test_genes_that_end_before_the_locus_are_not_named(panel, run, tmp_path):
    genes = panel.genes[(panel.genes["chrom"] != "3") | (panel.genes["end"] < 3e6)]
    result = run(genes=write_genes(genes, tmp_path / "short.bed"))
    assert result.genes.empty
    assert "--genes does not cover this locus" in result.loci["notes"].item()
    assert result.loci["variant_set_size"].item() > 0


def test_genes_of_a_smaller_genome_stop_the_run(panel, run, tmp_path):
    genes = panel.genes.assign(start=panel.genes["start"] // 4, end=panel.genes["end"] // 4)
    with pytest.raises(InputError, match="another species"):
        run(genes=write_genes(genes, tmp_path / "other.bed"))


def test_descriptions_and_synonyms_reach_the_table(panel, run, tmp_path):
    lines = [
        f"{g.chrom}\tx\tgene\t{g.start}\t{g.end}\t.\t+\t.\t"
        f"ID={g.name};Name={g.name};description=kinase%2C {g.name};Alias=a{g.name},b\n"
        for g in panel.genes.itertuples()
    ]
    (tmp_path / "genes.gff3").write_text("".join(lines))
    top = run(genes=tmp_path / "genes.gff3").genes.iloc[0]
    assert top["description"] == f"kinase, {top['gene']}"
    assert top["synonyms"] == f"a{top['gene']},b"


def test_a_loss_of_samples_is_on_the_terminal_and_in_the_report(cli, panel, files, tmp_path):
    ages = pd.DataFrame({"id": panel.ids[:160], "age": np.arange(160) % 7})
    ages.to_csv(tmp_path / "few.csv", index=False)
    options = [f"--{name}={path}" for name, path in files.items()]
    out = tmp_path / "out"
    shown = cli(
        "run", *options, "--trait=complex", "--covariates", tmp_path / "few.csv", "--out", out
    )
    loss = "240 of the 400 samples with a trait lack a covariate"
    assert loss in shown.stdout
    assert loss in (out / "report.html").read_text()
    assert len(json.loads((out / "run.json").read_text())["losses"]) == 1


def test_each_trait_gets_its_own_regions(run, tmp_path):
    rows = "chrom,start,end,trait\n1,9000000,12000000,complex\n3,11000000,14000000,simple\n"
    (tmp_path / "loci.csv").write_text(rows)
    loci = run(trait=["complex", "simple"], loci=tmp_path / "loci.csv").loci
    assert loci[["trait", "chrom"]].astype(str).to_numpy().tolist() == [
        ["complex", "1"],
        ["simple", "3"],
    ]


def test_a_kinship_in_another_order_needs_its_names(panel, run, finished, tmp_path):
    calls = np.nan_to_num(panel.dosages - np.nanmean(panel.dosages, axis=1, keepdims=True))
    order = np.random.default_rng(0).permutation(len(panel.ids))
    kinship = pd.DataFrame(calls.T @ calls, panel.ids, panel.ids).iloc[order, order]
    np.savetxt(tmp_path / "bare.txt", kinship)
    with pytest.raises(InputError, match="another order"):
        run(kinship=tmp_path / "bare.txt")
    kinship.to_csv(tmp_path / "named.csv")
    ours = finished.traits.set_index("trait")["heritability"]["simple"]
    theirs = run(kinship=tmp_path / "named.csv").traits["heritability"].item()
    assert theirs == pytest.approx(ours, abs=0.08)
