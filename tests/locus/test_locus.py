import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwfm
from tests.finemapping import loci
from tests.reference.finemapping import NaivePosterior

PAPER = Path(__file__).parents[2] / "configs" / "paper.toml"
NAMES = [f"rs{index}" for index in range(12)]


@pytest.fixture
def locus():
    return loci.plain(0, 12, links=(0.99, -0.9, 0.5))


@pytest.fixture
def files(locus, tmp_path):
    (tmp_path / "z").write_text("".join(map("{} {:.8f}\n".format, NAMES, locus.z, strict=True)))
    np.savetxt(tmp_path / "ld", locus.ld)
    return tmp_path / "z", tmp_path / "ld"


@pytest.mark.parametrize(
    ("name", "cap"), [("one_signal", 3), ("two_signals", 4), ("three_signals", 6)]
)
def test_the_papers_settings_give_caviars_files(name, cap, data, tmp_path):
    stem, out = data / "loci" / name, tmp_path / "out"
    z, ld = f"{stem}.z", f"{stem}.ld"
    gwfm.finemap(z, ld, out=out, config=PAPER, max_causal=cap, exact=True, histogram=True)
    ours, theirs = (pd.read_csv(path, sep="\t") for path in (f"{out}_post", f"{stem}.caviar_post"))
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-5, rtol=0)
    assert_allclose(np.loadtxt(f"{out}_hist"), np.loadtxt(f"{stem}.caviar_hist"), atol=1e-5)
    assert Path(f"{out}_set").read_text() == Path(f"{stem}.caviar_set").read_text()
    assert not gwfm.finemap(z, np.loadtxt(ld).round(4)).notes


@pytest.mark.parametrize(("name", "cause"), [("caviar50", "another panel"), ("ddb1", "flipped")])
def test_contradictory_loci_are_stopped(name, cause, data, tmp_path):
    stem = data / "loci" / name
    with pytest.raises(gwfm.InputError, match=f"(?s)z = .* predict .*Likely cause: .*{cause}"):
        gwfm.finemap(f"{stem}.z", f"{stem}.ld", out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_command_takes_caviars_flags(cli, files, locus, tmp_path):
    (tmp_path / "map").write_text("".join(f"rs{v}\tG{v // 3}\n" for v in range(12)))
    (tmp_path / "priors").write_text("rs3 0.2\n")
    printed = cli(
        *("locus", "-z", files[0], "-l", files[1], "-o", "out", "-c", 3, "-r", 0.9, "-g", 0.02),
        *("-f", 1, "--prior-variance", 9, "--gene-map", "map", "--priors", "priors"),
        cwd=tmp_path,
    ).stdout
    naive = NaivePosterior(locus.z, locus.ld, 3, np.where(np.arange(12) == 3, 0.2, 0.02), 9)
    post = pd.read_csv(tmp_path / "out_post", sep="\t")
    assert_allclose(post.iloc[:, 2], naive.variant_probability, atol=1e-6)
    genes = pd.read_csv(tmp_path / "out_genes.tsv", sep="\t").sort_values("gene")
    expected = naive.gene_probability(np.eye(4)[np.arange(12) // 3])
    assert_allclose(genes["probability"], expected, atol=1e-6)
    assert json.loads((tmp_path / "out_summary.json").read_text())["settings"]["rho"] == 0.9
    assert "Gene set: " in printed


def test_only_our_own_results_are_replaced(files, tmp_path):
    gwfm.finemap(*files, out=tmp_path / "a", histogram=True)
    gwfm.finemap(*files, out=tmp_path / "a")
    assert not (tmp_path / "a_hist").exists()
    for theirs in ("a_hist", "b_post"):
        (tmp_path / theirs).write_text("precious")
        with pytest.raises(gwfm.InputError, match=f"would overwrite {theirs}"):
            gwfm.finemap(*files, out=tmp_path / theirs[0], histogram=True)
        assert (tmp_path / theirs).read_text() == "precious"


def test_files_arrays_and_labelled_frames_agree(files, locus):
    shuffled = pd.DataFrame(locus.ld, NAMES, NAMES).iloc[::-1, ::-1]
    expected = gwfm.finemap(*files).variants
    for result in (
        gwfm.finemap(list(locus.z), locus.ld, variants=NAMES),
        gwfm.finemap(pd.Series(locus.z, NAMES), shuffled),
    ):
        pd.testing.assert_frame_equal(result.variants, expected, atol=1e-6)


def test_wald_statistics_are_converted_given_the_sample_size(locus):
    df = 199
    wald = locus.z * np.sqrt((df - 1) / (df - locus.z**2))
    naive = NaivePosterior(locus.z, locus.ld, 3, 0.01, 40, df=df)
    options = {"samples": df + 1, "max_causal": 3, "gamma": 0.01, "prior_variance": 40}
    for z, statistic in ((wald, None), (wald, "wald"), (locus.z, "score")):
        result = gwfm.finemap(z, locus.ld, statistic=statistic, **options)
        assert_allclose(result.variants["probability"], naive.variant_probability, atol=1e-9)


def test_variants_without_ld_or_z_are_dropped_and_named(locus):
    z, ld = locus.z.copy(), locus.ld
    ld[2] = ld[:, 2] = ld[4] = ld[:, 4] = z[7] = np.nan
    ld[4, 4] = 1
    result = gwfm.finemap(z, ld, variants=NAMES, priors=np.linspace(0.01, 0.1, 12))
    kept = np.delete(np.arange(12), [2, 4, 7])
    clean = gwfm.finemap(z[kept], ld[np.ix_(kept, kept)], priors=np.linspace(0.01, 0.1, 12)[kept])
    assert result.dropped == ["rs2", "rs4", "rs7"]
    assert list(result.variants.index) == list(kept)
    assert_allclose(result.variants["probability"], clean.variants["probability"])


def changed(matrix, value, *cells):
    for cell in cells:
        matrix[cell] = value
    return matrix


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda ld: ld[:-1, :-1], "12 variants, but ld is 11 x 11"),
        (lambda ld: changed(ld, -0.99, (9, 1)), "not symmetric: r of rs1 with rs9"),
        (np.tril, "not symmetric"),
        (lambda ld: changed(ld, np.nan, (1, 3), (3, 1)), "nan for rs1 with rs3"),
        (lambda ld: changed(ld, 1.4, (1, 3), (3, 1)), "1.4 for rs1 with rs3"),
        (lambda ld: ld * 0.4, "not covariances"),
        (lambda ld: ld * np.nan, "No variant is left"),
        (np.square, "r-squared"),
    ],
)
def test_faulty_ld_is_refused_with_its_cause(spoil, message, locus):
    with pytest.raises(gwfm.InputError, match=message):
        gwfm.finemap(locus.z, spoil(locus.ld), variants=NAMES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"other": 0.1}}, "none of its variants"),
        ({"priors": np.full(12, 2.0)}, "not a prior probability"),
        ({"priors": np.zeros(12)}, "a prior of 0"),
        ({"gene_map": {"other": "A"}}, "none of its variants"),
        ({"candidate_genes": ["A"]}, "needs --gene-map"),
        ({"gene_map": {"rs1": "A"}, "candidate_genes": ["B"]}, "no candidate"),
        ({"samples": 20, "statistic": "score"}, "no score statistic"),
        ({"rho": 95}, "--rho"),
    ],
)
def test_faulty_options_are_refused_with_their_cause(options, message, locus):
    with pytest.raises(gwfm.InputError, match=message):
        gwfm.finemap(locus.z, locus.ld, variants=NAMES, **options)
