"""Runs on a small Diversity Outbred cross with one QTL, in each of the forms that users have."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gwfm
from gwfm.errors import InputError
from gwfm.haplotypes.chains import CALL_A, NO_CALL
from gwfm.io.genotypes.bed import write_bed
from gwfm.simulation.crosses import draw_splits, splits_of
from tests.crosses.bred import bred

QTL, RAISING = 60, [1, 4, 5]
QUICK = {"report": False, "workers": 1}


@pytest.fixture(scope="module")
def made():
    return bred("do", n=240, per_chromosome=120, chromosomes=list("12345"))


@pytest.fixture(scope="module")
def study(made, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("do"), np.random.default_rng(2)
    values = np.isin(made.founders[:, QTL], RAISING).sum(axis=0) + rng.standard_normal(240)
    pd.DataFrame({"id": made.ids, "y": values}).to_csv(folder / "traits.csv", index=False)
    genes = [
        f"{chrom}\t{start}\t{start + 100_000}\tg{chrom}_{start // 500_000}\n"
        for chrom in "12345"
        for start in range(200_000, 125_000_000, 500_000)
    ]
    (folder / "genes.bed").write_text("".join(genes))
    return {
        "genotypes": made.write(folder / "cross.zip"),
        "phenotypes": folder / "traits.csv",
        "genes": folder / "genes.bed",
        "rho": 0.99,
    }


@pytest.fixture(scope="module")
def plain(study, tmp_path_factory):
    return gwfm.run(**study, out=tmp_path_factory.mktemp("plain"), workers=1)


def place(made):
    return int(made.cross.markers["position"][QTL])


def holds_the_gene(result, made):
    return f"g1_{place(made) // 500_000}" in set(result.genes.query("in_set")["gene"])


def test_the_qtl_is_found_with_its_founders(plain, made):
    (locus,) = plain.loci.itertuples()
    assert locus.chrom == "1" and locus.interval_start <= place(made) <= locus.interval_end
    assert holds_the_gene(plain, made)
    effects = plain.founder_effects.set_index("founder")["effect"]
    assert sorted(effects.nlargest(3).index) == ["B", "E", "F"]
    assert effects[["B", "E", "F"]].mean() - effects[list("ACDGH")].mean() == pytest.approx(1, 0.3)


def test_a_repeat_changes_nothing_and_damage_is_mended(plain, study, tmp_path):
    out = shutil.copytree(plain.out, tmp_path / "out")
    before = (out / "genes.tsv").read_bytes()
    for chunk in (out / "work/founders").glob("*/**/c/*/*"):
        chunk.write_bytes(chunk.read_bytes()[:40])
    shutil.rmtree(out / "work/loci", ignore_errors=True)
    gwfm.run(**study | {"rho": 0.9}, out=out, **QUICK)
    gwfm.run(**study, out=out, **QUICK)
    assert (out / "genes.tsv").read_bytes() == before


def test_a_cache_serves_another_run(plain, study, tmp_path):
    for name in ("first", "second"):
        result = gwfm.run(**study, out=tmp_path / name, cache=tmp_path / "cache", **QUICK)
        pd.testing.assert_frame_equal(result.genes, plain.genes)
    stages = [
        json.loads((tmp_path / f"{name}/run.json").read_text())["stages"]
        for name in ("first", "second")
    ]
    assert "Founders" in stages[0] and "Founders" not in stages[1]


def test_runs_merge_with_their_founder_effects(plain, tmp_path):
    merged = gwfm.merge(plain.out, tmp_path / "merged")
    pd.testing.assert_frame_equal(merged.founder_effects, plain.founder_effects)


@pytest.fixture
def joined(made, study, tmp_path):
    """The founders count the other allele, and the map has only some of the markers."""
    markers = made.cross.markers.rename(columns={"name": "variant"})
    calls = np.where(made.calls == NO_CALL, np.nan, made.calls - CALL_A)
    write_bed(
        tmp_path / "mice", calls, markers.assign(effect_allele="C", other_allele="T"), made.ids
    )
    founders = 2 - 2 * splits_of(made.cross.alleles, np.random.default_rng(0))
    swapped = markers.assign(effect_allele="T", other_allele="C")
    write_bed(tmp_path / "founders", founders, swapped, made.cross.founders)
    markers[["chrom", "position", "cM"]][::7].to_csv(tmp_path / "map.csv", index=False)
    info = pd.DataFrame({"id": made.ids, "generation": made.breeding.info[:, 0]})
    info[::-1].to_csv(tmp_path / "generations.csv", index=False)
    return study | {
        "genotypes": tmp_path / "mice.bed",
        "founders": tmp_path / "founders.bed",
        "genetic_map": tmp_path / "map.csv",
        "cross_type": "do",
        "cross_info": tmp_path / "generations.csv",
        "out": tmp_path / "out",
    }


def test_genotypes_joined_with_founders_give_the_same(plain, joined):
    result = gwfm.run(**joined, **QUICK)
    both = result.genes.merge(plain.genes, on="gene")
    assert both["probability_x"].sum() > 0.9
    np.testing.assert_allclose(both["probability_x"], both["probability_y"], atol=0.02)


def catalogue(made, has_the_qtl):
    rng = np.random.default_rng(3)
    positions = np.append(np.arange(1_001, 125_000_000, 20_000), place(made) + 1)
    splits = np.vstack([draw_splits(len(positions) - 1, 8, rng), np.isin(range(8), RAISING)])
    order = np.argsort(positions[: None if has_the_qtl else -1])
    return positions[order].tolist(), splits[order].astype(int)


def as_vcf(path, positions, splits):
    header = "##fileformat=VCFv4.2\n##contig=<ID=chr1>\n"
    header += '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    lines = [["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *"HGFEDCBA"]]
    for position, split in zip(positions, splits, strict=True):
        fixed = f"chr1 {position} v{position} A G . . . GT".split()
        lines.append(fixed + [f"{allele}/{allele}" for allele in split[::-1]])
    path.write_text(header + "".join("\t".join(line) + "\n" for line in lines))
    return path


def as_sqlite(path, positions, splits):
    patterns = (splits @ 2 ** np.arange(8)).tolist()
    rows = [(f"v{at}", "1", at, "A|G", sdp) for at, sdp in zip(positions, patterns, strict=True)]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE variants (snp_id, chr, pos, alleles, sdp)")
        database.executemany("INSERT INTO variants VALUES (?, ?, ?, ?, ?)", rows)
    return path


def test_founder_variants_sharpen_the_set_in_either_format(plain, made, study, tmp_path):
    results = [
        gwfm.run(**study, founder_variants=path, out=tmp_path / path.suffix[1:], workers=1)
        for path in (
            as_vcf(tmp_path / "variants.vcf", *catalogue(made, True)),
            as_sqlite(tmp_path / "variants.sqlite", *catalogue(made, True)),
        )
    ]
    pd.testing.assert_frame_equal(results[0].genes, results[1].genes)
    best = results[0].variants.nlargest(1, "probability").iloc[0]
    assert (best["variant"], best["founders"]) == (f"v{place(made) + 1}", "B+E+F")
    assert holds_the_gene(results[0], made)
    gene = f"g1_{place(made) // 500_000}"
    after, before = (
        own.genes.set_index("gene")["probability"][gene] for own in (results[0], plain)
    )
    assert after > 2 * before


def test_the_set_survives_a_catalogue_without_the_qtl(made, study, tmp_path):
    path = as_sqlite(tmp_path / "variants.sqlite", *catalogue(made, False))
    assert holds_the_gene(
        gwfm.run(**study, founder_variants=path, out=tmp_path / "out", **QUICK), made
    )


def edited(source, path, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, json.dumps(change(json.loads(text))) if ".json" in name else text)
    return path


def without(key):
    return lambda control: {name: value for name, value in control.items() if name != key}


def test_with_only_a_genetic_map_all_is_in_centimorgans(made, study, tmp_path, cli):
    cross = edited(study["genotypes"], tmp_path / "cross.zip", without("pmap"))
    inputs = ["--genotypes", cross, "--phenotypes", study["phenotypes"], "--rho", 0.99]
    true = made.cross.markers["cM"][QTL]
    for name, region in (("all", []), ("part", ["--region", f"1:{true - 9:.1f}-{true + 9:.1f}cM"])):
        assert " cM" in cli("run", *inputs, *region, "--out", tmp_path / name).stdout
        (locus,) = gwfm.RunResult(str(tmp_path / name)).loci.itertuples()
        assert locus.unit == "cM" and true - 9.1 < locus.interval_start < true < locus.interval_end
    failure = cli("run", *inputs, "--genes", study["genes"], "--out", tmp_path / "x", fails=True)
    assert "centimorgans" in failure.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (without("cross_info"), "lacks cross_info"),
        (without("founder_geno"), "lacks `founder_geno`"),
        (without("gmap"), "lacks `gmap`"),
        (lambda control: control | {"crosstype": "riself8"}, "does not suit the cross type"),
        (lambda control: control | {"crosstype": "genril8"}, "heterozygous"),
        (lambda control: control | {"crosstype": "magic19"}, "has 8 founders"),
        (lambda control: control | {"crosstype": "outbred"}, "is unknown"),
        (lambda control: control | {"geno": "other.csv"}, "not beside it"),
        (lambda control: control | {"geno_transposed": False}, "transposed"),
    ],
)
def test_a_wrong_control_file_is_named(study, tmp_path, change, cause):
    cross = edited(study["genotypes"], tmp_path / "wrong.zip", change)
    with pytest.raises(InputError, match=cause) as caught:
        gwfm.run(**study | {"genotypes": cross}, out=tmp_path / "out", **QUICK)
    assert "wrong.zip" in str(caught.value)


def shuffled(markers, *columns):
    order = np.random.default_rng(0).permutation(120)
    markers = markers.copy()
    for column in columns:
        markers.loc[:119, column] = markers[column].to_numpy()[order]
    return markers


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: replace(c, alleles=c.alleles[::-1]), "founders do not fit"),
        (lambda c: replace(c, markers=shuffled(c.markers, "cM")), "out of order"),
        (lambda c: replace(c, markers=shuffled(c.markers, "cM", "position")), "out of order"),
        (lambda c: replace(c, markers=c.markers.assign(cM=c.markers["position"])), "not in bases"),
    ],
)
def test_founders_and_maps_that_do_not_fit(made, study, tmp_path, change, cause):
    cross = replace(made, cross=change(made.cross)).write(tmp_path / "wrong.zip")
    with pytest.raises(InputError, match=cause):
        gwfm.run(**study | {"genotypes": cross}, out=tmp_path / "out", **QUICK)


@pytest.mark.parametrize("kind", ["f2", "ail", "bc", "risib"])
def test_a_qtl_on_x(tmp_path, kind):
    made, marker = bred(kind, n=200, has_x=True), 50
    values = (made.founders[:, marker] == 0).sum(axis=0) + np.random.default_rng(1).normal(size=200)
    pd.DataFrame({"id": made.ids, "y": values}).to_csv(tmp_path / "y.csv", index=False)
    files = {"genotypes": made.write(tmp_path / "x.zip"), "phenotypes": tmp_path / "y.csv"}
    (locus,) = gwfm.run(**files, out=tmp_path / "out", **QUICK).loci.itertuples()
    assert locus.chrom == "X"
    assert locus.start <= made.cross.markers["position"][marker] <= locus.end


def test_an_f2s_evident_background_gives_near_misses_unless_loco_is_asked_for(tmp_path):
    gwfm.simulate(design="intercross", causal=0, traits=5, heritability=0.6, out=tmp_path)
    default, asked = (
        gwfm.run(config=tmp_path / "run.toml", loco=loco, out=tmp_path / str(loco), **QUICK)
        for loco in (None, True)
    )
    assert len(default.loci) <= 1 and len(asked.loci) >= 8
    assert default.near_misses["reason"].str.contains("--loco").sum() >= 7


@pytest.mark.parametrize("design", ["do", "magic", "intercross"])
def test_simulate_run_and_score(tmp_path, design):
    options = {"samples": 400, "variants": 1500 if design == "do" else 200, "traits": 3}
    gwfm.simulate(design=design, **options, share=0.35, out=tmp_path)
    gwfm.run(config=tmp_path / "run.toml", out=tmp_path / "results", **QUICK)
    assert gwfm.score(tmp_path / "results", tmp_path / "truth.tsv").summary["in_locus"].item() == 1
