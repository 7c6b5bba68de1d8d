import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import zarr
from hypothesis import given, settings, strategies as st

from gwfm.errors import GwfmError, InputError
from gwfm.io.genotypes.formats import open_genotypes
from gwfm.io.text import streams
from gwfm.pipeline.core.importing import import_genotypes
from gwfm.store.genotypes.calls import default_chunk_variants
from gwfm.store.genotypes.manifest import is_store
from gwfm.store.genotypes.reader import open_store
from gwfm.store.genotypes.variants import PART_ROWS, UniqueIds
from tests.genotypes.panels import as_bed, assert_holds, contents, make_panel


@pytest.fixture
def bed(panel, tmp_path):
    return as_bed(panel, tmp_path / "panel")


def data_folder(store):
    return Path(store.url) / store.manifest.data_folder


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(1, 30), st.sampled_from(["sorted", "chromosomes", "random"]))
def test_any_order_and_chunk_size_gives_the_same_store(tmp_path_factory, seed, chunk, order):
    folder, rng, panel = (
        tmp_path_factory.mktemp("order"),
        np.random.default_rng(seed),
        make_panel(seed=seed),
    )
    rows = {
        "sorted": np.arange(51),
        "chromosomes": np.argsort(panel.variants["chrom"].to_numpy(), kind="stable"),
        "random": rng.permutation(51),
    }[order]
    plain = import_genotypes(as_bed(panel, folder / "a"), folder / "plain")
    store = import_genotypes(
        as_bed(panel.take(rows), folder / "b"), folder / "store", chunk_variants=chunk
    )
    assert_holds(store, panel)
    assert store.digest == plain.digest
    start, stop = sorted(rng.integers(0, 52, 2).tolist())
    np.testing.assert_array_equal(store.dosages(start, stop), panel.dosages[start:stop])
    assert store.variants(start, stop)["variant"].to_pylist() == [
        f"rs{i}" for i in range(start, stop)
    ]


def test_digest_notices_one_call_or_name(panel, bed, load, tmp_path):
    digests = {load(bed).digest}
    panel.dosages[7, 3] = 2 if panel.dosages[7, 3] != 2 else 0
    digests.add(load(as_bed(panel, tmp_path / "call")).digest)
    panel.variants.loc[50, "effect_allele"] = "GG"
    digests.add(load(as_bed(panel, tmp_path / "allele")).digest)
    assert len(digests) == 3


def test_regions_across_table_parts_and_tied_positions(load, tmp_path):
    panel = make_panel({"1": PART_ROWS + 500, "2": PART_ROWS}, n_samples=4)
    panel.variants["position"] = panel.variants["position"] // 40 + 1
    store = load(as_bed(panel, tmp_path / "panel"))
    chrom, position = panel.variants["chrom"], panel.variants["position"]
    for label in "12":
        edges = [0, *position[[PART_ROWS, 2 * PART_ROWS]], position.max() + 5]
        for start in {edge + step for edge in edges for step in (-1, 0, 1)}:
            for end in (start - 1, start, start + 300):
                expected = np.flatnonzero((chrom == label) & position.between(start, end))
                assert list(store.rows_in(label, start, end)) == expected.tolist()
    assert not store.rows_in("3", 1, 10)
    assert store.last_positions == position.groupby(chrom).max().to_dict()


def test_unplaced_variants_come_last(panel, load, tmp_path):
    panel.variants.loc[[3, 30], "position"] = [-9, 0]
    panel.variants.loc[10, "chrom"] = "0"
    store = load(as_bed(panel, tmp_path / "panel"))
    assert store.unplaced == range(48, 51)
    assert list(store.chromosomes) == ["1", "2", "10", "X"]
    assert store.variants(48, 51)["position"].to_pylist() == [0, 0, 0]
    np.testing.assert_array_equal(store.dosages(48, 51), panel.dosages[[3, 10, 30]])


def test_scaffolds_share_chunks(load, tmp_path):
    panel = make_panel({f"scaffold_{number}": 2 for number in range(1500)})
    store = load(as_bed(panel, tmp_path / "panel"), chunk_variants=500)
    assert_holds(store, panel)
    assert store.manifest.n_chunks < 80


def test_nameless_and_repeated_ids(panel, load, tmp_path, caplog):
    panel.variants.loc[[0, 4, 9, 40], "variant"] = [".", "same", "same", "same"]
    first = panel.variants.iloc[0]
    ids = contents(load(as_bed(panel, tmp_path / "panel")))[0]["variant"]
    assert ids[0] == f"1:{first.position}:{first.other_allele}:{first.effect_allele}"
    assert ids[[4, 9, 40]].tolist() == ["same", "same:dup2", "same:dup3"]
    assert "ID:dup3 and so on: 2" in caplog.text


def test_zarr_itself_reads_the_calls(panel, bed, load):
    store = load(bed, chunk_variants=10)
    calls = zarr.open_group(store.url, mode="r")[f"{store.manifest.data_folder}/calls"]
    assert calls.dtype == np.int8
    np.testing.assert_array_equal(calls[30:39], np.nan_to_num(panel.dosages[23:32], nan=3))
    assert (calls[23:30] == calls.fill_value).all()


def test_threads_and_other_processes_can_read(panel, bed, load):
    store = pickle.loads(pickle.dumps(load(bed, chunk_variants=4)))
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda row: store.dosages(row, row + 1), range(51)))
    np.testing.assert_array_equal(np.vstack(rows), panel.dosages)
    with pytest.raises(IndexError):
        store.dosages(50, 52)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [Path.unlink, flip_a_bit, lambda path: path.write_bytes(b"")])
@pytest.mark.parametrize(
    "name", ["calls/c.1.0", "variants/000000.parquet", "samples.json", "../manifest.json"]
)
def test_damage_is_an_error(bed, load, name, damage):
    store = load(bed, chunk_variants=10)
    damage(data_folder(store) / name)
    with pytest.raises(GwfmError, match=r"damaged|did not finish"):
        _ = contents(open_store(store.url)), store.samples


def test_a_read_touches_only_its_chunks_and_import_mends_a_lost_one(panel, bed, load):
    store = load(bed, chunk_variants=10)
    (data_folder(store) / "calls/c.1.0").unlink()
    np.testing.assert_array_equal(store.dosages(20, 51), panel.dosages[20:])
    assert_holds(load(bed), panel)


def test_another_format_version_is_refused(bed, load):
    path = Path(load(bed).url) / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="format 99"):
        open_store(path.parent)


def test_reuse_until_the_files_change(bed, load, tmp_path):
    first = load(bed)
    assert load(bed) is first
    assert load(first.url) is first
    other = make_panel(seed=5)
    load(as_bed(other, tmp_path / "panel"))
    assert_holds(open_store(first.url), other)
    assert not data_folder(first).exists()


def test_a_store_can_be_described_and_copied(panel, bed, load, tmp_path):
    store = load(bed)
    for url in (store.url, str(bed)):
        header = open_genotypes([url])
        assert (header.samples.ids, header.n_variants) == (panel.samples, 51)
        assert header.chromosomes == ["1", "2", "10", "X"]
    assert import_genotypes(store.url, tmp_path / "copy", chunk_variants=3).digest == store.digest


def test_out_never_overwrites_what_is_not_ours(bed, tmp_path):
    zarr.open_group(tmp_path / "theirs.zarr", mode="w")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for out in (tmp_path, bed, tmp_path / "theirs.zarr"):
        with pytest.raises(InputError, match="Name a new"):
            import_genotypes(bed, out)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_a_users_file_in_a_store_survives_its_replacement(bed, load):
    notes = Path(load(bed).url) / "data-notes.txt"
    notes.write_text("mine")
    load(bed, chunk_variants=2)
    assert notes.read_text() == "mine"


KILLED_IMPORT = """
import os, sys
from gwfm import import_genotypes
import_genotypes(*sys.argv[1:], chunk_variants=7, progress=lambda _: os._exit(9))
"""


def test_a_killed_import_neither_passes_for_whole_nor_harms_nor_blocks(panel, bed, load, tmp_path):
    out = tmp_path / "store"
    killed = [sys.executable, "-c", KILLED_IMPORT, bed, out]
    assert subprocess.run(killed, check=False).returncode == 9
    with pytest.raises(InputError, match="did not finish"):
        open_store(out)
    load(bed)
    assert len(list(out.glob("data-*"))) == 1
    assert subprocess.run(killed, check=False).returncode == 9
    assert_holds(open_store(out), panel)


def test_an_import_that_another_overtakes_leaves_the_other_whole(panel, bed, load):
    with pytest.raises(GwfmError, match="another import"):
        load(bed, progress=lambda _: load(bed, chunk_variants=3))
    assert_holds(open_store(load(bed, chunk_variants=3).url), panel)


def test_the_command(panel, bed, cli, tmp_path):
    result = cli("import", bed.with_suffix(".bim"), "--out", "a store", cwd=tmp_path)
    assert "11 samples, 51 variants" in result.stdout
    moved = shutil.move(tmp_path / "a store", tmp_path / "moved")
    assert is_store(str(moved))
    assert_holds(open_store(moved), panel)
    assert (
        "--chunk-variants"
        in cli("import", bed, "--out", moved, "--chunk-variants", 0, fails=True).stderr
    )


@given(st.lists(st.from_regex(r"(rs12345|x{200})?[aé]{0,3}", fullmatch=True), min_size=1))
def test_only_equal_ids_are_renamed(ids):
    batch = pa.record_batch({"variant": ["before", *ids]}).slice(1)
    halves = [batch.slice(0, len(ids) // 2), batch.slice(len(ids) // 2)]
    renamed = UniqueIds(halves, len(ids)).rename(batch)["variant"].to_pylist()
    copies = [ids[: row + 1].count(name) for row, name in enumerate(ids)]
    assert renamed == [
        name if copy == 1 else f"{name}:dup{copy}" for name, copy in zip(ids, copies, strict=True)
    ]


def test_a_variant_table_is_read_in_batches(panel, bed, load, monkeypatch):
    monkeypatch.setattr(streams, "_BATCH_CHARACTERS", 100)
    assert_holds(load(bed), panel)


def test_default_chunks_hold_a_multiple_of_eight_calls():
    for n_samples in (1, 199, 1814, 2001, 15_003, 500_000):
        assert default_chunk_variants(n_samples) * n_samples % 8 == 0
    assert default_chunk_variants(2_000_001) == 16


def test_to_dask_has_every_variant_and_no_padding(panel, bed, load):
    store = load(bed, chunk_variants=10)
    lazy = pickle.loads(pickle.dumps(store.to_dask()))
    assert (lazy.shape, lazy.dtype) == ((store.n_variants, store.n_samples), np.float32)
    assert store.manifest.n_chunks * 10 > store.n_variants
    np.testing.assert_array_equal(lazy.compute(), store.dosages(0, store.n_variants))
    np.testing.assert_array_equal(lazy[7:23, 2].compute(), store.dosages(7, 23)[:, 2])
