"""Chunks of calls that a VCF Zarr store lacks: lost, or left out because all are the reference."""

import logging
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from gwfm.errors import InputError
from gwfm.store.folder import Folder

log = logging.getLogger(__name__)

WITNESSES = ("variant_AC", "variant_AN", "call_genotype_mask")
"""Arrays that can show what an absent chunk held."""
# So many copies, expected from the other samples, are not absent by chance.
_CONVINCING_COPIES = 20
_FEW_SITES = 3


def check_absent_calls(url: str, name: str, arrays: Mapping[str, Any]) -> None:
    array, folder = arrays[name], Folder(url) / name
    for place in product(*map(range, array.cdata_shape)):
        key = array.metadata.encode_chunk_key(place)
        if folder.exists(key):
            continue
        sites, samples = (
            slice(at * n, (at + 1) * n) for at, n in zip(place[:2], array.chunks, strict=False)
        )
        is_lost = _is_lost(arrays, name, sites, samples)
        if is_lost is None and len(range(array.shape[0])[sites]) <= _FEW_SITES:
            log.warning("%s lacks %s/%s, which is read as all reference", url, name, key)
        elif is_lost is not False:
            doubt = (
                "it held other alleles" if is_lost else "nothing shows that it was all reference"
            )
            raise InputError(
                f"{url} is truncated or corrupt: the chunk {name}/{key} is missing, and {doubt}. "
                "Copy it again, or convert a VCF that has INFO/AC."
            )


def _is_lost(arrays: Mapping[str, Any], name: str, sites: slice, samples: slice) -> bool | None:
    """None if the store cannot tell."""
    if arrays[name].fill_value not in (0, None):
        return None
    if "call_genotype_mask" in arrays and arrays["call_genotype_mask"][sites, samples].any():
        return True
    if set(arrays["variant_allele"][sites, 1:].ravel().tolist()) <= {"", "."}:
        return False
    calls = np.atleast_3d(arrays[name][sites])
    copies = (calls > 0).sum(axis=(1, 2))
    if "variant_AC" in arrays and name == "call_genotype":
        stated = np.maximum(arrays["variant_AC"][sites], 0).reshape(len(calls), -1).sum(axis=1)
        # Counts that were not renewed after samples were removed prove nothing.
        is_stale = "variant_AN" in arrays and arrays["variant_AN"][sites].max() > calls[0].size
        if not is_stale:
            return bool((stated > copies).any())
    width = len(range(calls.shape[1])[samples])
    if width < calls.shape[1] and copies.any():
        return bool(copies.sum() * width / (calls.shape[1] - width) > _CONVINCING_COPIES)
    return None
