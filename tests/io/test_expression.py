import numpy as np
import pandas as pd
import pytest

from gwfm.errors import InputError
from gwfm.io.samples import expression
from gwfm.io.samples.columns import MissingCodes
from gwfm.io.samples.phenotypes import read_study
from gwfm.store.genotypes.source import Samples

VALUES = [[0.25, 1.5, np.nan], [12.0, 0.0, 3.75], [7.5, 2.0, 1.0]]
NAMES = ["ENSG01.4", "ENSG02.1_5_9", "ENSG02.1_20_30"]
BED = pd.DataFrame(
    {"#chr": "chr2", "start": [99_999, 5, 20], "end": [100_000, 9, 30], "id": NAMES}
).join(pd.DataFrame(VALUES, columns=["101", "102", "103"]))


def text(table=BED, **options):
    return table.to_csv(**{"sep": "\t", "index": False, "na_rep": "NA"} | options)


def with_columns(**columns):
    return text(BED.iloc[:, :4].assign(**columns).join(BED.iloc[:, 4:]))


def read(url, traits=(), missing=None):
    assert expression.is_expression_bed(url)
    return expression.read_expression(url, traits, MissingCodes.parse(missing))


SAVED = {
    "plain": text(),
    "windows": "\ufeff" + text(lineterminator="\r\n") + "\t\t\t\r\n",
    "commas": text(sep=","),
    "spaces": text(sep=" "),
    "padded": text().replace("\t", " \t "),
    "decimal commas": text(sep=";", decimal=","),
    "title": "Liver, 2024\n\n" + text(),
    "comments": "## made by a pipeline\n" + text().replace("#chr", "# chr"),
    "R's names, quoted": text(BED.rename(columns={"#chr": "X.chr"}), quoting=2),
    "R's row names": text(BED.rename(columns={"#chr": "seqnames"}), index=True, index_label=False),
    "R's round numbers": text().replace("100000", "1e+05"),
    "pandas' index": text(index=True),
    "id first": text(BED[["id", *BED.columns.drop("id")]]),
    "strand alone": with_columns(strand="-"),
    "numbered groups": with_columns(gid=[7, 8, 8], strd=["+", "-", "."]),
    "symbols": with_columns(symbol="APOE", biotype="protein_coding"),
}


@pytest.mark.parametrize("block", [1 << 23, 100])
@pytest.mark.parametrize("kind", SAVED)
def test_a_bed_reads_alike_however_it_is_saved(write, monkeypatch, kind, block):
    monkeypatch.setattr(expression, "_BLOCK_CHARACTERS", block)
    bed = read(write(SAVED[kind]))
    assert bed.samples == ["101", "102", "103"] and bed.places.index.tolist() == NAMES
    assert bed.places.iloc[0].tolist()[:3] == ["chr2", 100_000, 100_000]
    np.testing.assert_array_equal(bed.values, VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(header=False), "has no header"),
        (text(BED.drop(columns="id")), "'0.25' in 101 is a value, where the trait's id should be"),
        (text().replace("3.75", "-9"), "line 3: '-9' in 103 looks like a code"),
        (text().replace("99999", "NA"), "line 2: 'NA' in start is not a position"),
        (text().replace("_20_30", "_5_9"), "twice, first on lines 3, 4"),
    ],
)
def test_faults_are_named(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))


@pytest.mark.parametrize(
    ("last", "message"), [("\tND\n", "'ND' in 103 is not a number"), ("\n", "expected 7 fields")]
)
def test_later_blocks_keep_their_line_numbers(write, monkeypatch, last, message):
    monkeypatch.setattr(expression, "_BLOCK_CHARACTERS", 200)
    rows = "".join(f"1\t5\t6\tg{row}\t1\t2\t3\n" for row in range(50))
    with pytest.raises(InputError, match=f"line 55: {message}"):
        read(write(text() + rows + "1\t5\t6\tlast\t1\t2" + last))


def test_a_declared_code_is_missing_and_a_high_count_is_kept(write):
    url = write(text().replace("3.75", "-9").replace("7.5", "999"))
    values = read(url, missing="-9").values
    assert np.isnan(values[1, 2]) and read(url, missing="none").values[1, 2] == -9
    assert read(write(text().replace("7.5", "999"))).values[2, 0] == 999


def test_a_genes_id_chooses_all_its_rows(write):
    assert read(write(text()), ["ENSG02"]).places.index.tolist() == NAMES[1:]
    assert read(write(text()), [NAMES[1]]).places.index.tolist() == [NAMES[1]]


def test_a_table_of_samples_is_no_bed(write):
    assert not expression.is_expression_bed(write("IID\tstart\tend\tchr\nchr1\t3\t4\t5\n"))


@pytest.mark.parametrize("options", [{"sep": "\t"}, {"sep": " ", "quoting": 2}])
def test_covariates_from_r_may_be_headed_by_numbered_samples(write, options):
    ids = [str(number) for number in range(101, 131)]
    factors = pd.DataFrame(np.random.default_rng(0).normal(size=(2, 30)), ["PC1", "PC2"], ids)
    traits = write(text(pd.DataFrame({"IID": ids, "y": np.arange(30.0)})), "traits.tsv")
    covariates = write(factors.to_csv(index_label=False, **options))
    study = read_study(Samples(ids, None, 30), traits, covariates=covariates)
    assert study.covariates.to_numpy() == pytest.approx(factors.T.to_numpy())
