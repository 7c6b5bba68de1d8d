"""The p-value of a whole window, from its best test, and the false discovery rate of many."""

import math
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats

NULL_DRAWS = 1000
_TAIL_SHARE = 0.2
# Tests pass together less often the stricter the level, so the slope rises towards 1 and never
# passes it. Carrying the slope of the drawn tail further out therefore errs on the safe side.
_SLOPES = (0.7, 1.0)


@dataclass(frozen=True)
class WindowNull:
    """`strengths` are the ascending -log p of the best of `n_tests`, in traits with no effect.

    Beyond the strongest fifth of them, their tail is taken to be exponential.
    """

    strengths: Floats
    n_tests: int

    def p(self, log_p: float) -> float:
        """The chance that some test in the window does as well as this."""
        start, slope = self._tail()
        chance = _TAIL_SHARE * math.exp(-slope * max(-log_p - start, 0))
        if -log_p < start:
            count = len(self.strengths)
            chance = float(np.interp(-log_p, self.strengths, 1 - np.arange(count) / count))
        nominal = math.exp(log_p)
        return max(min(chance, self.n_tests * nominal), nominal, 1e-300)

    def threshold(self, level: float) -> float:
        """The nominal p at which the window's is `level`."""
        start, slope = self._tail()
        strength = start + math.log(_TAIL_SHARE / level) / slope
        if level > _TAIL_SHARE:
            strength = float(np.quantile(self.strengths, 1 - level))
        return min(max(math.exp(-strength), level / self.n_tests), level)

    def _tail(self) -> tuple[float, float]:
        tail = self.strengths[-round(_TAIL_SHARE * len(self.strengths)) :]
        excess = float(tail[1:].mean() - tail[0])
        return float(tail[0]), min(max(1 / max(excess, 1e-9), _SLOPES[0]), _SLOPES[1])


def q_values(p: Floats) -> Floats:
    """Benjamini and Hochberg's, among the p-values that are not NaN."""
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    ratios = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(ratios[::-1])[::-1]
    return q
