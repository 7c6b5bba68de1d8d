"""Genome builds, recognised by their names or by the length of chromosome 1."""

import re
from collections.abc import Mapping

_SPELLINGS = {
    "NCBI36": "ncbi36|hg18|b36",
    "GRCh37": "grch37|hg19|b37|hs37d5|g1k_v37|assembly19",
    "GRCh38": "grch38|hg38|b38|hs38dh|assembly38",
    "T2T-CHM13": "chm13(?:v2)?",
    "NCBIM37": "ncbim37|mgscv37|mm9",
    "GRCm38": "grcm38|mm10",
    "GRCm39": "grcm39|mm39",
    "Rnor_5.0": "rnor_?5|rn5",
    "Rnor_6.0": "rnor_?6|rn6",
    "mRatBN7.2": "mratbn7|rn7",
    "GRCr8": "grcr8|rn8",
    "GRCz10": "grcz10|danrer10",
    "GRCz11": "grcz11|danrer11",
    "BDGP5": "bdgp5|dm3",
    "BDGP6": "bdgp6|dm6",
    "TAIR8": "tair8",
    "TAIR10": "tair9|tair10",  # one assembly, annotated twice
}
_BUILD = re.compile(
    "(?<![a-z0-9])(?:" + "|".join(f"({names})" for names in _SPELLINGS.values()) + ")(?![a-z0-9])",
    re.IGNORECASE,
)
_BY_LENGTH_OF_CHROMOSOME_1 = {
    247_249_719: "NCBI36",
    249_250_621: "GRCh37",
    248_956_422: "GRCh38",
    197_195_432: "NCBIM37",
    195_471_971: "GRCm38",
    195_154_279: "GRCm39",
}


def known_build(text: str) -> str | None:
    """The last build that a text names, as in "GRCh38 genes mapped to GRCh37"."""
    groups = [match.lastindex for match in _BUILD.finditer(text) if match.lastindex]
    return list(_SPELLINGS)[groups[-1] - 1] if groups else None


def recognised_build(declared: str | None, lengths: Mapping[str, int]) -> str | None:
    by_length = (_BY_LENGTH_OF_CHROMOSOME_1.get(length) for length in lengths.values())
    return next(filter(None, by_length), None) or known_build(declared or "")
