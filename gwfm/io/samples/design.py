"""One trait's samples, values and covariate matrix, ready for the mixed model."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import InputError, some
from gwfm.io.samples.covariates import crowded_factors, independent_columns, unit_columns, unit_of
from gwfm.io.samples.phenotypes import FEWEST_SAMPLES, Study
from gwfm.lmm.model import orthonormal_span

# Rounding leaves a little unexplained even when a covariate is the trait in other units.
_LEAST_UNEXPLAINED = 1e-4
_FEWEST_DEGREES_OF_FREEDOM = 5
# Beyond this, single precision loses the lighter samples.
_WIDEST_WEIGHTS = 1e6


@dataclass(frozen=True)
class Design:
    """Arrays have a row for each record that has the trait and every covariate."""

    samples: Ints
    values: Floats
    """In multiples of `unit`, so that their squares neither overflow nor vanish."""
    unit: float
    covariates: Floats
    """Shape (samples, c) and of full rank, with the intercept first."""
    covariate_names: list[str]
    dropped: list[str]
    """Covariates, or levels of them, that are constant or redundant in these samples alone."""
    weights: Floats | None
    sites: Ints | None
    """Indices into `site_names`."""
    site_names: list[str]
    male: Floats | None

    def take(self, records: Flags) -> Design:
        covariates = self.covariates[records]
        kept = np.append(True, independent_columns(unit_columns(covariates[:, 1:])))
        return replace(
            self,
            samples=self.samples[records],
            values=self.values[records],
            covariates=covariates[:, kept],
            covariate_names=list(compress(self.covariate_names, kept)),
            weights=None if self.weights is None else self.weights[records],
            sites=None if self.sites is None else self.sites[records],
            male=None if self.male is None else self.male[records],
        )


def trait_design(study: Study, trait: str) -> Design:
    """Build a trait's design, or raise `InputError` if no model can be fitted to it."""
    covariates = study.covariate_values
    values = study.traits[trait].to_numpy()
    weighed = True if study.weights is None else study.weights > 0
    samples = np.flatnonzero(np.isfinite(values) & covariates.complete & weighed)
    values = values[samples]
    _check_size(trait, len(samples), FEWEST_SAMPLES)
    if values.min() == values.max():
        raise InputError(f"The trait {trait} is {values[0]:g} in all {len(samples):,} samples.")
    if complaints := crowded_factors(covariates, samples):
        raise InputError(f"For the trait {trait}: {complaints[0]}")
    model = covariates.model_of(samples)
    _check_size(trait, len(samples), len(model.names) + _FEWEST_DEGREES_OF_FREEDOM)
    _check_not_determined(trait, values, model.units, model.sources)
    unit, sites = float(unit_of(values)), None
    if study.environment is not None:
        sites = covariates.values[samples, covariates.names.index(study.environment)].astype(int)
    return Design(
        study.samples[samples],
        values / unit,
        unit,
        model.matrix,
        model.names,
        model.dropped,
        None if study.weights is None else _bounded(study.weights[samples], trait),
        sites,
        covariates.levels.get(study.environment or "", []),
        None if study.male is None else study.male[samples],
    )


def check_model(trait: str, values: Floats, covariates: Floats) -> None:
    """Raise `InputError` if too little is left of a trait once its replicates are joined."""
    needed = max(FEWEST_SAMPLES, covariates.shape[1] + _FEWEST_DEGREES_OF_FREEDOM)
    if len(values) < needed:
        raise InputError(
            f"The trait {trait} is measured on only {len(values)} different genotypes, and the "
            f"model needs at least {needed}. Replicates cannot make up for that."
        )
    span = orthonormal_span(covariates)
    if np.abs(values - span @ (span.T @ values)).max() < 1e-13:
        raise InputError(f"The trait {trait} has the same mean in every genotype. Leave it out.")


def _bounded(weights: Floats, trait: str) -> Floats:
    if weights.min() < weights.max() / _WIDEST_WEIGHTS:
        raise InputError(
            f"The weights of {trait} run from {weights.min():g} to {weights.max():g}, and the "
            f"limit is a ratio of {_WIDEST_WEIGHTS:,.0f}. Check them, and give 0 to drop a row."
        )
    return np.asarray(weights / weights.max())


def _check_size(trait: str, count: int, needed: int) -> None:
    if count < needed:
        raise InputError(
            f"Only {count} genotyped samples have the trait {trait} and every covariate, and the "
            f"model needs at least {needed}. Use fewer covariates, or leave the trait out by "
            "naming the others with --trait."
        )


def _determines(units: Floats, target: Floats) -> bool:
    return bool(1 - np.square(target @ orthonormal_span(units)).sum() < _LEAST_UNEXPLAINED)


def _check_not_determined(
    trait: str, values: Floats, units: Floats, sources: np.typing.NDArray[np.str_]
) -> None:
    target = unit_columns(values[:, None])[:, 0]
    if not _determines(units, target):
        return
    needed = np.ones(len(sources), dtype=bool)
    for name in dict.fromkeys(sources):
        if _determines(units[:, needed & (sources != name)], target):
            needed &= sources != name
    raise InputError(
        f"The trait {trait} is determined by the covariate {some(dict.fromkeys(sources[needed]))}, "
        "which leaves nothing for genes to explain. Name the covariates to use with --covariate, "
        "or the traits with --trait."
    )
