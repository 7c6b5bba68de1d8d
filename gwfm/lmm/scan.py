"""The score of every variant for many traits that share a basis."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.lmm.filters import Filters, Verdict, count_alleles, judge, shows_modes
from gwfm.lmm.genotypes import centred, fill_missing, heterozygosity, of_samples, uncentred_probes
from gwfm.lmm.model import COLLINEAR, TraitModel

_UNROTATED_CELLS = 2**25


@dataclass(frozen=True)
class Scores:
    """Arrays over variants, with traits first if there are several.

    `information` is x'Px, for P the inverse of V with the covariates projected out, and `z` is the
    score x'Py / sqrt(x'Px y'Py / df). Both are 0 unless the verdict is `TESTED`, but a variant
    with too few carriers keeps its `z`, so that it can be named as a near miss. `heterozygous` is
    the numerator of the score of 1 - |x - 1|, for variants that show modes.
    """

    z: Floats
    information: Floats
    verdict: Ints
    frequency: Floats
    carriers: Ints
    homozygotes: Ints
    heterozygous: Floats

    @classmethod
    def joined(cls, parts: Sequence[Scores]) -> Scores:
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(np.concatenate(column, axis=-1) for column in columns))

    def __getitem__(self, index: int | slice) -> Scores:
        return Scores(*(getattr(self, field.name)[index] for field in fields(self)))


class Scanner:
    """Scores blocks of variants, `n_variants` in all, against models that share a basis."""

    def __init__(self, models: Iterable[TraitModel], filters: Filters, n_variants: int) -> None:
        """A model is needed only while it is read. `scales` keeps the df and sigma of each."""
        self._filters = filters
        self.scales: list[tuple[int, float]] = []
        groups: dict[bytes, int] = {}
        own_groups, probes, squares = [], [], []
        for model in models:
            self._basis = model.basis
            self.scales.append((model.df, model.sigma))
            own_groups.append(groups.setdefault(model.present.tobytes(), len(groups)))
            # For each trait, its residual and then its covariates: one product serves them all.
            rows = np.vstack([model.residual, model.covariates]) * model.weights
            probes.append(rows.astype(np.float32))
            squares.append((model.weights**2).astype(np.float32))
        self._membership = np.array([np.frombuffer(key, bool) for key in groups], np.float32)
        self._group, precisions = np.array(own_groups), np.array(squares)
        self._bounds, self._probes = np.cumsum([0, *map(len, probes)]), np.vstack(probes)
        del probes
        for rows in np.array_split(self._probes, 1 + self._probes.size // _UNROTATED_CELLS):
            rows[:] = self._basis.unrotate(rows)
        self._whitened_squares = self._basis.whitened_squares(precisions, n_variants)

    def scan(self, dosages: Floats) -> Scores:
        """`dosages` is (variants, all genotyped samples)."""
        samples = self._basis.samples
        counts = count_alleles(of_samples(dosages, samples), self._membership)
        sizes = np.count_nonzero(self._membership, axis=1)
        verdict = judge(counts, sizes, self._filters)[self._group]
        scored = (verdict == Verdict.TESTED) | (verdict == Verdict.FEW_CARRIERS)
        wanted = np.flatnonzero(scored.any(axis=0))
        z, information, heterozygous = np.zeros((3, *verdict.shape), np.float32)
        fewest = self._filters.min_carriers
        if shows_modes(counts.carriers, counts.homozygotes, sizes[:, None], fewest).any():
            probes = uncentred_probes(self._probes[self._bounds[:-1]], samples, dosages.shape[1])
            heterozygous = probes @ fill_missing(heterozygosity(dosages))[0].T
        if len(wanted) == len(dosages):
            z, information = self._score(centred(dosages, samples))
        elif len(wanted):
            z[:, wanted], information[:, wanted] = self._score(centred(dosages[wanted], samples))
        verdict[(verdict == Verdict.TESTED) & (information == 0)] = Verdict.COLLINEAR
        tested = verdict == Verdict.TESTED
        count_type = np.promote_types(np.min_scalar_type(len(samples)), np.uint16)
        return Scores(
            z * scored,
            information * tested,
            verdict,
            counts.frequency[self._group],
            counts.carriers.astype(count_type)[self._group],
            counts.homozygotes.astype(count_type)[self._group],
            heterozygous,
        )

    def _score(self, rows: Floats) -> tuple[Floats, Floats]:
        products = self._probes @ rows.T
        total = self._whitened_squares(rows)
        information = total.copy()
        for trait, (start, stop) in enumerate(zip(self._bounds, self._bounds[1:], strict=False)):
            along_covariates = products[start + 1 : stop]
            information[trait] -= np.einsum("cv,cv->v", along_covariates, along_covariates)
        usable = information > COLLINEAR * total
        z = products[self._bounds[:-1]] / np.sqrt(np.where(usable, information, np.inf))
        return z, information * usable
