import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from gwfm.errors import InputError
from gwfm.io.samples.kinship import kinship_files, open_kinship
from gwfm.store.genotypes.source import Samples
from tests.genotypes.panels import as_bed, make_panel

IDS = list("abcdef")
SAMPLES = Samples(IDS, IDS, 6)
MATRIX = np.cov(np.random.default_rng(0).normal(size=(6, 30))).astype(np.float32)


def read_kinship(url, samples):
    return open_kinship(url, samples).read(samples.count)


def write_grm(prefix, matrix, names, dtype="<f4"):
    matrix[np.tril_indices(len(matrix))].astype(dtype).tofile(f"{prefix}.grm.bin")
    prefix.with_suffix(".grm.id").write_text("".join(f"{name}\n" for name in names))
    return f"{prefix}.grm.bin"


def test_matrices_from_gemma_and_plink2(shell, tmp_path):
    panel = make_panel({"1": 200}, n_samples=40)
    panel.dosages = np.nan_to_num(panel.dosages)
    as_bed(panel, tmp_path / "in")
    np.savetxt(tmp_path / "trait.txt", np.arange(40.0))
    (tmp_path / "frequencies.txt").write_text(
        "#ID REF ALT ALT_FREQS\n"
        + "".join(
            f"{v.variant} {v.other_allele} {v.effect_allele} {x.mean() / 2:.8f}\n"
            for v, x in panel.rows()
        )
    )
    shell(tmp_path, "gemma -bfile in -p trait.txt -gk 1 -outdir . -o k")
    for option in ("--make-grm-bin", "--make-rel square"):
        shell(tmp_path, f"plink2 --bfile in --read-freq frequencies.txt {option} --out k")
    samples = Samples(panel.samples, panel.samples, 40)
    frequency = panel.dosages.mean(axis=1, keepdims=True) / 2
    centred = panel.dosages - 2 * frequency
    scaled = centred / np.sqrt(2 * frequency * (1 - frequency))
    for name, x in {"k.cXX.txt": centred, "k.grm.bin": scaled, "k.rel": scaled}.items():
        np.testing.assert_allclose(
            read_kinship(str(tmp_path / name), samples), x.T @ x / 200, atol=1e-5
        )


@settings(max_examples=25)
@given(
    order=st.permutations(range(6)),
    genotyped=st.lists(st.sampled_from("abcdefgh"), min_size=3, unique=True),
)
def test_a_grm_is_joined_by_id(tmp_path_factory, order, genotyped):
    prefix = tmp_path_factory.mktemp("grm") / "k"
    url = write_grm(prefix, MATRIX[np.ix_(order, order)], [f"0\t{IDS[i]}" for i in order])
    samples = Samples(genotyped, None, len(genotyped))
    rows = ["abcdefgh".index(name) for name in genotyped]
    expected = np.pad(MATRIX, (0, 2), constant_values=np.nan)[np.ix_(rows, rows)]
    np.testing.assert_array_equal(read_kinship(url, samples), expected)
    assert open_kinship(url, samples).coverage(samples.count).tolist() == [row < 6 for row in rows]


def test_a_grm_by_prefix_and_with_family_ids(tmp_path):
    url = write_grm(tmp_path / "k", MATRIX, [f"{family} 1" for family in IDS])
    for name in ("k", "k.grm", "k.grm.id", "k.grm.N.bin"):
        assert kinship_files(str(tmp_path / name)) == [url, str(tmp_path / "k.grm.id")]
    for samples in (
        Samples(["1"] * 6, IDS[::-1], 6),
        Samples([f"{x}_1" for x in IDS[::-1]], None, 6),
    ):
        np.testing.assert_array_equal(read_kinship(url, samples), MATRIX[::-1, ::-1])


def test_compressed_text_with_commas(tmp_path):
    with gzip.open(tmp_path / "k.csv.gz", "wb") as handle:
        np.savetxt(handle, MATRIX, delimiter=",", newline="\r\n")
    np.testing.assert_array_equal(
        read_kinship(str(tmp_path / "k.csv.gz"), Samples(None, None, 6)), MATRIX
    )


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (MATRIX[:5, :5], "5 samples, but the genotypes have 6"),
        (MATRIX[:5], "has 5 rows"),
        (MATRIX[:0], "is empty"),
        (np.triu(MATRIX), "not symmetric"),
        (np.where(np.eye(6), np.nan, MATRIX), "missing or infinite"),
        (1 - np.eye(6), "distances"),
    ],
)
def test_bad_text_matrix(tmp_path, matrix, message):
    np.savetxt(tmp_path / "k.txt", matrix)
    with pytest.raises(InputError, match=message):
        read_kinship(str(tmp_path / "k.txt"), SAMPLES)


@pytest.mark.parametrize(
    ("names", "dtype", "message"),
    [
        (IDS, "<f8", "float64"),
        ([*IDS, "g"], "<f4", "truncated"),
        (list("uvwxyz"), "<f4", "are u, v.*genotypes have a, b"),
        (list("abcdea"), "<f4", "several samples are named a"),
    ],
)
def test_bad_grm(tmp_path, names, dtype, message):
    with pytest.raises(InputError, match=message):
        open_kinship(write_grm(tmp_path / "k", MATRIX, names, dtype), SAMPLES)


LABELLED = pd.DataFrame(MATRIX, IDS, IDS).iloc[::-1, ::-1]


@pytest.mark.parametrize(
    "content",
    [
        LABELLED.to_csv(),
        LABELLED.to_csv(sep=" ", index_label=False),
        LABELLED.to_csv(header=False),
        LABELLED.to_csv(index=False),
        LABELLED.stack().to_csv(sep="\t", header=False),
        LABELLED.where(np.tri(6, dtype=bool)).stack().dropna().to_csv(header=False),
    ],
    ids=["r", "write.table", "gapit", "columns", "pairs", "half of the pairs"],
)
def test_names_in_the_matrix_are_joined(tmp_path, content):
    (tmp_path / "k.txt").write_text(content)
    np.testing.assert_allclose(read_kinship(str(tmp_path / "k.txt"), SAMPLES), MATRIX, atol=1e-6)


@pytest.mark.parametrize(
    ("option", "name"),
    [("square zs", "k.rel.zst"), ("triangle", "k.rel"), ("square0", "k.rel"), ("bin", "k.rel.bin")],
)
def test_every_layout_of_plinks_matrix_is_joined_by_id(shell, tmp_path, option, name):
    panel = make_panel({"1": 200}, n_samples=60)
    as_bed(panel, tmp_path / "in")
    shell(tmp_path, f"plink2 --bfile in --make-rel {option} --out k")
    shell(tmp_path, "plink2 --bfile in --make-rel square --out plain")
    read = read_kinship(str(tmp_path / name), Samples(panel.samples[::-1], None, 60))
    np.testing.assert_allclose(read[::-1, ::-1], np.loadtxt(tmp_path / "plain.rel"), atol=1e-5)
