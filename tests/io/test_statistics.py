import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from gwfm.errors import InputError
from gwfm.io.statistics.exported import write_exported
from gwfm.io.statistics.ld import read_ld
from gwfm.io.statistics.summary import read_statistics

# The header, a row with beta {b}, whether it is a Wald statistic, and the sample size.
FORMATS = {
    "caviar": ("", "{id} {z}", False, None),
    "caviar with a title": ("HDL locus", "{id} {z}", False, None),
    "z with a header": ("SNP Z-score", "{id} {z}", False, None),
    "finemap": (
        "rsid chromosome position allele1 allele2 maf beta se",
        "{id} 1 100 A G 0.2 {b} 0.25",
        True,
        None,
    ),
    "gemma": (
        "chr rs ps n_miss allele1 allele0 af beta se logl_H1 l_remle p_wald",
        "1 {id} -9 3 A G 0.2 {b} 2.5e-01 -1e3 4.3 0.1",
        True,
        None,
    ),
    "plink 2": (
        "#CHROM POS ID REF ALT A1 TEST OBS_CT BETA SE T_STAT P ERRCODE",
        "1 100 {id} G A A ADD 500 {b} 0.25 {z} 0.1 .\n1 100 {id} G A A sex 500 9 1 9 0.1 .",
        True,
        500,
    ),
    "plink 2 logistic": (
        "#CHROM POS ID REF ALT A1 TEST OBS_CT OR LOG(OR)_SE P",
        "1 100 {id} G A A ADD 500 {ratio} 0.25 0.1",
        True,
        500,
    ),
    "regenie": (
        "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA",
        "1 100 {id} G A 0.2 500 ADD {b} 0.3 {chisq} 1 NA",
        False,
        500,
    ),
    "regenie htp, binary": (
        "Name Chr Pos Ref Alt Effect LCI_Effect Pval AAF Num_Controls Info",
        "{id} 1 100 G A {ratio} 1 {p} 0.2 900 MAC=5",
        False,
        None,
    ),
    "regenie htp, with an allelic odds ratio": (
        "Name Chr Pos Ref Alt Effect LCI_Effect Pval AAF Num_Controls Info",
        "{id} 1 100 G A 1.1 1 {p} 0.2 900 REGENIE_BETA={b}",
        False,
        None,
    ),
    "regenie htp, quantitative": (
        "Name Chr Pos Ref Alt Effect LCI_Effect Pval AAF Num_Controls Info",
        "{id} 1 100 G A {b} 1 {p} 0.2 NA MAC=5",
        False,
        None,
    ),
    "saige": (
        "CHR POS MarkerID Allele1 Allele2 BETA SE Tstat var p.value N",
        "1 100 {id} G A {b} 0.25 77 9 {p} 500",
        False,
        500,
    ),
    "cojo": (
        "Chr SNP bp refA freq b se p n freq_geno bC bC_se pC",
        "1 {id} 100 A 0.2 9 1 0.1 500.125 0.2 {b} 0.25 {p}",
        False,
        500,
    ),
    "plink meta-analysis": (
        "CHR BP SNP A1 A2 N P P(R) OR OR(R) Q I",
        "1 100 {id} A G 3 {p} 0.5 {ratio} 1 0.5 0",
        False,
        None,
    ),
    "gwas-ssf without errors": (
        "rsid effect_allele beta odds_ratio standard_error p_value",
        "{id} A #NA {ratio} #NA {p}",
        False,
        None,
    ),
    "gcta": ("Chr SNP bp A1 A2 Freq b se p", "1 {id} 100 A G 0.2 {b} 0.25 0.1", False, None),
    "gwas-ssf": (
        "chromosome base_pair_location effect_allele other_allele hazard_ratio standard_error "
        "effect_allele_frequency p_value rsid variant_id n",
        "1 100 A G {ratio} 0.25 #NA 0.1 #NA {id} 500",
        True,
        500,
    ),
}


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_z(write, form, separator):
    header, row, is_wald, n_samples = FORMATS[form]
    z = {"rs1": 2.0, "rs2": np.nan, "rs3": -5.0}
    lines = [
        row.format(id=name, z=x, b=x / 4, ratio=np.exp(x / 4), chisq=x**2, p=2 * norm.sf(abs(x)))
        for name, x in z.items()
    ]
    content = "\n".join([header, *lines]).replace("nan", "NA").replace(" ", separator)
    statistics = read_statistics(write(content))
    assert statistics.variants == list(z)
    np.testing.assert_allclose(statistics.z, list(z.values()))
    assert (statistics.is_wald, statistics.n_samples) == (is_wald, n_samples)
    stated = {"A1", "allele0", "ALLELE0", "effect_allele", "Alt", "Allele2", "refA"} & set(
        header.split()
    )
    assert statistics.effect_alleles == (["A"] * 3 if stated else None)


def test_z_from_the_sign_and_a_p_value(write):
    content = "chr pos beta neg_log_10_p_value\n1 5 -1 1.30103\n1 9 2 400\n"
    statistics = read_statistics(write(content))
    assert statistics.variants == ["1:5", "1:9"]
    np.testing.assert_allclose(statistics.z, [-1.96, 42.83], atol=0.01)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("chr rs ps logl_H1 p_lrt\n1 a1 5 1.5 0.1\n", "-lmm 1"),
        ("variant prior\nrs1 0.01\n", "no signed statistic"),
        ("snp p\nrs1 0.01\n", "no signed statistic"),
        ("ID TEST BETA SE\nrs1 DOM 1 1\n", "only DOM"),
        ("snp beta se\nrs1 0.1 -2\n", "line 2: '-2' in se cannot be negative"),
        ("rs1 1.5\nrs2 high\nrs3 2\n", "line 2: 'high'"),
        ("snp beta se p\nrs1 0.1 0.1 0.3\nrs2 0.9 0 0\n", "line 3: '0' in p leaves no z"),
        ("snp beta se\nrs1 0.1 0.1\nrs2 0.9 0.000\n", "line 3: '0.000' in se leaves no z"),
        ("rs1 NA\n", "no usable statistic"),
        ("1 0 0\n0 1 0\n0 0 1\n", "looks like an LD matrix"),
    ],
)
def test_statistics_that_give_no_z(write, content, message):
    with pytest.raises(InputError, match=message):
        read_statistics(write(content))


def test_each_row_gives_what_it_has(write):
    content = "snp beta se p\na 1 0.5 0.05\nb -1 0 1e-400\nc 1 inf NA\nd 1 Inf 1\ne 1 1 0.3\n"
    z = read_statistics(write(content)).z
    np.testing.assert_allclose(z, [2, -42.83, np.nan, 0, 1], atol=0.01)


def test_what_plink2_really_writes(tmp_path, program):
    command = "--dummy 80 12 0 scalar-pheno --seed 1 --glm allow-no-covars --threads 1 --out"
    subprocess.run([program("plink2"), *command.split(), tmp_path / "a"], check=True)
    path = tmp_path / "a.PHENO1.glm.linear"
    statistics, theirs = read_statistics(str(path)), pd.read_table(path)
    np.testing.assert_allclose(statistics.z, theirs["T_STAT"], rtol=1e-4)
    assert (statistics.effect_alleles, statistics.n_samples) == (theirs["A1"].tolist(), 80)


NAMES = ["rs1", "rs2", "rs3"]
LD = pd.DataFrame([[1, -0.5, np.nan], [-0.5, 1, 0.25], [np.nan, 0.25, 1]], NAMES, NAMES)


@pytest.mark.parametrize(
    "content",
    [
        LD.to_csv(sep="\t", header=False, index=False, na_rep="nan"),
        LD.to_csv(sep=";", decimal=",", header=False, index=False),
        LD.to_csv(index=False),
        LD.to_csv(sep=" ", index_label=False, na_rep="NA"),
        LD.iloc[::-1, ::-1].to_csv(),
        pd.DataFrame(LD.to_numpy()).to_csv(),
    ],
)
def test_ld_with_and_without_labels(write, content):
    np.testing.assert_array_equal(read_ld(write(content), NAMES).values, LD)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 0.5 0\n0.5 1 0\n", "2 rows and 3 columns"),
        ("1 0.5 0\n0.5 1 0\n0 0", "line 3: expected 3 fields"),
        ("1 0.5\n0.5 x\n", "line 2: 'x' in column 2 is not a correlation"),
        ("SNP_A SNP_B R\nrs1 rs2 0.5\n", "lists pairs"),
        (LD.iloc[:2, :2].to_csv(), "lacks rs3"),
        (LD.iloc[::-1].to_csv(), "different orders"),
    ],
)
def test_broken_ld(write, content, message):
    with pytest.raises(InputError, match=message):
        read_ld(write(content), NAMES)


@pytest.mark.parametrize("shape", ["triangle", "square0"])
def test_plinks_triangles(tmp_path, program, write, shape):
    for name in ("square", shape):
        command = f"--dummy 80 12 0 --seed 1 --r {name} --out"
        subprocess.run([program("plink1.9"), *command.split(), tmp_path / name], check=True)
    expected = np.loadtxt(tmp_path / "square.ld")
    np.testing.assert_array_equal(read_ld(str(tmp_path / f"{shape}.ld")).values, expected)
    upper = "".join(",".join(map(str, row[i:])) + "\n" for i, row in enumerate(expected))
    np.testing.assert_array_equal(read_ld(write(upper)).values, expected)


def test_exported_ld_is_the_text_that_printf_gives(tmp_path):
    ld = np.corrcoef(np.random.default_rng(0).normal(size=(400, 5))).clip(-1, 1)
    ld[0, 1:5] = -1, 0, -1e-12, 0.999999999
    sites = {"variant": [f"v{row}" for row in range(400)], "chrom": "1", "position": 1}
    alleles = {"effect_allele": "A", "other_allele": "G", "frequency": 0.3, "z": 1.0}
    write_exported(str(tmp_path / "x"), pd.DataFrame(sites | alleles), np.ones(400), ld, 100)
    np.savetxt(tmp_path / "naive", ld, fmt="%.8f")
    assert (tmp_path / "x.ld").read_bytes() == (tmp_path / "naive").read_bytes()
