"""Genotypes written as letters: AG, A/G, AAGG, or one of IUPAC's codes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gwfm.arrays import Ints
from gwfm.io.genotypes import records
from gwfm.store.genotypes.source import encode_dosages

_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
_NO_CALL = re.compile(r"|NA|NAN|N/A|NULL|NC|[NXZ0.?]+|[N0.?]([/|: ][N0.?])+")
_RUN = re.compile(r"[ACGTBID+N-]{1,8}|[12]{2}")
_ALLELE = re.compile(r"[\w+*.<>:-]+", re.ASCII)
_SEPARATORS = re.compile("[/| ]")


@dataclass(frozen=True)
class Decoded:
    """A variant for each allele but the reference: `site` gives its row among the markers."""

    site: Ints
    effect: pa.Array
    other: pa.Array
    calls: Ints


class LetterCodes:
    """Numbers each different genotype as it is met, so that a byte can hold one."""

    def __init__(self, is_hapmap: bool = False) -> None:
        self._is_hapmap = is_hapmap
        self._numbers: dict[str, int] = {}
        self._alleles: list[list[str]] = []

    def encode(self, fields: pa.StringArray) -> Ints:
        """Raises a ValueError that has the place of a field that is no genotype."""
        coded = fields.dictionary_encode()
        texts, indices = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        for at, text in enumerate(texts):
            if text not in self._numbers:
                if (alleles := self._parse(text)) is None:
                    raise ValueError(int(np.argmax(indices == at)))
                self._numbers[text] = len(self._alleles)
                self._alleles.append(alleles)
        numbers = [self._numbers[text] for text in texts]
        return np.asarray(np.array(numbers, np.min_scalar_type(max(numbers)))[indices])

    def decode(self, codes: Ints, listed: Sequence[Sequence[str]] = ()) -> Decoded:
        """`codes` is (markers, samples). The reference is the first allele `listed`, if a marker
        has any, and else its commonest."""
        used = np.flatnonzero(np.bincount(codes.ravel()))
        codes = np.searchsorted(used, np.arange(used[-1] + 1)).astype(np.int32)[codes]
        genotypes = [self._alleles[code] for code in used]
        names = sorted({allele for own in (*genotypes, *listed) for allele in own} | {"-"})
        names.append(records.NO_ALLELE)
        copies = np.array([[2 * g.count(a) / max(len(g), 1) for a in names] for g in genotypes])
        flat = (codes + len(used) * np.arange(len(codes))[:, None]).ravel()
        counts = np.bincount(flat, minlength=len(codes) * len(used)).reshape(len(codes), -1)
        totals = counts @ copies
        # A dash is a missing call, unless the file lists it as one of the marker's alleles.
        has_dash = np.array(["-" in own for own in listed] or [False] * len(codes))
        totals[~has_dash, names.index("-")] = 0
        reference = np.where(totals.any(axis=1), totals.argmax(axis=1), len(names) - 1)
        is_effect = totals > 0
        for row, own in enumerate(listed):
            # Published lists can be stale, and then the calls are believed.
            seen = np.count_nonzero(totals[row, [names.index(allele) for allele in own]])
            if seen and (seen > 1 or np.count_nonzero(totals[row]) == 1):
                reference[row] = names.index(own[0])
                is_effect[row, [names.index(allele) for allele in own[1:2]]] = True
        is_effect[np.arange(len(codes)), reference] = False
        is_effect[~is_effect.any(axis=1), -1] = True
        site, effect = np.nonzero(is_effect)
        is_missing = ~copies.any(axis=1) | (
            ~has_dash[site, None] & (copies[:, names.index("-")] > 0)
        )
        values = np.where(is_missing, np.nan, copies.T[effect]).astype(np.float32)
        calls = encode_dosages(np.take_along_axis(values, codes[site], axis=1))
        labels = pa.array(names, pa.string())
        return Decoded(site, labels.take(effect), labels.take(reference[site]), calls)

    def _parse(self, text: str) -> list[str] | None:
        """The alleles; none for a missing call, and None for what is no genotype."""
        text = text.upper()
        if text in _IUPAC and (text != "0" or self._is_hapmap):
            return list(_IUPAC[text])
        if text == "H":
            return ["A", "B"]
        if _NO_CALL.fullmatch(text):
            return []
        alleles = _SEPARATORS.split(text)
        if len(alleles) == 1:
            if not _RUN.fullmatch(text):
                return None
            alleles = list(text)
        if not all(map(_ALLELE.fullmatch, alleles)):
            return None
        return [] if {"N", "0", "."} & set(alleles) else alleles


def split_counts(decoded: Decoded) -> dict[str, int]:
    return {records.SPLIT: int(np.count_nonzero(np.bincount(decoded.site) > 1))}
