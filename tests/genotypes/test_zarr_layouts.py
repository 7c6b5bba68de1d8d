"""VCF Zarr stores with other programs' codecs."""

import numpy as np
import pytest
import zarr
from numcodecs import Blosc, Zlib
from zarr.codecs import BloscCodec

from gwfm import InputError, import_genotypes

CALLS = np.random.default_rng(1).integers(0, 2, (23, 11, 2)).astype(np.int8)
LAYOUTS = {
    "blosc 2": {"zarr_format": 2, "compressors": Blosc(shuffle=2)},
    "column-major zlib 2": {"zarr_format": 2, "order": "F", "compressors": Zlib()},
    "zstd 3": {},
    "sharded blosc 3": {"shards": (10, 8, 2), "compressors": BloscCodec()},
}


def write(path, zarr_format=3, **options):
    group = zarr.open_group(path, mode="w", zarr_format=zarr_format)
    group.create_array("call_genotype", data=CALLS, chunks=(5, 4, 2), **options)
    described = {
        "sample_id": np.array([f"s{number}" for number in range(11)], "T"),
        "contig_id": np.array(["1"], "T"),
        "variant_contig": np.zeros(23, np.int8),
        "variant_position": np.arange(1, 24),
        "variant_allele": np.array([["A", "C"]] * 23, "T"),
    }
    for name, values in described.items():
        group.create_array(name, data=values)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_calls_are_those_that_zarr_wrote(layout, tmp_path):
    store = import_genotypes(write(tmp_path / "in.vcz", **LAYOUTS[layout]), tmp_path / "store")
    assert store.dosages(0, 23).tolist() == CALLS.sum(axis=2).tolist()


def test_a_cut_blosc_chunk_is_named(tmp_path):
    path = write(tmp_path / "in.vcz", **LAYOUTS["blosc 2"])
    chunk = path / "call_genotype/2.1.0"
    chunk.write_bytes(chunk.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"2\.1\.0 ends early"):
        import_genotypes(path, tmp_path / "store")
