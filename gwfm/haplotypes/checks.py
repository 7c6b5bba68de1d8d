"""Whether the calls fit the cross type, the founders and the map that they came with."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError, some
from gwfm.haplotypes.chains import ALLELE_B, CALL_A, CALL_B, CALL_H, NOT_A, UNKNOWN
from gwfm.haplotypes.cross_types import CrossType
from gwfm.haplotypes.hmm import Markers

_RARE, _COMMON = 0.05, 0.2
_FEWEST_MARKERS_FOR_FREQUENCIES, _LEAST_CORRELATION = 30, 0.4
# The log likelihood of a call, against that if markers were unlinked and had their observed
# frequencies. A sound map gains, or among sparse markers loses next to nothing.
_WORST_GAIN, _WORST_GAIN_OF_A_CHROMOSOME, _FEWEST_MARKERS = -0.05, -0.15, 5


@dataclass(frozen=True)
class MarkerAgreement:
    """Of a chromosome: the `counts` of each call, and the `gain` in log likelihood by linkage.

    `frequencies` (2, markers) are those of B among the founders and among the samples.
    """

    counts: Ints
    frequencies: Floats
    gain: float

    @classmethod
    def of(cls, markers: Markers, log_likelihood: Floats) -> MarkerAgreement:
        calls = range(NOT_A + 1)
        counts = np.array([np.count_nonzero(markers.calls == call, axis=1) for call in calls])
        called = np.maximum(counts[CALL_A:].sum(axis=0), 1)
        unlinked = xlogy(counts[CALL_A:], counts[CALL_A:] / called).sum()
        # Frequencies that are fitted to the calls gain about a unit at each marker.
        gain = log_likelihood.sum() - unlinked + len(called)
        known = np.count_nonzero(markers.alleles != UNKNOWN, axis=1)
        founders = np.count_nonzero(markers.alleles == ALLELE_B, axis=1) / np.maximum(known, 1)
        samples = (counts[CALL_H] / 2 + counts[CALL_B]) / called
        frequencies = np.array([founders, samples])[:, (known > 0) & (called > 1)]
        return cls(counts.sum(axis=1), frequencies, float(gain))

    @property
    def n_calls(self) -> int:
        return max(int(self.counts[CALL_A:].sum()), 1)


def check_cross(kind: CrossType, autosomes: Mapping[str, MarkerAgreement], url: str) -> None:
    if not autosomes:
        return
    _check_type(kind, np.sum([own.counts for own in autosomes.values()], axis=0), url)
    founders, samples = np.hstack([own.frequencies for own in autosomes.values()])
    if len(founders) >= _FEWEST_MARKERS_FOR_FREQUENCIES and founders.std() > _RARE:
        r = np.cov(founders, samples)[0, 1] / max(founders.std() * samples.std(), 1e-12)
        if r < _LEAST_CORRELATION:
            raise InputError(
                f"{url}: the founders do not fit the samples. Their allele frequencies correlate "
                f"at only {r:.2f}. Check that they are this cross's founders, and that both "
                "files code each marker's alleles alike."
            )
    gain = sum(own.gain for own in autosomes.values())
    bad = [
        chrom
        for chrom, own in autosomes.items()
        if own.gain < _WORST_GAIN_OF_A_CHROMOSOME * own.n_calls
        and own.frequencies.shape[1] >= _FEWEST_MARKERS
    ]
    if bad or gain < _WORST_GAIN * sum(own.n_calls for own in autosomes.values()):
        founders_too = "" if kind.has_parents_codes else ", or the founders do not fit the samples"
        raise InputError(
            f"{url}: on chromosome {some(bad or autosomes)}, neighbouring markers are not "
            f"inherited together as the map says. It is out of order or not in centimorgans"
            f"{founders_too}, or some markers have their alleles swapped. Correct that."
        )


def _check_type(kind: CrossType, counts: Ints, url: str) -> None:
    sure = counts[CALL_A : CALL_B + 1]
    if sure.sum() < counts[CALL_A:].sum() / 2:
        return
    a, h, b = sure / max(int(sure.sum()), 1)
    if kind.is_inbred:
        is_wrong, other = h > _COMMON, "f2, bc, do or hs"
    elif h < _RARE:
        is_wrong, other = True, "riself, risib, risib8 or magic19"
    elif kind.name == "bc":
        is_wrong, other = b > _RARE, "f2, or else write the recurrent parent as A"
    else:
        is_wrong, other = kind.has_parents_codes and min(a, b) < _RARE / 2, "bc"
    if is_wrong:
        raise InputError(
            f"{url}: the calls are {a:.0%} A, {h:.0%} heterozygous and {b:.0%} B, which does not "
            f"suit the cross type {kind.name} ({kind.description}). Correct it, or give "
            f"--cross-type: perhaps {other}."
        )
