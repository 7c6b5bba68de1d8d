"""A page says only what is true of its own kind of run."""

from dataclasses import replace

import pandas as pd
import pytest

import gwfm
from gwfm.reporting.findings import read_findings
from gwfm.reporting.methods import graph_methods, run_methods
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import Results
from tests.expression.conftest import ExpressionStudy
from tests.reporting.test_page import words
from tests.statistics.conftest import Gwas


def page_of(run):
    gwfm.report(run.out, max_figures=1)
    return words(run.out)


def findings_of(out):
    folder = RunFolder(str(out))
    return read_findings(Results(folder), folder.record())


def methods_with(out, record=(), **columns):
    """As if the run had stored these facts, and these values for its traits."""
    findings, rows = findings_of(out), pd.DataFrame(columns, range(3)).to_dict("records")
    traits = [replace(x, row=x.row | row) for x, row in zip(findings.traits, rows, strict=True)]
    return run_methods(replace(findings, traits=traits, record=findings.record | dict(record)))


def test_the_methods_name_only_what_the_model_had(finished):
    related = methods_with(finished, kinship="genome")
    assert "allowing for kinship and the trait's other loci." in related
    assert "where all three genotypes were common enough" in related
    unrelated = methods_with(finished, kinship="none", n_covariates=2)
    assert "allowing for covariates and the trait's other loci." in unrelated
    assert "variance components" in related and "variance components" not in unrelated


def test_the_methods_say_how_a_regions_kinship_was_used(finished):
    assert "genotypes of the region" in methods_with(finished, kinship="region")
    short = methods_with(finished, kinship="region", heritability=float("nan"))
    assert "linear model with no kinship" in short and "added to the test of a peak" in short


def test_a_summarised_kinship_is_not_claimed_for_every_trait(finished):
    record = {"kinship_summary": 4096}
    alike = methods_with(finished, record, n_samples=50_000)
    assert "The kinship was summarised by 4,096" in alike and "safety margin" in alike
    unlike = methods_with(finished, record, n_samples=[50_000, 900, 900])
    assert "For traits with many samples, the kinship was summarised" in unlike


def test_a_graphs_methods_name_its_prior_and_a_file_of_covariates(graphed):
    record = RunFolder(str(graphed)).record()
    assert "favoured further variants in a gene" in graph_methods(record)
    record["settings"] |= {"gene_prior": False, "covariates": "people.tsv"}
    assert "favoured" not in graph_methods(record)
    assert "the supplied covariates" in graph_methods(record)
    record["settings"] |= {"pathway_genes": "genes.txt"}
    assert "favoured a supplied list of genes (by odds of 10)" in graph_methods(record)


def test_summary_statistics_claim_no_test_or_remedy_that_needs_samples(tmp_path):
    gwas = Gwas(tmp_path)
    run = gwas.run(tmp_path / "height")
    found = page_of(run)
    assert f"Matched to the panel {run.traits['n_with_ld'][0]}" in found
    assert "r² in the reference panel" in found
    empty = page_of(gwas.run(tmp_path / "flat", gwas.table.assign(z=gwas.table["z"] / 10)))
    assert "No significant locus" in empty and "only echoes a stronger one." in empty
    for phrase in ("covariates", "trait's distribution", "--transform", "enough calls"):
        assert phrase not in found + empty


def test_a_cross_speaks_of_positions_and_of_its_own_tests(tmp_path):
    gwfm.simulate(design="intercross", traits=1, share=0.3, heritability=0, out=tmp_path / "f2")
    text = page_of(gwfm.run(tmp_path / "f2/run.toml", out=tmp_path / "o", workers=1, report=False))
    assert "Positions tested" in text and "enough carriers" not in text
    assert "p given other loci" in text and "p in the scan" not in text
    assert "also had to be significant with the whole genome's kinship" in text
    assert "A QTL was taken to act on the gene nearest to it" in text


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its first two genes are neighbours with one eQTL."""
    study = ExpressionStudy(tmp_path_factory.mktemp("expression"))
    study.values.iloc[1] = study.values.iloc[0] + study.values.iloc[1] / 2
    study.rows[1] = study.rows[0] + 1
    study.names[1] = f"ENSG{study.rows[1]:011d}.4"
    study.values.index = study.names
    inputs = study.inputs | {"phenotypes": study.write("twins.bed"), "trait": study.names[:4]}
    return study, gwfm.run(**inputs, out=study.folder / "cis")


def test_a_cis_run_has_windows_and_names_the_genes_of_its_pairs(study):
    study, cis = study
    text = page_of(cis)
    assert "variants in each trait's window" in text
    assert "allowing for kinship and covariates." in text
    assert f"{study.names[1]} G{study.rows[1]}" in text.split("of loci that overlap")[1][:300]


def test_a_colocalised_run_names_its_covariates_and_its_use_of_expression(study, tmp_path):
    study, cis = study
    chosen = {"trait": "HDL", "covariate": "LDL", "workers": 1, "report": False}
    gwfm.run(**study.files, **chosen, out=tmp_path / "hdl")
    text = page_of(gwfm.colocalize(tmp_path / "hdl", cis.out, tmp_path / "both", report=False))
    assert "adjusting for LDL" in text
    assert "from genotypes and traits, and the expression study" in text
