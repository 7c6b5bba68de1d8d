"""Marker matrices with a map, as R and GAPIT write them."""

import csv
import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from gwfm.errors import InputError
from gwfm.io.genotypes.formats import open_genotypes
from gwfm.io.genotypes.marker_map import NOT_IN_POSITIONS
from gwfm.io.genotypes.matrix_calls import NO_TWOS, SHIFTED
from gwfm.io.text import streams

MARKERS = ["PZE-101", "2_55", "m3", "m4"]
CALLS = pd.DataFrame(
    [[0, 1, 1, 0], [1, np.nan, 0, 1], [2, 0, 1, np.nan], [0, 2, 2, 1], [1, 1, 0, 2]],
    index=["33-16", "4226", "B73", "Mo 17", "a,b;c"],
    columns=MARKERS,
)
MAP = "marker,chromosome,position\nPZE-101,1,10\n2_55,1,20\nm3,2,5\nm4,2,1e+05\n"
SMALL = "id,m3,m4\na,0,1\nb,2,1\n"


@pytest.fixture
def read(tmp_path, load):
    def write_and_load(matrix, marker_map=MAP):
        (tmp_path / "matrix.txt").write_text(matrix, newline="")
        (tmp_path / "map.txt").write_text(marker_map)
        return load(tmp_path / "matrix.txt", positions=tmp_path / "map.txt")

    return write_and_load


@pytest.fixture(params=["sample rows", "marker rows"])
def turn(request):
    return lambda calls: calls if request.param == "sample rows" else calls.T


@pytest.fixture(params=[1 << 20, 1], ids=["one batch", "a batch a line"])
def batches(request, monkeypatch):
    monkeypatch.setattr(streams, "_BATCH_CHARACTERS", request.param)


def variants(store):
    return store.variants(0, store.n_variants).to_pandas()


def assert_holds(store, calls):
    assert store.samples.ids == calls.index.tolist()
    assert variants(store)["variant"].tolist() == calls.columns.tolist()
    np.testing.assert_allclose(store.dosages(0, store.n_variants).T, calls, atol=1e-6)


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("corner", ["id", "", False])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_separators_quotes_and_corners(read, turn, batches, separator, corner, quoting):
    if (separator, corner, quoting) == (" ", "", csv.QUOTE_MINIMAL):
        corner = False
    text = turn(CALLS).to_csv(sep=separator, index_label=corner, quoting=quoting, na_rep="NA")
    store = read(text)
    assert_holds(store, CALLS)
    assert variants(store)["position"].tolist() == [10, 20, 5, 100_000]
    assert not store.counts


@pytest.mark.parametrize("corner", ["", False])
def test_row_numbers_before_the_names(read, turn, batches, corner):
    numbered = turn(CALLS).reset_index(names="taxa").rename(index=lambda row: row + 1)
    assert_holds(read(numbered.to_csv(sep="\t", index_label=corner)), CALLS)


@pytest.mark.parametrize("ids", [["1", "2", "3", "4", "5"], ["a", "b", "4226", "d", "e"]])
def test_numbered_samples_are_not_bimbam(read, turn, ids):
    calls = CALLS.set_axis(ids)
    assert_holds(read(turn(calls).to_csv(index_label="id")), calls)


def test_bimbam_with_numbers_for_alleles_is_not_a_matrix(read):
    store = read("m3 1 2 0 1 2\nm4 2 1 1 NA 0\n", "m3 5 1\nm4 6 1\n")
    assert (store.samples.ids, store.samples.count, store.n_variants) == (None, 3, 2)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
        lambda text: text.replace(",", ", "),
        lambda text: "\ufeff" + text + ",,,,\n\n",
        lambda text: "# Exported\nMaize panel,,,,\n\n" + text,
    ],
)
def test_as_spreadsheets_save_it(read, turn, change):
    calls = CALLS[:4]
    assert_holds(read(change(turn(calls).to_csv(index_label="id", na_rep="NA"))), calls)


def test_codes_around_zero(read, turn, batches):
    calls = CALLS.copy()
    calls.iloc[0] = calls.iloc[:, 0] = 1  # So that the first row leaves the coding open.
    store = read(turn(calls - 1).to_csv())
    assert_holds(store, calls)
    assert store.counts == {SHIFTED: 4}


def test_zeros_and_ones_alone_get_a_warning(read, turn):
    store = read(turn(CALLS.clip(0, 1)).to_csv())
    assert_holds(store, CALLS.clip(0, 1))
    assert store.counts == {NO_TWOS: 4}


@pytest.mark.parametrize("decimal", [".", ","])
def test_dosages_after_hard_calls(read, turn, batches, decimal):
    calls = CALLS.copy()
    calls.iloc[-1, -1] = 1.234
    assert_holds(read(turn(calls).to_csv(sep=";", decimal=decimal)), calls)


def test_places_beside_the_markers_are_not_samples(read):
    store = read("marker,chrom,pos,a,b\nm3,2,5,0,1\nm4,2,100000,2,1\n")
    assert_holds(store, pd.DataFrame({"m3": [0, 1], "m4": [2, 1]}, index=["a", "b"]))


def test_names_that_r_respelled(read, turn):
    respelled = CALLS.rename(columns={"PZE-101": "PZE.101", "2_55": "X2_55"})
    assert_holds(read(turn(respelled).to_csv()), CALLS)
    assert_holds(read(turn(CALLS.rename(columns=str.swapcase)).to_csv()), CALLS)
    assert_holds(read(turn(CALLS).to_csv(), MAP.replace("-", ".").replace("2_", "X2_")), respelled)


@pytest.mark.parametrize(
    ("names", "more_map"), [({"PZE-101": "PZE.101"}, "PZE:101,1,15\n"), ({"m4": "PZE.101"}, "")]
)
def test_an_uncertain_name_is_left_unplaced(read, turn, names, more_map):
    store = read(turn(CALLS.rename(columns=names)).to_csv(), MAP + more_map)
    assert variants(store).iloc[-1][["variant", "position"]].tolist() == ["PZE.101", 0]
    assert store.counts == {NOT_IN_POSITIONS: 1}


def test_a_first_marker_that_the_map_lacks(read, turn, batches):
    store = read(turn(CALLS).to_csv(), MAP.replace("PZE-101", "other"))
    assert_holds(store, CALLS[[*MARKERS[1:], MARKERS[0]]])
    assert store.counts == {NOT_IN_POSITIONS: 1}


@pytest.mark.parametrize(
    "marker_map",
    [
        '"","SNP.names","Chromosome","Position"\n"1","m4",1,7\n"2","m3",1,9\n',
        "chr pos\nm4 1 7\nm3 1 9\n",
        "Pos;Chr;Assay\n7;1;m4\n9;1;m3\nNA;NA;m5\n",
        "m4 7 1\nm3 9 1\n",
    ],
)
def test_forms_of_the_map(read, marker_map):
    store = read(SMALL, marker_map)
    assert_holds(store, pd.DataFrame({"m4": [1, 1], "m3": [0, 2]}, index=["a", "b"]))
    assert variants(store)["position"].tolist() == [7, 9]


@pytest.mark.parametrize(
    ("names", "expected"), [("allele1,allele2", [".", "."]), ("effect_allele,other_allele", "AC")]
)
def test_alleles_only_where_the_map_says_which_is_counted(read, names, expected):
    store = read(SMALL, f"snp,chr,pos,{names}\nm3,1,5,A,C\nm4,1,6,NA,G\n")
    assert variants(store).loc[0, ["effect_allele", "other_allele"]].tolist() == list(expected)
    assert variants(store).loc[1, "effect_allele"] == "."


def test_one_file_a_chromosome(tmp_path, load):
    CALLS[MARKERS[:2]].to_csv(tmp_path / "chr1.csv")
    CALLS[MARKERS[2:]][::-1].T.to_csv(tmp_path / "chr2.csv.gz")
    (tmp_path / "map.csv").write_text(MAP)
    assert_holds(load(str(tmp_path / "chr*"), positions=tmp_path / "map.csv"), CALLS)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (SMALL + "c,4,0\n", "line 4: '4' in column m3 is outside the range"),
        (SMALL + "c,0,-9\n", "'-9' in column m4 is outside the range.*missing ones as NA"),
        (SMALL + "c,0,-1\n", "some are negative and some above 1"),
        ("id,m3,m4\na,0,-1\nb,2,1\n", "some are negative and some above 1"),
        ("id,m3,m4\na,AA,tall\n", "'tall' in column m4 is not a genotype"),
        (SMALL + "c,0\n", "line 4: 2 fields"),
        (SMALL + "c,0,1,2\n", "line 4: 4 fields"),
        (SMALL + "a,0,1\n", "repeats sample ids: a"),
        (SMALL + ",0,1\n", "line 4: the row has no name"),
        (SMALL + '"c,0,1\n', "line 4: .*quote"),
        ("id,m3,,m4\na,0,1,2\n", "column 3 has no name"),
        ("id,m3,m4\na,0,1,2\nb,2,1,0\n", "header names every column"),
        ("m3,m4\n0,1\n2,1\n", "no column of sample ids"),
        ("m3,0,1\nm4,2,1\n", "no header of sample ids"),
        ("id,m3,m4\nm3,0,1\nm4,2,1\n", "either could be the markers"),
        ("id,m3,x,y\na,0,1,2\n", r"2 of the 3 markers .*\(x, y\) are not in"),
        ("id,a,b\nm3,0,1\nx,0,1\ny,1,2\n", r"2 of the 3 markers .*\(x, y\) are not in"),
        ("id,x,y\na,0,1\n", r"Neither the rows .*\(a\) nor its columns \(x, y\)"),
    ],
)
def test_faults_in_the_matrix(read, batches, tmp_path, matrix, message):
    with pytest.raises(InputError, match=message) as caught:
        read(matrix)
    assert "matrix.txt" in str(caught.value)
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("marker_map", "message"),
    [
        ("marker,chr,pos\nm3,1,0.5\nm4,1,12.25\n", "Convert cM or Mb"),
        ("marker,LG,cM\nm3,1,0\nm4,1,12\n", "named marker, chromosome and position"),
        (MAP + "m3,3,7\n", "several positions for m3"),
    ],
)
def test_faults_in_the_map(read, marker_map, message):
    with pytest.raises(InputError, match=rf"map\.txt.*{message}"):
        read(SMALL, marker_map)


def test_a_matrix_needs_its_map(tmp_path, load, turn):
    turn(CALLS).to_csv(tmp_path / "matrix.csv")
    with pytest.raises(InputError, match=r"matrix\.csv looks like a marker matrix.*--positions"):
        load(tmp_path / "matrix.csv")


def test_a_table_of_traits_is_not_taken_for_a_matrix(tmp_path, load):
    (tmp_path / "traits.csv").write_text("id,height,yield\na,170,8.5\nb,181,9.1\n")
    with pytest.raises(InputError, match="is not PLINK"):
        load(tmp_path / "traits.csv")


def test_rows_of_samples_are_held_as_calls(data):
    folder = data / "breeders"
    source = open_genotypes([f"{folder}/dropsMarkers.csv.gz"], f"{folder}/dropsMap.csv.gz")
    tracemalloc.start()
    try:
        blocks = source.blocks()
        next(blocks)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 2 * 246 * 41_722


@pytest.mark.parametrize(
    ("matrix", "marker_map", "separator", "shape"),
    [
        ("dropsMarkers.csv.gz", "dropsMap.csv.gz", ",", (246, 41_722)),
        ("mdp_numeric.txt.gz", "mdp_SNP_information.txt.gz", "\t", (281, 3_093)),
    ],
)
def test_published_maize_panels(data, load, matrix, marker_map, separator, shape):
    matrix, marker_map = data / "breeders" / matrix, data / "breeders" / marker_map
    store = load(matrix, positions=marker_map)
    assert (store.n_samples, store.n_variants) == shape
    with gzip.open(matrix, "rt", newline="") as stream:
        header, *rows = csv.reader(stream, delimiter=separator)
    values = np.array([list(map(int, row[-shape[1] :])) for row in rows], np.int8)
    calls = pd.DataFrame(values, [row[-shape[1] - 1] for row in rows], header[1:])
    places = pd.read_csv(marker_map, sep=separator, index_col=0)
    places = places.sort_values(["Chromosome", "Position"], kind="stable")
    assert_holds(store, calls[places.index])
    assert variants(store)["position"].tolist() == places["Position"].tolist()
    assert variants(store)["chrom"].tolist() == places["Chromosome"].astype(str).tolist()
    assert set(variants(store)["effect_allele"]) == {"."}
    assert not store.counts
