"""Whole rows of a zarr array that another program wrote.

zarr's indexing adds an event loop and copies to every chunk. So chunks on disk with the usual
codecs are decoded here, and all else is left to zarr.
"""

from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc, VLenUTF8, Zstd
from numpy.typing import NDArray

from gwfm.store.folder import Folder, is_remote

_COMPRESSORS = {"blosc": Blosc(), "zstd": Zstd()}
_NUMBERS, _TEXTS = "bytes", "vlen-utf8"
_DIRECT = [[layout, name] for layout in (_NUMBERS, _TEXTS) for name in _COMPRESSORS]
_BLOSC_LENGTH = slice(12, 16)


class RowReader:
    """Reads `array`, which lies in `folder`. What it returns must not be changed."""

    def __init__(self, array: "zarr.Array[Any]", folder: Folder) -> None:
        self._array = array
        self._folder = folder
        self._codecs = _codec_names(array)
        self._last_band: tuple[int, NDArray[Any]] | None = None
        self.is_direct = not is_remote(folder.url) and self._codecs in _DIRECT

    def read(self, rows: slice) -> NDArray[Any]:
        start, stop, _ = rows.indices(self._array.shape[0])
        if not self.is_direct or start == stop or not self._array.size:
            return np.asarray(self._array[rows])
        height = self._array.chunks[0]
        pieces = [
            self._band(top // height)[max(start - top, 0) : stop - top]
            for top in range(start - start % height, stop, height)
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _band(self, number: int) -> NDArray[Any]:
        """One row of the grid of chunks."""
        if self._last_band is None or self._last_band[0] != number:
            try:
                band = self._joined((number,))[:, *map(slice, self._array.shape[1:])]
            except FileNotFoundError:
                # zarr knows what stands in for a chunk that it left out.
                height = self._array.chunks[0]
                band = np.asarray(self._array[number * height : (number + 1) * height])
            self._last_band = number, band
        return self._last_band[1]

    def _joined(self, place: tuple[int, ...]) -> NDArray[Any]:
        """All chunks whose place in the grid starts with `place`."""
        axis = len(place)
        if axis == self._array.ndim:
            return self._chunk(place)
        count = -(-self._array.shape[axis] // self._array.chunks[axis])
        pieces = [self._joined((*place, index)) for index in range(count)]
        return pieces[0] if count == 1 else np.concatenate(pieces, axis)

    def _chunk(self, place: tuple[int, ...]) -> NDArray[Any]:
        name = self._array.metadata.encode_chunk_key(place)
        content = self._folder.read_bytes(name)
        layout, compressor = self._codecs
        # Blosc trusts the length in its header, and would read past the end.
        if compressor == "blosc" and (
            len(content) < _BLOSC_LENGTH.stop
            or len(content) < int.from_bytes(content[_BLOSC_LENGTH], "little")
        ):
            raise ValueError(f"{self._array.basename}/{name} ends early")
        content = _COMPRESSORS[compressor].decode(content)
        values: NDArray[Any] = (
            VLenUTF8().decode(content)
            if layout == _TEXTS
            else np.frombuffer(content, self._array.dtype)
        )
        return values.reshape(self._array.chunks)


def _codec_names(array: "zarr.Array[Any]") -> list[str]:
    """The steps from values to a chunk's bytes, as zarr format 3 names them."""
    metadata: dict[str, Any] = array.metadata.to_dict()
    if metadata["zarr_format"] == 3:
        return [
            "byte swap" if codec.get("configuration", {}).get("endian") == "big" else codec["name"]
            for codec in metadata["codecs"]
        ]
    names = [] if metadata["order"] == "C" else ["transpose"]
    names += [codec["id"] for codec in metadata["filters"] or ()]
    if _TEXTS not in names:
        names.append(_NUMBERS)
    return names + [getattr(codec, "codec_id", "other") for codec in array.compressors]
