import re

import numpy as np
import pytest
from hypothesis import given, strategies as st

from gwfm.errors import InputError
from gwfm.io.samples.design import trait_design
from gwfm.io.samples.phenotypes import read_columns, read_study
from gwfm.store.genotypes.source import Samples

N = 24
IDS = [f"m{index}" for index in range(N)]
SAMPLES = Samples(IDS, IDS, N)
HDL, AGE = np.random.default_rng(1).uniform(1, 3, (2, N)).round(2).tolist()
SEX = ["F", "M"] * (N // 2)


def rows(*columns, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def table(**columns):
    return rows(*([name, *values] for name, values in columns.items()))


def first(values, *replacements):
    return [*replacements, *values[len(replacements) :]]


@pytest.fixture
def study(write):
    def read(content, samples=SAMPLES, covariates=None, name="traits.txt", **options):
        covariates = covariates and write(covariates, "covariates.txt")
        return read_study(samples, write(content, name), covariates=covariates, **options)

    return read


LAYOUTS = {
    "id last": table(HDL=HDL, Sample_ID=IDS),
    "id of an unknown name": table(HDL=HDL, Tiernummer=IDS),
    "id in capitals": table(id=[name.upper() for name in IDS], HDL=HDL),
    "plink": table(FID=["f"] * N, iid=IDS, HDL=HDL),
    "plink 2": "#" + table(FID=IDS, IID=IDS, PAT=[0] * N, MAT=[0] * N, SEX=[1, 2] * 12, HDL=HDL),
    "plink without a header": rows(range(N), IDS, HDL, separator=" "),
    "renamed fam": rows(IDS, IDS, [0] * N, [0] * N, [1, 2] * 12, HDL),
    "ids without a header": rows(IDS, HDL),
    "gemma": rows(HDL),
    "row numbers from R": rows(["", *range(1, N + 1)], ["id", *IDS], ["HDL", *HDL], separator=","),
    "exact copy of a row": table(id=[*IDS, IDS[0]], HDL=[*HDL, HDL[0]]),
    "text and sex": table(id=IDS, sex=[1, 2] * 12, coat=SEX, HDL=HDL),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_one_trait(study, layout):
    assert study(LAYOUTS[layout]).traits.to_numpy().T.tolist() == [HDL]


@given(order=st.permutations(range(N)), kept=st.integers(10, N), strangers=st.integers(0, 5))
def test_rows_are_joined_by_id(tmp_path_factory, order, kept, strangers):
    order = order[:kept]
    ids = [f"x{index}" for index in range(strangers)] + [IDS[index] for index in order]
    path = tmp_path_factory.mktemp("join") / "traits.tsv"
    path.write_text(table(IID=ids, HDL=[9.5] * strangers + [HDL[index] for index in order]))
    result = read_study(SAMPLES, str(path))
    expected = [HDL[index] if index in order else np.nan for index in range(N)]
    np.testing.assert_array_equal(result.traits["HDL"], expected)
    assert result.counts["phenotype rows"] == kept + strangers
    assert result.counts["phenotype rows with genotypes"] == kept


@pytest.mark.parametrize("header", [True, False])
def test_no_overlap_shows_both_sides_and_is_never_joined_by_order(study, header):
    ids = range(1001, 1001 + N)
    with pytest.raises(InputError, match=r"1001, 1002.*genotypes have m0, m1"):
        study(table(tag=ids, HDL=HDL) if header else rows(ids, ids, HDL))


def test_numeric_ids_stay_text(study):
    ids = [f"{index:03d}" for index in range(N)]
    samples = Samples(ids, None, N)
    assert study(table(id=ids[::-1], HDL=HDL), samples).traits["HDL"].tolist() == HDL[::-1]
    with pytest.raises(InputError, match=r"0 and 000.*leading zeros"):
        study(table(id=range(N), HDL=HDL), samples)


def test_a_count_is_not_taken_for_numeric_ids(study):
    samples = Samples([str(index) for index in range(N)], None, N)
    counts = [index % 5 for index in range(N)]
    assert study(rows(counts, HDL), samples).traits.to_numpy().T.tolist() == [counts, HDL]


def test_two_id_columns_that_disagree_are_refused(study):
    with pytest.raises(InputError, match="both id and sample"):
        study(table(id=IDS, sample=IDS[::-1], HDL=HDL))


def test_replicates_are_refused_unless_asked_for(study):
    with pytest.raises(InputError, match=r"line 26: 'm0' .* also on line 2.*one row"):
        study(table(strain=[*IDS, "m0"], HDL=[*HDL, 7]))


def test_family_ids_tell_repeated_ids_apart(study):
    families, ids = ["a"] * 12 + ["b"] * 12, IDS[:12] * 2
    samples = Samples(ids, families, N)
    content = table(FID=families[::-1], IID=ids[::-1], HDL=HDL[::-1])
    assert study(content, samples).traits["HDL"].tolist() == HDL
    with pytest.raises(InputError, match="several samples named m0"):
        study(table(id=IDS[:12], HDL=HDL[:12]), samples)


@pytest.mark.parametrize("pattern", ["{0}_{0}", "0_{0}"])
def test_vcf_names_from_plink_are_matched(study, pattern):
    samples = Samples([pattern.format(name) for name in IDS], None, N)
    assert study(table(IID=IDS, HDL=HDL), samples).traits["HDL"].tolist() == HDL


def test_gemma_files_need_a_row_for_each_sample(study):
    samples, weights = Samples(None, None, N), list(range(200, 200 + N))
    result = study(rows(weights, HDL), samples, covariates=rows([1] * N, AGE))
    assert result.traits.to_dict("list") == {"PHENO1": weights, "PHENO2": HDL}
    assert result.covariates.to_dict("list") == {"COVAR2": AGE}
    with pytest.raises(InputError, match="23 rows, but there are 24"):
        study(rows(HDL[1:]), samples)


def test_minus_nine_is_missing_in_plink_files(study):
    values = first(HDL, -9)
    fam = rows(IDS, IDS, IDS[::-1], [0] * N, [1] * N, values, AGE)
    assert study(fam, name="mice.fam").traits.count().to_dict() == {"PHENO1": N - 1, "PHENO2": N}
    content = table(FID=IDS, IID=IDS, HDL=values)
    assert study(content).traits["HDL"].count() == N - 1
    assert study(content, missing="none").traits["HDL"][0] == -9


@pytest.mark.parametrize("code", [-9, -999, 9999])
def test_elsewhere_a_code_needs_the_option(study, code):
    content = table(IID=IDS, HDL=first(HDL, code))
    with pytest.raises(InputError, match=f"line 2: .*--missing={code}.*--missing none"):
        study(content)
    assert np.isnan(study(content, missing=str(code)).traits["HDL"][0])
    assert study(content, missing="none").traits["HDL"][0] == code


def test_minus_nine_among_its_neighbours_is_a_value(study):
    assert study(table(IID=IDS, change=range(-12, 12))).traits["change"].count() == N


def test_case_control_coding_is_only_for_plink_files(study):
    columns = {"status": [1, 2, 0] * 8, "albino": [0, 1] * 12}
    traits = study(table(FID=IDS, IID=IDS, **columns)).traits
    np.testing.assert_array_equal(traits["status"], [0, 1, np.nan] * 8)
    assert traits["albino"].tolist() == columns["albino"]
    assert study(table(**{"#IID": IDS}, **columns)).traits.equals(traits)
    with pytest.raises(InputError, match=r"only 0, 1 and 2.*--missing 0.*--missing none"):
        study(table(IID=IDS, **columns))
    assert study(table(IID=IDS, **columns), missing="none").traits.to_dict("list") == columns
    assert study(table(id=IDS, pups=columns["status"])).traits["pups"].count() == N


@pytest.mark.parametrize("word", ["ND", "<0.1", "#DIV/0!", "inf", "none"])
@pytest.mark.parametrize("covariates", [[], ["age"]])
def test_a_stray_word_neither_hides_a_trait_nor_makes_a_factor(study, word, covariates):
    content = table(id=IDS, HDL=HDL, age=first(AGE, word))
    with pytest.raises(InputError, match=r"line 2: .* in age is not a number.*--missing"):
        study(content, covariate_names=covariates)
    result = study(content, covariate_names=covariates, missing=[word])
    assert (result.covariates if covariates else result.traits)["age"].count() == N - 1


def test_columns_left_out_or_suspect_are_logged(study, caplog):
    result = study(table(id=IDS, HDL=HDL, age=AGE, coat=SEX, unused=["NA"] * N, dose=[1] * N))
    assert list(result.traits) == ["HDL", "age"]
    for part in ("coat (text)", "unused (fewer", "dose (constant)", "Analysed as traits: age"):
        assert part in caplog.text


def test_a_named_trait_may_be_yes_and_no_but_no_other_text(study):
    content = table(id=IDS, sick=["Yes", "no"] * 12, coat=SEX)
    assert study(content, traits=["SICK"]).traits["sick"].tolist() == [1, 0] * 12
    with pytest.raises(InputError, match=r"coat holds text \(F, M\)"):
        study(content, traits=["coat"])


def test_all_problems_come_at_once(study):
    with pytest.raises(InputError, match=r"(?s)3 problems.*named sexx.*mean HDL\?.*'x' in age"):
        content = table(id=IDS, HDL=HDL, age=first(AGE, "x"))
        study(content, traits=["HDLC", "age"], covariate_names=["sexx"])


def test_labels_are_merged_where_case_cannot_matter(write):
    content = table(
        id=IDS, sex=first(SEX, "f"), diet=["Chow", "chow", "none"] * 8, locus=["Aa", "AA"] * 12
    )
    frame = read_columns(SAMPLES, write(content), ["sex", "diet", "locus"])
    assert frame.nunique().tolist() == [2, 2, 2]


def test_design_has_an_intercept_and_a_column_for_each_further_level(study):
    covariates = table(id=IDS, sex=SEX, age=first(AGE, 2, "NA"), batch=[1, 2, 3] * 8)
    content = table(id=IDS, HDL=first(HDL, "NA"))
    design = trait_design(study(content, covariates=covariates, categorical=["batch"]), "HDL")
    assert design.covariate_names == ["intercept", "sex=M", "age", "batch=2", "batch=3"]
    assert design.samples.tolist() == list(range(2, N))
    assert (design.values * design.unit).tolist() == HDL[2:]
    assert design.covariates[:2].tolist() == [[1, 0, AGE[2], 0, 1], [1, 1, AGE[3], 0, 0]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"weeks": AGE, "sex": SEX, "days": [7 * x for x in AGE]},
            "days is collinear with weeks\\.",
        ),
        ({"sex": SEX, "cage": list("abcd") * 6}, "cage is collinear with sex"),
        ({"tag": first([f"t{index}" for index in range(N)], "t1")}, "tag has 23 levels in 24"),
        ({"age": ["NA"] * N}, "age has 0"),
    ],
)
def test_useless_covariates_are_named(study, columns, message):
    with pytest.raises(InputError, match=message):
        study(table(id=IDS, HDL=HDL), covariates=table(id=IDS, **columns))


@pytest.mark.parametrize("value", [0.1, "here"])
def test_a_constant_covariate_is_left_out(study, value, caplog):
    result = study(table(id=IDS, HDL=HDL), covariates=table(id=IDS, age=AGE, site=[value] * N))
    assert trait_design(result, "HDL").covariate_names == ["intercept", "age"]
    assert "site" in caplog.text


def test_a_covariate_that_is_redundant_for_one_trait_is_dropped_for_it_alone(study):
    litter = [value if sex == "F" else "NA" for value, sex in zip(HDL, SEX, strict=True)]
    covariates = table(id=IDS, sex=SEX, dose=[0, 1, 0, 2] * 6, room=list("aaabbbbc") * 3)
    result = study(table(id=IDS, HDL=HDL, litter=litter), covariates=covariates)
    assert trait_design(result, "HDL").dropped == []
    design = trait_design(result, "litter")
    assert (design.dropped, design.covariate_names) == (["sex", "dose"], ["intercept", "room=b"])


def test_a_trait_that_cannot_be_fitted_is_refused(study):
    content = table(id=IDS, flat=[1] * N, rare=first(["NA"] * N, 1, 2), days=[7 * x for x in AGE])
    covariates = table(id=IDS, sex=SEX, age=AGE)
    result = study(content, traits=["flat", "rare", "days"], covariates=covariates)
    for trait, message in [("flat", "is 1 in all"), ("rare", "Only 2"), ("days", "covariate age,")]:
        with pytest.raises(InputError, match=message):
            trait_design(result, trait)


def fam_samples(path):
    ids = [line.split()[1] for line in path.read_text().splitlines()]
    return Samples(ids, ids, len(ids))


def test_real_mice(data):
    def read(*names):
        files = {"phenotypes": "hs.pheno.tsv", "covariates": "hs.covar.tsv"}
        files = {key: str(data / "mouse_hs" / name) for key, name in files.items()}
        return read_study(fam_samples(data / "mouse_hs/hs.fam"), **files, covariate_names=names)

    mice = read("sex")
    shapes = {trait: trait_design(mice, trait).covariates.shape for trait in mice.traits}
    assert (len(shapes), shapes["HDL"]) == (21, (1594, 2))
    with pytest.raises(InputError, match="Albino is determined by the covariate coat_colour,"):
        trait_design(read("sex", "coat_colour"), "Albino")


def test_real_arabidopsis(data):
    folder = data / "arabidopsis"
    plants = read_study(fam_samples(folder / "atwell.fam"), str(folder / "atwell.pheno.tsv"))
    sizes = {trait: len(trait_design(plants, trait).samples) for trait in plants.traits}
    assert (len(sizes), sizes["avrRpm1"], sizes["Na23"]) == (107, 84, 93)


@pytest.mark.parametrize("title", ["", "HDL\n"])
def test_a_lone_column_with_decimal_commas_is_not_read_as_two(study, title):
    with pytest.raises(InputError, match="one number with a decimal comma, or two columns"):
        study(title + rows(f"{value - 2:.2f}".replace(".", ",") for value in HDL))


def test_two_columns_without_ids_may_have_commas_between_them(study):
    assert study(rows(HDL, AGE, separator=",")).traits["PHENO2"].tolist() == AGE


def test_ids_that_r_respelled_are_matched(study):
    ids = [f"{index}B" if index % 2 else f"line-{index}" for index in range(N)]
    respelled = [f"X{name}" if name[0].isdigit() else name.replace("-", ".") for name in ids]
    result = study(table(id=respelled[::-1], HDL=HDL[::-1]), Samples(ids, None, N))
    assert result.traits["HDL"].tolist() == HDL


@pytest.mark.parametrize(
    ("real", "saved"), [("1-1", "1-Jan"), ("1E2", "1.00E+02"), ("204501230045", "2.04501E+11")]
)
def test_ids_that_excel_converted_stop_the_run(study, real, saved):
    with pytest.raises(InputError, match=re.escape(saved)):
        study(table(id=first(IDS, saved), HDL=HDL), Samples(first(IDS, real), None, N))


def test_a_row_with_an_id_alone_has_no_value(study):
    content = table(id=IDS, HDL=HDL).replace(f"m3\t{HDL[3]}", "m3")
    assert study(content).traits["HDL"].isna().tolist() == [index == 3 for index in range(N)]


def test_samples_in_columns(study):
    content = "".join(
        "\t".join(map(str, row)) + "\n" for row in (["id", *IDS], ["HDL", *HDL], ["age", *AGE])
    )
    assert study(content).traits.to_dict("list") == {"HDL": HDL, "age": AGE}


def test_a_factor_that_tassel_declares(study):
    body = table(Taxa=IDS, block=[1, 2, 3] * 8, age=AGE)
    result = study(
        table(id=IDS, HDL=HDL), covariates="<Phenotype>\ntaxa\tfactor\tcovariate\n" + body
    )
    assert trait_design(result, "HDL").covariate_names == ["intercept", "block=2", "block=3", "age"]


def test_a_stray_spelling_of_a_label_is_named(study, caplog):
    sites = first(["West", "East"] * 12, "West.")
    study(table(id=IDS, HDL=HDL), covariates=table(id=IDS, site=sites))
    assert "West." in caplog.text


def test_a_skipped_row_is_logged(study, caplog):
    with caplog.at_level("INFO"):
        assert study(table(id=IDS, HDL=HDL) + "Mean\t2\n").traits["HDL"].tolist() == HDL
    assert "Mean" in caplog.text
