import json
import shutil
import subprocess
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from cyvcf2 import VCF

import gwfm
from gwfm.config.graph import GraphSettings
from gwfm.config.keywords import GraphKeywords
from gwfm.pipeline.graph.api import plan

TABLES = ("associations", "genes", "links", "interactions", "distributions")
PLANTED = {("CHD", "v100"), ("LDL level", "v20")}


def selected(result, above=0.9):
    table = result.associations[result.associations["selected"].astype(bool)]
    table = table[table["group_probability"] > above]
    return set(zip(table["outcome"], table["variant"], strict=True))


def tables(out):
    return {name: (Path(out) / f"{name}.tsv").read_bytes() for name in TABLES}


def stages_run(exomes, out, **changes):
    names = set()
    result = exomes.run(out, progress=lambda name, done, total: names.add(name), **changes)
    return result, {name.split(",")[0] for name in names} - {"Import"}


def haplotypes(out):
    return {r.ID: r.genotype.array()[:, :2] for r in VCF(str(Path(out) / "haplotypes.vcf.gz"))}


def test_planted_variants_are_found_and_the_stratified_decoy_is_not(fitted):
    assert selected(fitted) == PLANTED
    assert len(selected(fitted, 0.5)) <= 3
    assert "v70" not in set(fitted.associations.query("probability > 0.1")["variant"])
    table = fitted.associations.set_index(["outcome", "variant"])
    lead, twin = table.loc["LDL level", "v20"], table.loc["LDL level", "v21"]
    assert (lead["gene"], lead["chrom"], lead["position"]) == ("G2", "1", 2050)
    assert (twin["group"], twin["identical_to"], twin["selected"]) == (lead["group"], "v20", False)
    assert twin["probability"] == lead["probability"]
    assert lead["group_probability"] == 1
    assert lead["beta"] > 0
    best = fitted.genes.groupby("outcome").first()
    assert best["gene"].to_dict() == {"CHD": "G10", "LDL level": "G2"}
    assert (best["probability"] > 0.99).all()


def test_links_and_the_interaction_are_recovered(fitted):
    links = fitted.links[fitted.links["selected"]]
    expected = {(other, "LDL level") for other in ("origin", "age", "smoker", "CHD")}
    assert set(zip(links["first"], links["second"], strict=True)) == expected
    found = fitted.interactions[fitted.interactions["p"] < 1e-3]
    assert found[["kind", "first", "second"]].to_numpy().tolist() == [
        ["gene-environment", "v20", "smoker"]
    ]


def test_the_graph_record_and_report_describe_the_run(fitted, exomes):
    out = Path(fitted.out)
    graph = nx.read_graphml(out / "graph.graphml")
    graph = nx.relabel_nodes(graph, dict(graph.nodes(data="label")))
    assert graph.edges["CHD", "v100"]["kind"] == "association"
    assert graph.edges["v20", "v21"]["kind"] == "ld"
    assert graph.edges["age", "LDL level"]["effect"] > 0
    assert graph.nodes["v100"]["gene"] == "G10"
    record = json.loads((out / "run.json").read_text())
    varying = [
        np.ptp(row[~gaps]) > 0
        for row, gaps in zip(exomes.alleles.sum(2), exomes.missing, strict=True)
    ]
    assert record["counts"]["variants analysed"] == sum(varying) < 120
    assert [each["people"] for each in record["outcomes"]] == [
        500,
        exomes.people["LDL level"].count(),
    ]
    assert "v100" in (out / "report.html").read_text()


def test_distributions_agree_with_the_data(fitted, exomes, cli):
    people = exomes.people
    observed = (people["CHD"] == "case").groupby(pd.qcut(people["LDL level"], 3)).mean()
    table = fitted.query("CHD", given="ldl level").query("CHD == '1'")
    assert table["LDL level"].tolist() == ["low", "middle", "high"]
    np.testing.assert_allclose(table["probability"], observed, atol=0.05)
    assert table["people"].sum() == pytest.approx(500)
    joint = fitted.query(["smoker", "origin"])["probability"]
    np.testing.assert_allclose(joint, people.groupby(["smoker", "origin"]).size() / 500)
    levels = gwfm.query(fitted.out).set_index(["variable", "level"])
    assert levels.loc[("age", "low"), "up_to"] == pytest.approx(people["age"].median(), abs=0.1)
    printed = cli("query", fitted.out, "CHD", "--given", "v100", "--given", "smoker=YES").stdout
    rows = [line.split("\t") for line in printed.splitlines()]
    assert rows[0] == ["smoker", "v100", "CHD", "probability", "people"]
    risks = [float(row[3]) for row in rows[1:] if row[2] == "1"]
    assert risks == sorted(risks)


@pytest.mark.parametrize(
    ("of", "given", "message"),
    [
        ("HDL", (), "no variable HDL. Choose from origin"),
        ("CHD", "smoker=often", "no level often. Choose from no, yes"),
        ("CHD", "CHD", "named twice"),
        ("CHD", ["age=low", "AGE=high"], "twice"),
        ((), "age", "needs a variable"),
    ],
)
def test_bad_queries_are_explained(fitted, of, given, message):
    with pytest.raises(gwfm.InputError, match=message):
        fitted.query(of, given)


def test_written_haplotypes_keep_the_calls_and_can_be_indexed(fitted, exomes, program, tmp_path):
    for name, found in haplotypes(fitted.out).items():
        row = int(name[1:])
        assert (found.sum(axis=1) == exomes.alleles[row].sum(axis=1))[~exomes.missing[row]].all()
        assert found.min() >= 0
    copy = shutil.copy(Path(fitted.out) / "haplotypes.vcf.gz", tmp_path)
    subprocess.run([program("tabix"), copy], check=True)
    assert [record.ID for record in VCF(copy)("2:4050-4050")] == ["v100"]


def test_given_phase_is_kept_whatever_the_order_of_files_and_samples(exomes, tmp_path):
    first = exomes.write_vcf("one.vcf", range(59, -1, -1))
    second = exomes.write_vcf("two.vcf", range(60, 120), order=slice(None, None, -1))
    result = exomes.run(tmp_path, genotypes=[first, second], phased=True, write_vcf=True)
    assert selected(result) == PLANTED
    for name, found in haplotypes(tmp_path).items():
        row = int(name[1:])
        assert (found == exomes.alleles[row])[~exomes.missing[row]].all()


def test_workers_chunks_and_interruption_change_nothing(fitted, exomes, tmp_path):
    def interrupt(stage, done, total):
        if stage.startswith("Stage 3"):
            raise KeyboardInterrupt

    changes = {"workers": 2, "chunk_variants": 7}
    with pytest.raises(KeyboardInterrupt):
        exomes.run(tmp_path, progress=interrupt, **changes)
    assert stages_run(exomes, tmp_path, **changes)[1] == {"Stage 3", "Stage 4"}
    assert tables(tmp_path) == tables(fitted.out)
    assert stages_run(exomes, tmp_path, **changes)[1] == set()
    assert stages_run(exomes, tmp_path, false_variants=0.1, **changes)[1] == {"Stage 4"}


@pytest.mark.usefixtures("fitted")
def test_other_phenotypes_share_stage_one_and_may_find_nothing(exomes, cache, tmp_path):
    noise = np.random.default_rng(1).normal(size=500) + (exomes.people["origin"] == "south")
    people = exomes.write_people("noise.tsv", exomes.people.assign(noise=noise))
    result, names = stages_run(
        exomes, tmp_path, phenotypes=people, outcome="noise", covariate=[], cache=cache, report=True
    )
    assert names == {"Stage 2", "Stage 3", "Stage 4", "Report", "Figures", "Figure files"}
    assert selected(result, 0.5) == set()
    assert "no variant selected" in result.summary()


def test_the_papers_scoring_gives_one_chordal_graph(exomes, tmp_path):
    result = exomes.run(tmp_path, scoring="paper", phased=True)
    assert ("LDL level", "v20") in selected(result) or ("LDL level", "v21") in selected(result)
    assert ("CHD", "v100") in selected(result)
    assert set(result.associations["probability"]) <= {0, 1}
    assert nx.is_chordal(nx.read_graphml(tmp_path / "graph.graphml"))
    people = exomes.people.dropna()
    observed = (people["CHD"] == "case").groupby(pd.qcut(people["LDL level"], 3)).mean()
    table = result.query("CHD", given="LDL level").query("CHD == '1'")
    np.testing.assert_allclose(table["probability"], observed, atol=0.012)


def test_a_variant_list_and_pathway_genes_shape_the_prior(exomes, tmp_path, cli):
    (tmp_path / "listed.txt").write_text("".join(f"v{row}\n" for row in range(15, 45)))
    (tmp_path / "pathway.txt").write_text("g3\n")
    genes = "1\t0\t2100\tG2\n1\t2100\t6000\tG3\n"
    (tmp_path / "genes.bed").write_text(genes)
    printed = cli(
        "graph",
        *("--genotypes", exomes.files["genotypes"], "--phenotypes", exomes.files["phenotypes"]),
        *("--genes", tmp_path / "genes.bed", "--outcome", "LDL level", "--out", tmp_path / "out"),
        *("--variants", tmp_path / "listed.txt", "--pathway-genes", tmp_path / "pathway.txt"),
        *("--no-gene-prior", "--no-report"),
    )
    assert "v21  G3" in printed.stdout
    assert "infer ancestry" in printed.stderr
    table = pd.read_csv(tmp_path / "out/associations.tsv", sep="\t", index_col="variant")
    assert table.index.isin([f"v{row}" for row in range(15, 45)]).all()
    assert table.loc["v21", "probability"] / table.loc["v20", "probability"] == pytest.approx(
        10, rel=0.1
    )


@pytest.mark.parametrize("scoring", ["averaged", "paper"])
def test_a_run_in_which_no_variant_survives_still_writes_everything(exomes, tmp_path, scoring):
    (tmp_path / "one.txt").write_text("v100\n")
    people = exomes.write_people("flat.tsv", exomes.people.assign(**{"1": np.arange(500) // 2 % 2}))
    changes = {"outcome": "1", "covariate": [], "population": None, "report": True}
    result = exomes.run(
        tmp_path / "out",
        phenotypes=people,
        variants=tmp_path / "one.txt",
        scoring=scoring,
        **changes,
    )
    assert result.associations.empty
    assert result.genes.columns[0] == "outcome"
    assert result.query("1")["probability"].tolist() == pytest.approx([0.5, 0.5], abs=0.01)
    assert "1: linked to no other" in result.summary()


def test_a_dry_run_writes_nothing(exomes, tmp_path):
    assert "CHD (binary), LDL level (continuous)" in plan(**exomes.settings(tmp_path / "out"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcome": ["CHD", "LDL"]}, "named LDL"),
        ({"outcome": ["origin"], "population": None}, "holds text"),
        ({"outcome": ["age"]}, "one role"),
        ({"outcome": None}, "--outcome is required"),
        ({"population": "age", "covariate": []}, "as a --covariate instead"),
        ({"population": "country"}, "named country"),
        ({"phased": True, "genotype_error": 0.01}, "takes no --genotype-error"),
        ({"scoring": "paper", "pathway_genes": "genes.txt"}, "no prior"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(exomes, tmp_path, changes, message):
    with pytest.raises(gwfm.InputError, match=message):
        exomes.run(tmp_path / "out", **changes)
    assert not (tmp_path / "out").exists()


def test_unusable_data_is_explained(exomes, tmp_path):
    rare = exomes.write_people("rare.tsv", exomes.people.assign(CHD=1 * (np.arange(500) < 3)))
    with pytest.raises(gwfm.InputError, match="CHD is 1 in only 3"):
        exomes.run(tmp_path / "a", phenotypes=rare)
    with pytest.raises(gwfm.InputError, match="no heterozygous call is phased"):
        exomes.run(
            tmp_path / "b", genotypes=exomes.write_vcf("plain.vcf", separator="/"), phased=True
        )
    store = gwfm.import_genotypes(exomes.files["genotypes"], tmp_path / "store").url
    with pytest.raises(gwfm.InputError, match="--phased needs VCF"):
        exomes.run(tmp_path / "c", genotypes=store, phased=True)
    (tmp_path / "flat.txt").write_text(f"v{exomes.FLAT}\n")
    with pytest.raises(gwfm.InputError, match="differs between people"):
        exomes.run(tmp_path / "d", genotypes=store, variants=tmp_path / "flat.txt")


def test_the_typed_keywords_are_the_settings():
    assert GraphKeywords.__optional_keys__ == {
        *GraphSettings.model_fields,
        "workers",
        "scheduler",
        "dashboard",
    }
