"""Which samples have one copy of a chromosome, and the dosage that they should have on it.

One copy counts as two, as in PLINK 2: 0 or 2. A male's single X does the work of a female's two,
and the sexes then have the same mean dosage, so no variant stands in for sex.
"""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Flags, Floats
from gwfm.lmm.genotypes import fill_missing

_FEWEST_VARIANTS = 10
_FEWEST_OF_A_SEX = 5
# A sample's heterozygosity as a share of that elsewhere: surely one copy, and probably one.
_SURELY_SINGLE, _PROBABLY_SINGLE = 0.25, 0.45
_INBRED = 0.05
# The share of samples that must be surely single before calls alone are taken to show a sex.
_LEAST_SHARE = 0.15
# Beyond this share of a diploid's heterozygotes, a variant is pseudo-autosomal.
_PSEUDO_AUTOSOMAL = 0.6


@dataclass(frozen=True)
class Hemizygosity:
    """The `samples` with one copy. If `is_halved`, the file writes their rarer call as 1."""

    samples: Flags
    is_halved: bool

    def corrected(self, dosages: Floats) -> Floats:
        """Uses up (variants, samples). A heterozygous call of one copy becomes missing."""
        calls = dosages[:, self.samples]
        low, middle, high = _class_counts(calls)
        if self.is_halved:
            is_diploid = _has_both(low, high, calls.shape[1])
            doubled = np.clip(2 * calls - 2 * (high > low)[:, None], 0, 2)
        else:
            called = np.maximum(low + middle + high, 1)
            frequency = (high + middle / 2) / called
            is_diploid = middle > _PSEUDO_AUTOSOMAL * 2 * frequency * (1 - frequency) * called
            doubled = np.where(calls == 1, np.float32(np.nan), calls)
        dosages[:, self.samples] = np.where(is_diploid[:, None], calls, doubled)
        return dosages


def find_hemizygosity(
    calls: Floats, elsewhere: Floats, declared: Floats, is_named: bool
) -> Hemizygosity | None:
    """Judge a chromosome's `calls` (variants, samples). None means that all have two copies.

    `elsewhere` has the calls of an autosome. `declared` is 1 for the sex that would have one copy,
    0 for the other, and NaN if unknown. Unless it `is_named` X or Z, the calls must show it.
    """
    calls, elsewhere = _common(calls), _common(elsewhere)
    if len(calls) < _FEWEST_VARIANTS:
        return Hemizygosity(declared == 1, False) if is_named and (declared == 1).any() else None
    usual = float(np.mean(_is_heterozygous(elsewhere))) if len(elsewhere) else _expected(calls)
    ratios = _is_heterozygous(calls).mean(axis=0) / max(usual, _INBRED)
    groups = [declared == 1, declared == 0]
    if min(map(np.count_nonzero, groups)) >= _FEWEST_OF_A_SEX:
        return _from_declared(calls, ratios, groups, usual, is_named)
    if is_named and groups[0].sum() > max(groups[1].sum(), len(declared) / 2):
        return Hemizygosity(~groups[1], _is_halved(calls[:, groups[0]]))
    if usual < _INBRED or groups[1].sum() > len(declared) / 2:
        return None
    # In a cross, many samples are homozygous along the whole of any one chromosome.
    own = _is_heterozygous(elsewhere).sum(axis=0)
    by_chance = np.mean(own <= _SURELY_SINGLE * usual * len(elsewhere))
    single = ratios < _SURELY_SINGLE
    is_common = single.mean() > _LEAST_SHARE + (0 if is_named else 2 * by_chance)
    if is_common and _are_haploid(calls[:, single]) and (is_named or _recombines(calls)):
        return Hemizygosity(ratios < _PROBABLY_SINGLE, False)
    return _halved_from_calls(calls) if is_named else None


def _from_declared(
    calls: Floats, ratios: Floats, groups: list[Flags], usual: float, is_named: bool
) -> Hemizygosity | None:
    """The calls say which sex has one copy, since codes such as 0 and 1 differ between labs."""
    unknown = ~(groups[0] | groups[1])
    for single, other in (groups, groups[::-1]):
        is_clear = usual >= _INBRED and ratios[other].mean() > _PROBABLY_SINGLE
        if is_clear and ratios[single].mean() < _PROBABLY_SINGLE * ratios[other].mean():
            return Hemizygosity(single | (unknown & (ratios < _PROBABLY_SINGLE)), False)
    for single, other in (groups, groups[::-1]):
        if _is_halved(calls[:, single]) and not _is_halved(calls[:, other]):
            return Hemizygosity(single, True)
    return Hemizygosity(groups[0], _is_halved(calls[:, groups[0]])) if is_named else None


def _halved_from_calls(calls: Floats) -> Hemizygosity | None:
    """Samples that never have one of the homozygotes, which the others often have."""
    for homozygous in (calls > 1.5, calls < 0.5):
        shares = homozygous.mean(axis=0)
        single = shares <= 0.02 * np.quantile(shares, 0.9)
        is_a_sex = _LEAST_SHARE < single.mean() < 0.9 and not _is_halved(calls[:, ~single])
        if is_a_sex and _is_halved(calls[:, single]):
            return Hemizygosity(single, True)
    return None


def _are_haploid(calls: Floats) -> bool:
    """Males have either allele. The homozygous females of a cross all have their father's."""
    low, _, high = _class_counts(calls)
    return bool(_has_both(low, high, calls.shape[1]).mean() > 0.3)


def _recombines(calls: Floats) -> bool:
    """On a chromosome that is inherited whole, half of all samples are homozygous throughout."""
    return bool(np.square(np.corrcoef(fill_missing(calls)[0])).mean() < 0.3)


def _is_halved(calls: Floats) -> bool:
    low, middle, high = _class_counts(calls)
    has_middle = middle.mean() > _INBRED * calls.shape[1]
    return bool(has_middle and _has_both(low, high, calls.shape[1]).mean() < 0.1)


def _has_both(low: Floats, high: Floats, n: int) -> Flags:
    return np.asarray(np.minimum(low, high) > 0.01 * n)


def _class_counts(calls: Floats) -> list[Floats]:
    classes = (calls < 0.5, _is_heterozygous(calls), calls > 1.5)
    return [np.asarray(members.sum(axis=1), float) for members in classes]


def _is_heterozygous(calls: Floats) -> Flags:
    return np.asarray(np.abs(calls - 1) <= 0.5)


def _common(calls: Floats) -> Floats:
    filled = fill_missing(calls)[0]
    return np.asarray(calls[(np.abs(filled.mean(axis=1) - 1) < 0.9) & (np.ptp(filled, axis=1) > 0)])


def _expected(calls: Floats) -> float:
    frequency = fill_missing(calls)[0].mean(axis=1) / 2
    return float(np.mean(2 * frequency * (1 - frequency)))
