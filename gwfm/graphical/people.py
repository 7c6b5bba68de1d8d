"""Person-level variables, as regression designs and as the discrete hubs of a graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri

from gwfm.arrays import Flags, Floats, Ints
from gwfm.graphical.regression import Regression, regress

Role = Literal["population", "covariate", "outcome"]


@dataclass(frozen=True, eq=False)
class Variable:
    """`values` is NaN where missing. It indexes `labels`, unless the variable is continuous."""

    name: str
    role: Role
    values: Floats
    labels: tuple[str, ...] = ()

    @property
    def known(self) -> Flags:
        return ~np.isnan(self.values)

    @property
    def binary(self) -> bool:
        return len(self.labels) == 2

    def columns(self, rows: Ints) -> Floats:
        """Indicators, or a standardised column. Missing values get an indicator of their own."""
        values = self.values[rows]
        missing = np.isnan(values)
        if missing.all():
            return np.zeros((len(rows), 0))
        if self.labels:
            columns = values[:, None] == np.unique(values[~missing])[1:]
        else:
            centred = np.nan_to_num(values - np.nanmean(values))
            columns = centred[:, None] / (np.nanstd(values) or 1)
        return np.column_stack([columns, missing] if missing.any() else [columns]).astype(float)

    def cuts(self) -> Floats:
        """Tertiles of an outcome and the median of a covariate, as in the paper.

        A cut is the highest value of the bin below it, so equal values share a bin.
        """
        known = self.values[self.known]
        shares = [1 / 3, 2 / 3] if self.role == "outcome" else [1 / 2]
        cuts = np.quantile(known, shares, method="inverted_cdf")
        return np.unique(np.minimum(cuts, known[known < known.max()].max(initial=known.min())))

    def discrete(self) -> Variable:
        if self.labels:
            return self
        cuts = self.cuts()
        codes = np.where(self.known, np.searchsorted(cuts, self.values), np.nan)
        labels = ("low", "high") if len(cuts) == 1 else ("low", "middle", "high")
        return replace(self, values=codes, labels=labels)


@dataclass(frozen=True, eq=False)
class Target:
    """An outcome among the people (`rows`) who have it, and what it is always adjusted for."""

    rows: Ints
    values: Floats
    covariates: Floats
    binary: bool

    @cached_property
    def null(self) -> Regression:
        return regress(self.values, self.covariates, self.binary)

    def given(self, dosage: Floats) -> Regression:
        """The model that also holds the variants in `dosage` (variants, rows)."""
        if len(dosage) == 0:
            return self.null
        return regress(self.values, np.column_stack([self.covariates, dosage.T]), self.binary)


@dataclass(frozen=True, eq=False)
class People:
    """`axes` (people, k) are principal components of the genotypes, of variance 1."""

    population: Variable
    axes: Floats
    covariates: tuple[Variable, ...]
    outcomes: tuple[Variable, ...]
    rank_normal: bool

    @property
    def variables(self) -> tuple[Variable, ...]:
        """In the order of a graph's hubs."""
        return (self.population, *self.covariates, *self.outcomes)

    def rows_with(self, variables: Sequence[Variable]) -> Ints:
        """The people who have these, the population and every covariate."""
        needed = (self.population, *self.covariates, *variables)
        return np.flatnonzero(np.all([variable.known for variable in needed], axis=0))

    def parents(self, outcome: Variable) -> tuple[Variable, ...]:
        """A disease is modelled given the quantitative traits, so its edges are direct effects."""
        traits = [other for other in self.outcomes if outcome.binary and not other.binary]
        return (self.population, *self.covariates, *traits)

    def columns(self, variable: Variable, rows: Ints) -> Floats:
        own = variable.columns(rows)
        return np.column_stack([own, self.axes[rows]]) if variable is self.population else own

    def design(self, variables: Sequence[Variable], rows: Ints) -> Floats:
        blocks = [self.columns(variable, rows) for variable in variables]
        return np.column_stack([np.ones(len(rows)), *blocks])

    def target(self, outcome: Variable) -> Target:
        rows = self.rows_with([outcome])
        values, covariates = outcome.values[rows], self.design(self.parents(outcome), rows)
        if self.rank_normal and not outcome.binary:
            values = normal_scores(regress(values, covariates, False).residual)
        return Target(rows, values, covariates, outcome.binary)

    def hubs(self, variables: Sequence[Variable], rows: Ints) -> list[Ints]:
        """Levels from 0 upwards, with none unused."""
        codes = (variable.discrete().values[rows] for variable in variables)
        return [np.unique(values, return_inverse=True)[1] for values in codes]


def normal_scores(residual: Floats) -> Floats:
    """Ranks as normal quantiles. Otherwise one outlier would implicate all their rare alleles."""
    rounded = np.round(residual / residual.std(), 9)
    _, inverse, counts = np.unique(rounded, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((np.cumsum(counts) - counts / 2) / len(residual))[inverse])
