"""Each fault gives one error that names the file, and leaves no store."""

import os
import shutil

import pytest
from hypothesis import given, settings, strategies as st

from gwfm.errors import InputError
from gwfm.pipeline.core.importing import import_genotypes
from gwfm.store.genotypes.reader import open_store
from tests.genotypes.panels import as_bed, as_bimbam, as_vcf, assert_holds, make_panel, write_vcf

PANEL = make_panel({"1": 150, "2": 150}, n_samples=203)
OPENED_AS = {"in.bim": "in.bed", "in.fam": "in.bed", "in.pvar": "in.pgen", "in.psam": "in.pgen"}
FILES = ["in.bed", "in.pgen", *OPENED_AS, "in.vcf", "in.vcf.gz", "in.bcf", "in.txt"]


@pytest.fixture(scope="module")
def originals(tmp_path_factory, shell):
    folder = tmp_path_factory.mktemp("originals")
    as_bed(PANEL, folder / "in")
    as_vcf(PANEL, folder / "in.vcf")
    as_bimbam(PANEL, folder / "in.txt")
    shell(folder, "plink2 --bfile in --make-pgen --out in")
    shell(folder, "bcftools view -Oz -o in.vcf.gz in.vcf")
    shell(folder, "bcftools view -Ob -o in.bcf in.vcf")
    shell(folder, "bio2zarr plink2zarr convert in in.vcz --variants-chunk-size 100")
    return folder


@pytest.fixture
def folder(originals, tmp_path):
    return shutil.copytree(originals, tmp_path / "files")


def refusal(folder, name):
    positions = folder / "in.anno" if name == "in.txt" else None
    with pytest.raises(InputError) as caught:
        import_genotypes(folder / OPENED_AS.get(name, name), folder / "store", positions=positions)
    assert not (folder / "store").exists()
    assert "\n" not in str(caught.value)
    return str(caught.value)


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "change",
    [lambda x: b"", lambda x: x[: len(x) * 2 // 3], lambda x: bytes(range(255, 0, -1)) * 9],
    ids=["empty", "truncated", "noise"],
)
def test_broken_file(folder, name, change, capfd):
    edit(folder / name, change)
    assert name in refusal(folder, name)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["in.vcf", "in.vcf.gz", "in.bcf", "in.txt", "in.bim", "in.pvar"])
def test_corrupt_stretch(folder, name):
    edit(folder / name, lambda x: x[: len(x) // 2] + b"\xfe" * 20 + x[len(x) // 2 + 20 :])
    assert name in refusal(folder, name)


@pytest.mark.parametrize("pair", [("bim", "fam"), ("pvar", "psam"), ("bed", "bim")])
def test_swapped_files(folder, pair):
    first, second = (folder / f"in.{suffix}" for suffix in pair)
    content = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(content)
    message = refusal(folder, first.name)
    assert first.name in message or second.name in message


@settings(max_examples=30)
@given(
    name=st.sampled_from(["in.bed", "in.pgen", "in.vcf.gz", "in.bcf"]), share=st.floats(0, 0.9999)
)
def test_a_binary_file_cut_anywhere(originals, tmp_path_factory, name, share):
    folder = shutil.copytree(originals, tmp_path_factory.mktemp("cut") / "files")
    edit(folder / name, lambda content: content[: int(share * len(content))])
    assert name in refusal(folder, name)


def test_bgzip_cut_between_blocks(folder):
    edit(folder / "in.vcf.gz", lambda x: x[: int.from_bytes(x[16:18], "little") + 1])
    assert "end-of-file marker" in refusal(folder, "in.vcf.gz")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("in.fam", lambda x: x.split(b"\n", 1)[1], "more samples than the 202"),
        ("in.fam", lambda x: x.replace(b"s1 s1 ", b"s0 s0 "), "repeats sample ids: s0"),
        ("in.bed", lambda x: x[:2] + b"\0" + x[3:], "sample-major"),
        ("in.vcf", lambda x: x.replace(b"\ts1\t", b"\ts0\t"), "repeats sample ids: s0"),
        ("in.vcf", lambda x: x[: x.index(b"\n1\t") + 1], "no variants"),
        ("in.vcf", lambda x: x[: x.index(b"\tFORMAT\t")], "no samples"),
        ("in.vcf", lambda x: x.replace(b"\tGT\t", b"\tXX\t"), "neither GT nor DS"),
        ("in.vcf", lambda x: x + b"\n\n", "blank lines"),
        ("in.txt", lambda x: x.replace(b"NA", b"-9"), "dosage -9"),
        ("in.txt", lambda x: x + b"x", "line 300: .*is not a dosage"),
        ("in.anno", lambda x: x.replace(b"rs", b"snp"), "No variant of .*rs0.*snp"),
        ("in.anno", lambda x: x + b"rs1,5,2\n", "several positions for rs1"),
        ("in.anno", lambda x: x + b"new,1.25,2\n", "line 301.*base pairs"),
    ],
)
def test_the_message_gives_the_cause(folder, name, change, message):
    edit(folder / name, change)
    with pytest.raises(InputError, match=message):
        raise InputError(refusal(folder, name.replace("anno", "txt")))


def test_positions_with_swapped_columns(folder):
    swapped = PANEL.variants[["variant", "chrom", "position"]]
    swapped.to_csv(folder / "in.anno", header=False, index=False)
    assert "id, position, chromosome" in refusal(folder, "in.txt")


def test_positions_go_with_bimbam_only(folder, load):
    with pytest.raises(InputError, match="Give --positions"):
        load(folder / "in.txt")
    with pytest.raises(InputError, match="Leave the option out"):
        load(folder / "in.bed", positions=folder / "in.anno")


def test_a_dosage_out_of_range(tmp_path):
    write_vcf(tmp_path / "in.vcf", "ab", ["1 5 odd A C . . . DS 1 3.5"])
    assert "odd has the dosage 3.5" in refusal(tmp_path, "in.vcf")


@pytest.mark.parametrize(
    "damage",
    [
        lambda store: (store / "call_genotype/1.0.0").unlink(),
        lambda store: (store / "variant_contig/2").unlink(),
        lambda store: edit(store / "call_genotype/1.0.0", lambda x: x[:40]),
        lambda store: edit(store / "call_genotype/1.0.0", lambda x: b""),
        lambda store: edit(store / "call_genotype/.zarray", lambda x: x[:40]),
        lambda store: shutil.rmtree(store / "call_genotype"),
        lambda store: (store / ".zgroup").unlink(),
    ],
)
def test_damaged_vcf_zarr(folder, damage):
    damage(folder / "in.vcz")
    assert "in.vcz" in refusal(folder, "in.vcz")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("my data.bgen", "bgen library"),
        ("old.ped", "old.map"),
        ("maize.hmp.txt.gz", "is not PLINK"),
        ("traits.tsv", "is not PLINK"),
        ("genes.bed", "--genes"),
        ("lonely.bim", "lonely.bed"),
    ],
)
def test_other_files_get_advice(tmp_path, name, advice):
    (tmp_path / name).write_text("IID\tweight\n")
    assert advice in refusal(tmp_path, name)


def test_a_pipe_or_a_plain_folder(folder):
    os.mkfifo(folder / "pipe")
    assert "is a pipe" in refusal(folder, "pipe")
    assert "*.bed" in refusal(folder, ".")


def test_every_bad_file_is_listed_at_once(folder, load):
    for name in ("in.bcf", "in.pgen"):
        (folder / name).write_bytes(b"")
    with pytest.raises(InputError, match=r"(?s)3 problems.*absent"):
        load([folder / "in.bcf", folder / "in.pgen", folder / "absent.vcf"])


def test_a_failed_import_keeps_the_store_that_was_there(folder, load):
    store = load(folder / "in.bed")
    edit(folder / "in.vcf", lambda content: content[:-300])
    with pytest.raises(InputError, match="record after 2:"):
        load(folder / "in.vcf")
    assert_holds(open_store(store.url), PANEL)
