import numpy as np
import pytest
import zarr
from numcodecs import Blosc, Delta, Zlib, Zstd
from zarr.codecs import BloscCodec, BytesCodec, TransposeCodec

from gwfm.io.genotypes.zarr_rows import RowReader
from gwfm.store.folder import Folder

NUMBERS = np.random.default_rng(1).integers(-2, 3, (23, 11, 2)).astype(np.int16)
NUMBERS[5:10, :4] = 0  # A chunk that zarr leaves out.
TEXTS = np.char.add("é", NUMBERS.astype(str))
LAYOUTS = {
    "blosc 2": (True, NUMBERS, {"zarr_format": 2, "compressors": Blosc(shuffle=2)}),
    "big-endian 2": (True, NUMBERS.astype(">i2"), {"zarr_format": 2, "compressors": Zstd()}),
    "flags 2": (True, NUMBERS > 0, {"zarr_format": 2}),
    "texts 2": (True, TEXTS.astype("T"), {"zarr_format": 2}),
    "fixed texts 2": (True, TEXTS, {"zarr_format": 2}),
    "blosc 3": (True, NUMBERS, {"compressors": BloscCodec()}),
    "zstd 3": (True, NUMBERS, {}),
    "texts 3": (True, TEXTS.astype("T"), {}),
    "column-major 2": (False, NUMBERS, {"zarr_format": 2, "order": "F"}),
    "filtered 2": (False, NUMBERS, {"zarr_format": 2, "filters": Delta("i2")}),
    "zlib 2": (False, NUMBERS, {"zarr_format": 2, "compressors": Zlib()}),
    "big-endian 3": (False, NUMBERS, {"serializer": BytesCodec(endian="big")}),
    "transposed 3": (False, NUMBERS, {"filters": TransposeCodec(order=(1, 0, 2))}),
    "sharded 3": (False, NUMBERS, {"shards": (10, 8, 2)}),
    "uncompressed 3": (False, NUMBERS, {"compressors": None}),
}


def reader_of(path, values, options):
    zarr.create_array(path, data=values, chunks=(5, 4, 2), **options)
    return RowReader(zarr.open_array(path, mode="r"), Folder(str(path)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_are_those_that_zarr_wrote(layout, tmp_path):
    is_direct, values, options = LAYOUTS[layout]
    reader = reader_of(tmp_path / "array", values, options)
    assert reader.is_direct == is_direct
    for rows in (slice(None), slice(3, 4), slice(4, 17), slice(5, 10), slice(21, 40), slice(7, 7)):
        assert reader.read(rows).tolist() == values[rows].tolist()


def test_a_cut_blosc_chunk_is_named(tmp_path):
    reader = reader_of(tmp_path / "array", *LAYOUTS["blosc 2"][1:])
    chunk = tmp_path / "array/2.1.0"
    chunk.write_bytes(chunk.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"2\.1\.0 ends early"):
        reader.read(slice(None))
