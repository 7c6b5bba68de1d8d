"""Effect sizes and p-values from scores."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from gwfm.arrays import Floats

# Below _TABLE_END log p is interpolated, to a relative 1e-6 in p and ten times faster.
_TABLE_END = 8.0
_TABLE_STEPS = 4096
_SMALLEST_P = 1e-300


@dataclass(frozen=True)
class Effects:
    beta: Floats
    se: Floats
    z: Floats
    p: Floats


def wald_statistic(score: Floats, df: int) -> Floats:
    """t = z sqrt((df - 1) / (df - z^2)), which has df - 1 degrees of freedom."""
    score = np.asarray(score, np.float64)
    return np.asarray(score * _inflation(score, df))


def score_log_p(score: Floats, df: int) -> Floats:
    """The logarithm of a score's two-sided Wald p-value."""
    return log_p(wald_statistic(score, df).ravel(), df - 1).reshape(np.shape(score))


def score_threshold(p: float, df: int) -> float:
    """The |score| whose two-sided Wald p-value is `p`."""
    t = float(stdtrit(df - 1, p / 2))
    return float(abs(t) * np.sqrt(df / (df - 1 + t * t)))


def effects(score: Floats, information: Floats, df: int, sigma: float) -> Effects:
    """The fit of each variant with the residual variance estimated anew, in the trait's units."""
    score = score.astype(np.float64)
    inflation = _inflation(score, df)
    se = sigma / (inflation * np.sqrt(information, dtype=np.float64))
    t = score * inflation
    return Effects(t * se, se, t, p_value(log_p(t, df - 1)))


def p_value(logarithm: Floats) -> Floats:
    """p, but never 0, which would break users' logarithms."""
    return np.asarray(np.maximum(np.exp(logarithm), _SMALLEST_P))


def log_p(t: Floats, df: int) -> Floats:
    """The natural logarithm of the two-sided tail of Student's t; finite however large t is."""
    size = np.abs(t)
    table, slopes = _table(df)
    steps = np.minimum(size, _TABLE_END) * (_TABLE_STEPS / _TABLE_END)
    whole = steps.astype(np.intp)
    result = table[whole] + (steps - whole) * slopes[whole]
    beyond = np.flatnonzero(size > _TABLE_END)
    result[beyond] = _far_log_p(size[beyond], df)
    return np.asarray(result)


def _inflation(score: Floats, df: int) -> Floats:
    # The floor keeps t finite for a variant that explains the whole trait.
    return np.asarray(np.sqrt((df - 1) / np.maximum(df - score * score, 1e-6 * df)))


@lru_cache(maxsize=256)
def _table(df: int) -> tuple[Floats, Floats]:
    table = np.log(2 * stdtr(df, -np.linspace(0, _TABLE_END, _TABLE_STEPS + 1)))
    return table, np.diff(table, append=table[-1])


def _far_log_p(size: Floats, df: int) -> Floats:
    """Where p underflows, the hypergeometric series of I_x(df/2, 1/2), taken as geometric."""
    exact = 2 * stdtr(df, -size)
    a, x = df / 2, df / (df + size * size)
    leading = a * np.log(x) + np.log1p(-x) / 2 - np.log(a) - betaln(a, 0.5)
    series = leading - np.log1p(-x * (a + 0.5) / (a + 1))
    return np.where(exact > _SMALLEST_P, np.log(np.maximum(exact, _SMALLEST_P)), series)
