"""What a release wrote must open whole in every later one.

Each archive is named for the commit that wrote it, from simulated data. Never write one again: add
another. Its paths start with /study.

    dosages.zarr  gwfm import dosages.txt --positions dosages.bim --chunk-variants 2
    run/          gwfm run --loco --no-report, with its store of hard calls. From format 2 on it has
                  replicates, --weights and --environment, and its store has sexes
    graph/        gwfm graph --outcome trait1 --outcome trait2 --no-report
    inputs/       The genotype files of the two stores
    expected/     What that commit's open_store, export and query returned
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gwfm
from gwfm.pipeline.graph.result import GraphResult

ARCHIVES = {path.name.split(".")[0]: path for path in Path(__file__).parent.glob("*.tar.xz")}
STORES = {"calls": "run/work/genotypes.zarr", "dosages": "dosages.zarr"}
RUN_TABLES = ("genes", "loci", "variants", "traits")


@pytest.fixture(params=sorted(ARCHIVES))
def released(request, tmp_path):
    with tarfile.open(ARCHIVES[request.param]) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def expected(released, name):
    return json.loads((released / "expected" / f"{name}.json").read_text())


def written(folder, table):
    return pd.read_csv(folder / f"{table}.tsv", sep="\t")


def assert_has_tables(result, folder, tables):
    """A later release may add columns, but must keep every value."""
    for name in tables:
        old, new = written(folder, name), getattr(result, name)
        assert len(new) == len(old)
        for column in old.dropna(axis=1, how="all"):
            if pd.api.types.is_numeric_dtype(old[column]):
                np.testing.assert_allclose(new[column].astype(float), old[column], rtol=1e-5)
            else:
                held = old[column].notna()
                assert new[column][held].astype(str).tolist() == [*map(str, old[column][held])]


@pytest.mark.parametrize("name", STORES)
def test_a_store_opens_whole(released, name):
    store, held = gwfm.open_store(released / STORES[name]), expected(released, name)
    assert (store.digest, store.samples.ids) == (held["digest"], held["samples"])
    assert store.variants(0, store.n_variants).to_pydict() == held["variants"]
    np.testing.assert_array_equal(store.dosages(0, store.n_variants), held["dosages"])
    on_ten = [row for row, chrom in enumerate(held["variants"]["chrom"]) if chrom == "10"]
    assert list(store.rows_in("10", 1, 10**9)) == on_ten
    assert store.has_all_files()


@pytest.mark.parametrize(
    ("name", "genotypes", "positions"),
    [("calls", "genotypes.bed", None), ("dosages", "dosages.txt", "dosages.bim")],
)
def test_the_same_genotypes_keep_their_digest(released, name, genotypes, positions):
    inputs = released / "inputs"
    store = gwfm.import_genotypes(
        inputs / genotypes, released / "new", positions=positions and inputs / positions
    )
    assert store.digest == expected(released, name)["digest"]


def test_a_run_has_its_status_and_tables(released):
    run = released / "run"
    status = gwfm.status(run)
    assert (status.command, status.state) == ("run", "complete")
    assert status.n_loci == status.loci_done == len(written(run, "loci")) > 0
    assert_has_tables(gwfm.RunResult(str(run)), run, RUN_TABLES)


def test_a_run_gives_a_report(released):
    (page,) = gwfm.report(released / "run")
    text = Path(page).read_text()
    assert all(locus in text for locus in written(released / "run", "loci")["locus"])


def test_a_run_exports_the_same_statistics(released):
    held = expected(released, "export")
    locus = gwfm.export(released / "run", held["locus"])
    assert (locus.variants["variant"].tolist(), locus.df) == (held["variants"], held["df"])
    np.testing.assert_allclose(locus.variants["z"], held["z"], atol=1e-4)
    np.testing.assert_allclose(locus.ld, held["ld"], atol=1e-4)


def test_a_run_merges_to_the_same_tables(released):
    merged = gwfm.merge(released / "run", released / "merged", report=False)
    assert_has_tables(merged, released / "run", RUN_TABLES)


def test_a_graph_run_opens_whole(released):
    graph = released / "graph"
    status = gwfm.status(graph)
    assert (status.command, status.state) == ("graph", "complete")
    result = GraphResult(str(graph))
    assert_has_tables(result, graph, ("associations", "genes", "links", "interactions"))
    assert result.query("trait1", "v46").to_dict("list") == expected(released, "query")
    (page,) = gwfm.report(graph)
    assert "v46" in Path(page).read_text()
