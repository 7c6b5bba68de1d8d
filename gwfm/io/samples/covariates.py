"""Covariates as a matrix of full rank, and the faults that prevent one."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import Problems, some

# The share of a column's variance that must be its own for it to count as independent.
_INDEPENDENT = 1e-9
_MOST_LEVELS_PER_SAMPLE = 2 / 3


@dataclass(frozen=True)
class CovariateModel:
    """`matrix` has full rank and the intercept first. `units` are its other columns, standardised.

    `sources` has the covariate behind each of those.
    """

    matrix: Floats
    names: list[str]
    dropped: list[str]
    units: Floats
    sources: np.typing.NDArray[np.str_]


@dataclass(frozen=True)
class Covariates:
    """Numbers as they are, and labels as level numbers, NaN where missing."""

    names: list[str]
    values: Floats
    """Shape (samples, covariates)."""
    levels: dict[str, list[str]]
    complete: Flags
    _latest: dict[bytes, CovariateModel] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Covariates:
        values = np.empty(frame.shape)
        levels = {}
        for index, name in enumerate(frame.columns):
            column = frame[name]
            if isinstance(column.dtype, pd.CategoricalDtype):
                levels[name] = [str(level) for level in column.cat.categories]
                column = column.cat.codes.where(column.notna())
            values[:, index] = column
        return cls(list(frame.columns), values, levels, np.isnan(values).sum(axis=1) == 0)

    def model_of(self, samples: Ints) -> CovariateModel:
        """The latest is kept, as traits mostly have the same samples."""
        if (key := samples.tobytes()) not in self._latest:
            encoding = encode(self, samples)
            units = unit_columns(encoding.matrix)
            kept = independent_columns(units)
            names, sources = np.array(encoding.names, str), np.array(encoding.sources, str)
            single_level = [name for name in self.levels if name not in encoding.sources]
            self._latest.clear()
            self._latest[key] = CovariateModel(
                np.column_stack([np.ones(len(samples)), encoding.matrix[:, kept]]),
                ["intercept", *names[kept].tolist()],
                single_level + names[~kept].tolist(),
                units[:, kept],
                sources[kept],
            )
        return self._latest[key]

    def describe(self, name: str) -> str:
        kind = f"{len(self.levels[name])} levels" if name in self.levels else "a number"
        return f"{name} ({kind})"


@dataclass(frozen=True)
class Encoding:
    """A column for each number and for each level but the first, without an intercept."""

    matrix: Floats
    names: list[str]
    sources: list[str]
    """The covariate behind each column."""


def encode(covariates: Covariates, samples: Ints) -> Encoding:
    """Encode the covariates of these samples, with only the levels that they have."""
    blocks, names, sources = [np.empty((len(samples), 0))], [], []
    for name, column in zip(covariates.names, covariates.values[samples].T, strict=True):
        if name in covariates.levels:
            present = np.unique(column)[1:]
            blocks.append(column[:, None] == present)
            names += [f"{name}={covariates.levels[name][int(level)]}" for level in present]
        else:
            blocks.append(column[:, None])
            names.append(name)
        sources += [name] * blocks[-1].shape[1]
    return Encoding(np.hstack(blocks), names, sources)


def unit_of(values: Floats) -> Floats:
    """The power of two near each column's largest size. Dividing by it loses no digit."""
    return np.asarray(np.ldexp(0.5, np.frexp(np.abs(values).max(axis=0, initial=0))[1]))


def unit_columns(matrix: Floats) -> Floats:
    """Columns centred and scaled to length 1; a constant one becomes zeros."""
    centred = matrix / unit_of(matrix)
    centred -= centred[:1]
    centred -= centred.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return np.asarray(centred / np.where(lengths > 0, lengths, 1))


def independent_columns(units: Floats) -> Flags:
    """Flag each column that the ones before it do not span, by a Cholesky factor that skips."""
    gram = units.T @ units
    factor = np.zeros_like(gram)
    for index in range(len(gram)):
        rest = gram[index:, index] - factor[index:, :index] @ factor[index, :index]
        if rest[0] > _INDEPENDENT:
            factor[index:, index] = rest / np.sqrt(rest[0])
    return np.diag(factor) > 0


def crowded_factors(covariates: Covariates, samples: Ints) -> list[str]:
    """A complaint for each covariate with nearly a level per sample."""
    complaints = []
    for name, levels in covariates.levels.items():
        limit = max(2, _MOST_LEVELS_PER_SAMPLE * len(samples))
        if len(levels) <= limit:
            continue
        count = len(np.unique(covariates.values[samples, covariates.names.index(name)]))
        if count > limit:
            complaints.append(
                f"The covariate {name} has {count:,} levels in {len(samples):,} samples "
                f"({some(levels, 3)}), so it would absorb nearly all the variation. Leave it out "
                "by naming the others with --covariate, or write it as plain numbers."
            )
    return complaints


def check_covariates(covariates: Covariates) -> None:
    """Stop at covariates that are empty, collinear or nearly a level per sample."""
    problems = Problems()
    samples = np.flatnonzero(covariates.complete)
    if not len(samples):
        counts = np.isfinite(covariates.values).sum(axis=0)
        fewest = (f"{covariates.names[index]} has {counts[index]}" for index in np.argsort(counts))
        problems.add(
            f"No genotyped sample has a value for every covariate ({some(fewest)}). "
            "Name the ones to use with --covariate."
        )
    else:
        for complaint in crowded_factors(covariates, samples) or _redundant(covariates, samples):
            problems.add(complaint)
    problems.raise_if_any()


def _redundant(covariates: Covariates, samples: Ints) -> list[str]:
    complaints = []
    encoding = encode(covariates, samples)
    units, sources = unit_columns(encoding.matrix), np.array(encoding.sources)
    kept = independent_columns(units)
    spanned = ~kept & units.any(axis=0)
    for name in dict.fromkeys(sources[spanned]):
        own = sources == name
        others = kept & ~own
        weights = np.linalg.lstsq(units[:, kept], units[:, spanned & own], rcond=None)[0]
        partners = sources[others][np.abs(weights[others[kept]]).max(axis=1) > 1e-6]
        complaints.append(
            f"The covariate {name} is collinear with {some(dict.fromkeys(partners))}. "
            "Leave one of them out by naming the others with --covariate."
        )
    return complaints
