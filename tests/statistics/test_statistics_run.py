import json
import re
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwfm
from gwfm.io.statistics.genome import statistics_blocks
from gwfm.io.statistics.summary import read_statistics
from gwfm.pipeline.statistics import preparing
from tests.panels import Panel, flags


def top_genes(result):
    return list(result.genes.query("rank == 1")["gene"])


def test_the_command_finds_the_genes_and_writes_a_report(gwas, cli, tmp_path):
    settings = gwas.settings(tmp_path / "height")
    del settings["report"]
    printed = cli("run", *flags(settings)).stdout
    leading = gwfm.RunResult(str(tmp_path / "height")).genes.query("in_set and rank <= 2")
    assert {f"G{v}" for v in gwas.causal} <= set(leading["gene"]) and len(leading) <= 4
    assert "The panel of 400 fits" in printed
    assert "summary statistics of height" in (tmp_path / "height/report.html").read_text()
    assert "4,000 in the study, 400 in the panel" in str(gwfm.plan(**settings))


def test_the_studys_own_genotypes_give_its_own_results(program, tmp_path):
    people = Panel(5, 800, 900)
    people.add_trait("y", {people.common(100): 0.5, people.common(700): 0.4})
    files, quiet = people.write(tmp_path), {"workers": 1, "report": False}
    direct = gwfm.run(**files, **quiet, kinship="none", out=tmp_path / "direct")
    fam = pd.read_csv(tmp_path / "panel.fam", sep=r"\s+", header=None)
    fam[[0, 1]].assign(y=people.traits["y"]).to_csv(
        tmp_path / "y", sep=" ", index=False, header=False
    )
    command = "--bfile panel --pheno y --glm allow-no-covars --threads 1 --out gwas"
    subprocess.run([program("plink2"), *command.split()], cwd=tmp_path, check=True)
    given = {"statistics": next(tmp_path.glob("*.linear")), "reference": files["genotypes"]}
    summary = gwfm.run(**given, **quiet, genes=files["genes"], out=tmp_path / "summary")
    assert summary.traits["panel_error"][0] == 0
    assert list(summary.loci["lead_variant"]) == list(direct.loci["lead_variant"])
    both = direct.genes.merge(summary.genes, on="gene", how="outer")
    assert_allclose(both["probability_x"].fillna(0), both["probability_y"].fillna(0), atol=0.02)


def test_every_kind_of_variant_is_counted_and_listed(gwas, tmp_path):
    table, theirs = gwas.table.copy(), gwas.people.variants.copy()
    minor = np.minimum(table["eaf"], 1 - table["eaf"])
    clear, even = (list(table.index[own]) for own in (minor.between(0.1, 0.3), minor > 0.47))
    alleles = ["effect_allele", "other_allele"]
    cases = [
        # The row, its alleles in the file and in the panel, whether it counts the other, its fate.
        (clear[0], "G A", "A G", True, "swapped"),
        (clear[1], "t c", "A G", False, "strand_flipped"),
        (clear[2], "C T", "A G", True, "strand_flipped"),
        (clear[3], "A T", "A T", True, "ambiguous_by_frequency"),
        (clear[4], "G C", "C G", False, "ambiguous_by_frequency"),
        (even[0], "A T", "A T", False, "ambiguous_unresolved"),
        (clear[5], "A AT", "AT A", True, "swapped"),
        (clear[6], "D I", "AT A", True, "swapped"),
        (clear[7], "A C", "A G", False, "other_alleles"),
    ]
    for row, ours, panel, is_other, _ in cases:
        table.loc[row, alleles], theirs.loc[row, alleles] = ours.split(), panel.split()
        if is_other:
            table.loc[row, ["z", "eaf"]] = -table["z"][row], 1 - table["eaf"][row]
    table.loc[clear[8], "z"], table.loc[clear[9], "eaf"] = np.nan, 0.001
    table.loc[clear[10], "chrom"] = "9"
    table = pd.concat([table.loc[[clear[11]]].assign(variant="copy", n=100), table])
    panel = gwas.panel("odd", theirs, without=[clear[12]])
    shuffled = table.assign(chrom="chr" + table["chrom"]).sample(frac=1, random_state=0)
    result = gwas.run(tmp_path / "odd", shuffled, reference=panel)
    listed = gwas.listed(tmp_path / "odd")
    fates = {f"v{case[0]}": case[-1] for case in cases} | {"copy": "duplicate"}
    others = {8: "no_statistic", 9: "low_frequency", 10: "unplaced", 12: "not_in_panel"}
    fates |= {f"v{clear[index]}": fate for index, fate in others.items()}
    assert listed["match"][list(fates)].to_dict() == fates
    rows = [case[0] for case in cases]
    assert_allclose(listed["z"][[f"v{row}" for row in rows]], gwas.table["z"][rows], rtol=1e-4)
    for fate, count in listed["match"].value_counts().items():
        assert result.traits[f"n_{fate}"][0] == count
    assert result.traits["n_indels"][0] == 2


def test_blocks_ids_and_flips_change_no_answer(gwas, plain, tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "BLOCK_ROWS", 64)
    by_id = gwas.run(tmp_path / "ids", gwas.table[["variant", "z"]], samples=4000)
    assert top_genes(by_id) == top_genes(plain)
    table = gwas.table.copy()
    table.loc[[*range(5, 900, 100), gwas.causal[0]], "z"] *= -1
    flipped = gwas.run(tmp_path / "flipped", table)
    assert top_genes(flipped) == top_genes(plain)
    assert re.search(rf"flipped \(\d\): v{gwas.causal[0]}\b", flipped.loci["notes"][0])


def test_a_strong_variant_that_the_panel_lacks_stays_a_candidate(gwas, tmp_path):
    lone = gwas.table.loc[[899]].assign(variant="lone", position=14_990_001, z=9.0, eaf=np.nan)
    far = lone.assign(variant="far", chrom="X")
    panel = gwas.panel("lacking", without=gwas.causal[:1])
    table = pd.concat([gwas.table, lone, far])
    result = gwas.run(tmp_path / "lacking", table, reference=panel, report=True)
    variants = result.variants.set_index("variant")
    for name, notes in zip((f"v{gwas.causal[0]}", "lone"), result.loci["notes"][::2], strict=True):
        assert variants["probability"][name] > 0.5
        assert name in notes
    assert "far" in result.traits["notes"][0]


def test_lists_name_variants_as_the_statistics_do(gwas, tmp_path):
    table = gwas.table.assign(variant="rs" + gwas.table["variant"])
    (tmp_path / "map").write_text(f"rsv{gwas.causal[0]} Mine\n")
    result = gwas.run(tmp_path / "mapped", table, gene_map=tmp_path / "map")
    assert top_genes(result)[0] == "Mine"
    with pytest.raises(gwfm.InputError, match="none of its variants"):
        gwas.run(tmp_path / "other", gene_map=tmp_path / "map")


def test_it_resumes_and_merges(gwas, plain, tmp_path):
    out = tmp_path / "height"
    first = gwas.run(out, region="1:1-15000000")
    kept = {path: path.stat().st_mtime_ns for path in (out / "work/statistics").iterdir()}
    expected = (out / "genes.tsv").read_bytes()
    next((out / "work/loci").iterdir()).unlink()
    gwas.run(out, region="1:1-15000000")
    assert (out / "genes.tsv").read_bytes() == expected
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    other = gwas.run(tmp_path / "weight", gwas.table.assign(z=gwas.table["z"] * 0.9))
    merged = gwfm.merge([out, tmp_path / "weight"], tmp_path / "both")
    assert list(merged.loci["locus"]) == [*first.loci["locus"], *other.loci["locus"]]
    assert "of 2 traits" in (tmp_path / "both/report.html").read_text()
    with pytest.raises(gwfm.InputError, match="run on summary statistics"):
        gwfm.export(out, first.loci["locus"][0])
    gwas.run(out, gwas.table[:600])
    assert not any(path.exists() for path in kept)


def test_it_is_submitted(gwas, plain, tmp_path):
    settings = gwas.settings(tmp_path / "height")
    config = tmp_path / "run.toml"
    config.write_text("".join(f"{k} = {json.dumps(v, default=str)}\n" for k, v in settings.items()))
    job = gwfm.submit(config).job
    wait_for(lambda: job.state().phase == "ended")
    assert (tmp_path / "height/genes.tsv").read_text() == (
        gwas.folder / "height/genes.tsv"
    ).read_text()


def wait_for(is_done):
    deadline = time.monotonic() + 120
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize(
    ("spoil", "changed", "message"),
    [
        (lambda t: t.assign(position=t["position"] + 137), {}, "different genome builds"),
        (lambda t: t.assign(effect_allele="1", other_allele="2"), {}, "not the alleles"),
        (lambda t: t.drop(columns="n"), {}, "--samples"),
        (lambda t: t.drop(columns="z"), {}, "no signed statistic"),
        (lambda t: t[["z", "n"]].assign(snp="rs1"), {}, "none of its ids"),
        (lambda t: t.assign(chrom="scaffold"), {}, "No chromosome"),
        (lambda t: t, {"kinship": "none", "loco": False}, "--kinship, --loco cannot be used"),
        (lambda t: t, {"reference": None}, "needs --reference"),
        (lambda t: t, {"trait": ["a", "b"]}, "holds one trait"),
    ],
)
def test_bad_input_is_refused_with_its_cause(spoil, changed, message, gwas, tmp_path):
    with pytest.raises(gwfm.InputError, match=message):
        gwas.run(tmp_path / "bad", spoil(gwas.table), **changed)


def test_a_file_reads_the_same_in_blocks_and_errors_name_their_line(gwas, tmp_path):
    path = tmp_path / "long.tsv"
    lines = ["# a comment", *gwas.write(path).read_text().splitlines()]
    path.write_text("\n".join(lines))
    blocks = list(statistics_blocks(str(path), 9000))
    assert len(blocks) > 3
    assert_allclose(np.concatenate([b["z"] for b in blocks]), read_statistics(str(path)).z)
    for spoilt in (lines[699].replace("\t4000", "\tmany"), lines[699] + "\t1\t2"):
        path.write_text("\n".join([*lines[:699], spoilt, *lines[700:]]))
        with pytest.raises(gwfm.InputError, match="line 700"):
            list(statistics_blocks(str(path), 9000))


@pytest.mark.parametrize(
    "text",
    [
        "#CHROM POS ID REF ALT A1 TEST BETA SE\n1 5 v A G G ADD 1 0.5",
        "#CHROM POS ID REF ALT A1 TEST BETA SE\n1 5 v G A G ADD 1 0.5",
        "CHR POS MarkerID Allele1 Allele2 BETA SE Tstat\n1 5 v A G 1 0.5 9",
        "MarkerName Allele1 Allele2 Zscore Direction\nv g a 2 +-",
        "chr rs ps n_miss allele1 allele0 af beta se\n1 v 5 0 G A 0.2 1 0.5",
        "SNP A1 A2 freq b se p N\nv G A 0.2 1 0.5 0.05 100",
        "chrom pos ref alt beta sebeta\n1 5 A G 1 0.5",
    ],
)
def test_each_programs_alleles_are_read(text, tmp_path):
    (tmp_path / "z").write_text(text)
    ((row,),) = (block.to_pylist() for block in statistics_blocks(str(tmp_path / "z")))
    assert (row["effect_allele"], row["other_allele"], row["z"]) == ("G", "A", 2)


def test_one_locus_is_fine_mapped_from_a_reference(gwas, cli, tmp_path):
    given = {"reference": gwas.reference, "genes": gwas.genes}
    path = gwas.write(tmp_path / "z.tsv")
    cli("locus", "-z", path, *flags(given), "--region", "1:3-8Mb", "-o", tmp_path / "a")
    genes = pd.read_csv(tmp_path / "a_genes.tsv", sep="\t")
    assert genes["gene"][0] == f"G{gwas.causal[0]}"
    with pytest.raises(gwfm.InputError, match="Choose one locus with --region"):
        gwfm.finemap(path, **given)
    with pytest.raises(gwfm.InputError, match="Give the LD once"):
        gwfm.finemap(path)
