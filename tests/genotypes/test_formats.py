import gzip
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from gwfm.errors import InputError
from gwfm.io.genotypes import records
from gwfm.io.text import streams
from gwfm.pipeline.core.importing import import_genotypes
from gwfm.store.genotypes import source as genotype_source
from tests.genotypes.panels import (
    Panel,
    as_bed,
    as_bimbam,
    as_vcf,
    assert_holds,
    contents,
    make_panel,
    write_vcf,
)

NAN = np.nan
META = [
    "##contig=<ID=1,length=900>",
    "##reference=file:///refs/GRCh38.fa",
    '##FILTER=<ID=low,Description="Low">',
]
SITES = [
    "1 10 haploid A C . PASS . GT 0 1 . 0/1",
    "1 20 half A C . . . GT ./1 0/. ./. 1|1",
    "1 30 multi A C,G . low . GT 0/1 1/2 2/2 2",
    "1 40 . A . . . . GT 0/0 0/0 ./. 0/0",
]
CALLS = [[0, 2, NAN, 1], [NAN, NAN, NAN, 2], [1, 1, 0, 0], [0, 1, 2, 2], [0, 0, NAN, 0]]
IMPUTED_SITES = [
    "1 10 both A C . . . GT:DS 0/1:0.875 1:0.9 1/1:. .:0.5",
    "1 20 calls A C . . . GT 0/1 0/0 1/1 ./.",
    "1 30 multi A C,G . . . GT:DS 0/1:0.9,0.1 1/2:1,1 2/2:0,2.001 0/0:.",
    "1 40 tetraploid A C . . . GT 0/0/0/1 0/1/1/1 1/1/1/1 0/0/./1",
]
IMPUTED = [[0.875, 1.8, 2, 1], [1, 0, 2, NAN], [0.9, 1, 0, 0], [0.1, 1, 2, 0], [0.5, 1.5, 2, NAN]]
CONVERSIONS = {
    "in.vcf": [],
    "in.bcf": ["bcftools view -Ob -o in.bcf in.vcf"],
    "in.pgen": ["plink2 --vcf in.vcf --vcf-half-call m --make-pgen vzs --out in"],
    "in.vcz": ["bio2zarr vcf2zarr convert in.vcf in.vcz --zarr-format 3 --variants-chunk-size 3"],
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_haploid_half_multiallelic_and_filtered_sites(name, shell, load, tmp_path, monkeypatch):
    monkeypatch.setattr(genotype_source, "_MOST_BLOCK_ROWS", 3)  # Ends inside the split site.
    monkeypatch.setattr(streams, "_BATCH_CHARACTERS", 20)  # Ends among the ## lines.
    write_vcf(tmp_path / "in.vcf", "abcd", SITES, META)
    for line in CONVERSIONS[name]:
        shell(tmp_path, line)
    store = load(tmp_path / name)
    variants, dosages = contents(store)
    np.testing.assert_array_equal(dosages, CALLS)
    assert variants["variant"].tolist() == ["haploid", "half", "multi", "multi:dup2", "1:40:A:."]
    assert variants["effect_allele"].tolist() == ["C", "C", "C", "G", "."]
    assert (store.counts[records.SPLIT], store.counts[records.FILTERED]) == (1, 1)
    assert (store.chromosome_lengths, store.build) == ({"1": 900}, "GRCh38.fa")
    assert (store.samples.ids, store.manifest.dtype) == (list("abcd"), "int8")


@pytest.mark.parametrize("name", ["in.vcf", "in.bcf", "in.vcz"])
def test_dosages_follow_ploidy_and_fall_back_on_calls(name, shell, load, tmp_path):
    write_vcf(tmp_path / "in.vcf", "abcd", IMPUTED_SITES, META)
    for line in CONVERSIONS[name]:
        shell(tmp_path, line)
    np.testing.assert_allclose(contents(load(tmp_path / name))[1], IMPUTED, atol=1e-6)


def test_imputed_dosages_stay_dosages(shell, load, tmp_path):
    panel = make_panel({"1": 30, "2": 20})
    noise = np.random.default_rng(1).uniform(-0.4, 0.4, panel.dosages.shape)
    panel.dosages = np.clip(panel.dosages + noise, 0, 2).round(4)
    assert_holds(load(as_vcf(panel, tmp_path / "in.vcf", "DS")), panel, 1e-6)
    genotypes, positions = as_bimbam(panel, tmp_path / "in.txt")
    assert_holds(load(genotypes, positions=positions), panel, 1e-6)
    shell(tmp_path, "plink2 --vcf in.vcf dosage=DS --make-pgen --out in")
    assert_holds(load(tmp_path / "in.pgen"), panel, 1.01e-4)


def test_files_by_chromosome_in_any_format_and_sample_order(panel, load, tmp_path):
    panel.dosages[40] = 0.25
    for label, rows in panel.variants.groupby("chrom").indices.items():
        part = panel.take(rows)
        if label == "10":
            part = replace(part, dosages=part.dosages[:, ::-1], samples=part.samples[::-1])
            as_vcf(part, tmp_path / "chr10.vcf", "DS")
        else:
            as_bed(part, tmp_path / f"chr{label}")
    (tmp_path / "chr1.log").touch()
    assert_holds(load(tmp_path / "chr*"), panel)
    assert_holds(
        load([tmp_path / name for name in ("chrX", "chr2.fam", "chr10", "chr1.bed")]), panel
    )


def test_files_that_do_not_belong_together(panel, load, tmp_path):
    whole = as_bed(panel, tmp_path / "all")
    with pytest.raises(InputError, match="both hold the variant 2:"):
        load([whole, as_vcf(panel.take(np.arange(23, 32)), tmp_path / "chr2.vcf")])
    panel.samples[0] = "stranger"
    with pytest.raises(InputError, match=r"different samples.*stranger"):
        load([whole, as_bed(panel, tmp_path / "other")])
    with pytest.raises(InputError, match="No file matches"):
        load(tmp_path / "*.pgen")


@settings(max_examples=15)
@given(
    seed=st.integers(0, 99),
    separator=st.sampled_from([",", ", ", " ", "\t", "  "]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n", " \n"]),
    save=st.sampled_from([bytes, gzip.compress, b"\xef\xbb\xbf".__add__]),
    batch=st.integers(100, 900),
)
def test_text_saved_in_any_ordinary_way(tmp_path_factory, seed, separator, newline, save, batch):
    folder, panel = tmp_path_factory.mktemp("text"), make_panel(seed=seed)
    genotypes, positions = as_bimbam(panel, folder / "in.txt", separator, newline)
    genotypes.write_bytes(save(genotypes.read_bytes()))
    bed = as_bed(panel, folder / "in")
    for path in (folder / "in.bim", folder / "in.fam"):
        lines = [line.split() for line in path.read_text().splitlines()]
        blank = separator.strip(",") or " "
        path.write_bytes(save(newline.join(map(blank.join, lines)).encode()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "_BATCH_CHARACTERS", batch)
        assert_holds(import_genotypes(genotypes, folder / "a", positions=positions), panel)
        assert_holds(import_genotypes(bed, folder / "b"), panel)


def test_vcf_zarr_may_leave_out_chunks_of_zeros(panel, shell, load, tmp_path):
    panel.variants.loc[:9, "position"] = 0
    panel.dosages[50] = 0
    bed = as_bed(panel, tmp_path / "in")
    shell(tmp_path, "bio2zarr plink2zarr convert in in.vcz --variants-chunk-size 5")
    assert not (tmp_path / "in.vcz/variant_contig/0").exists()
    expected = contents(load(bed))
    assert_holds(load(tmp_path / "in.vcz"), Panel(*expected, panel.samples))


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        bytes.rstrip,
        lambda text: text + b"\n",
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: re.sub(rb"##(contig|FORMAT).*\n", b"", text),
    ],
)
def test_a_vcf_saved_in_other_ways(panel, load, tmp_path, save):
    path = as_vcf(panel, tmp_path / "in.vcf")
    path.write_bytes(save(path.read_bytes()))
    assert_holds(load(path), panel)


def test_bimbam_positions(load, tmp_path):
    genotypes, positions = tmp_path / "in.txt", tmp_path / "positions.txt"
    genotypes.write_text("a,A,C,0,1\nb,A,C,1,NA\nc,A,C,2,2\nd,A,C,0,0\n")
    positions.write_text("snp pos chr\nb 1e+05 1 0.5\nc NA 1\nd 7 1\nd 7 1\nextra 1 2\n")
    store = load(genotypes, positions=positions)
    variants = contents(store)[0]
    assert variants["variant"].tolist() == ["d", "b", "a", "c"]
    assert variants["position"].tolist() == [7, 100_000, 0, 0]
    assert (store.samples.ids, store.samples.count) == (None, 2)


def test_families_may_share_an_individual_id(panel, load, tmp_path):
    bed = as_bed(panel, tmp_path / "in")
    (tmp_path / "in.fam").write_text("".join(f"f{i} 1 0 0 0 -9 3.2\n" for i in range(11)))
    samples = load(bed).samples
    assert (samples.ids, samples.family_ids[:2]) == (["1"] * 11, ["f0", "f1"])


def test_a_phased_human_vcf_matches_plink2(data, shell, load, tmp_path):
    vcf = tmp_path / "in.vcf.gz"
    vcf.symlink_to(data / "human_1kg" / "chr20_1-4Mb.EUR.phased.vcf.gz")
    shell(tmp_path, "plink2 --vcf in.vcf.gz --make-pgen --out in")
    assert load(vcf).digest == load(tmp_path / "in.pgen").digest
