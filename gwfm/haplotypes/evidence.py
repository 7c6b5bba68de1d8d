"""The evidence for a QTL at each position of a locus, in the form that the enumerator takes.

A QTL has an effect for each founder, and the enumerator weighs single columns. So each position
gets the column of its fitted effects, and a prior that gives this column exactly the weight of

    a mixture of: a catalogued variant, any split of the founders in two, and any effects at all.

Effects depend on the other QTLs, so there is a layer of such columns for each QTL that the search
found, given the rest; two more where one of those may be a blend of two; and one for a QTL that
the search missed.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
from scipy.linalg import helmert
from scipy.special import comb, logsumexp

from gwfm.arrays import Flags, Floats, Ints
from gwfm.finemapping import fitted
from gwfm.haplotypes.pairs import best_pair
from gwfm.lmm.model import COLLINEAR

_MOST_FOUNDERS_FOR_ALL_SPLITS = 10
# Two founders' dosages and their heterozygosity: additive, and each founder dominant.
_MODES, _MODE_WEIGHTS = np.array([[0, 1, 0], [0, 1, 1], [0, 1, -1]]), np.array([0.6, 0.2, 0.2])
_DOMINANCE_SD = 0.7
_KNOTS_FOR_A_PAIR, _NEEDED_IN_A_PAIR = 32, 10.0
_SAME_COLUMN, _MOST_ALIKE = 0.95, 0.5


@dataclass(frozen=True)
class Variants:
    """A catalogue's variants: the `knot` of each, and its row of `splits`, the founders' alleles.

    `mass` is each variant's prior. `trust` is the share of each knot's that the catalogue takes.
    `nearby` (knots, splits) has the shares of the splits among the variants around each knot.
    """

    knot: Ints
    split: Ints
    splits: Floats
    mass: Floats
    trust: Floats
    nearby: Floats


@dataclass(frozen=True)
class Layer:
    """By knot: the unit `columns` of the fitted `effects`, with their `errors`.

    `log_mass` is prior times Bayes factor, and `uncatalogued` the share of it that no catalogued
    variant has. `variant_shares` are the variants' own, and `variant_z` their scores. `given` has
    the columns of the other QTLs.
    """

    columns: Floats
    effects: Floats
    errors: Floats
    log_mass: Floats
    uncatalogued: Floats
    variant_shares: Floats
    variant_z: Floats
    given: Floats
    is_of_a_pair: bool = False


class Evidence:
    """`rows` (knots, effects, n) are whitened, and `mass` is each knot's share of the prior.

    `residual` is the whitened trait. Its squared length is at most `df`; the rest counts as noise.
    """

    def __init__(
        self,
        rows: Floats,
        n_founders: int,
        residual: Floats,
        df: int,
        mass: Floats,
        variants: Variants | None,
    ) -> None:
        self._rows, self._k, self._residual, self._df = rows, n_founders, residual, df
        self._mass, self._variants = mass, variants
        self._grams = (rows @ rows.mT).astype(float)
        self._products = (rows @ residual.astype(np.float32)).astype(float)
        self._scale = np.trace(self._grams, axis1=1, axis2=2).mean()

    def fits(self) -> Floats:
        """Each knot's squared score, with an effect for each founder."""
        return self._fits(self._grams, self._products)

    def layers(self, leads: Ints) -> list[Layer]:
        """One for each lead, two for each that may be a blend, and last one for a further QTL."""
        nothing = np.empty((0, self._rows.shape[2]), np.float32)
        if self._rows.shape[1] == 2:
            return [self.layer(nothing)]
        held = self._joint_columns(leads)
        found = [self._layer_of(held, index) for index in range(len(held))]
        for single in found[:]:
            if (pair := self._blend(single)) is not None:
                both = np.vstack([pair, single.given])
                found += [
                    replace(self._layer_of(both, index), is_of_a_pair=True) for index in (0, 1)
                ]
        further, span = self.layer(held), np.linalg.qr(held.T)[0]
        columns = _unit(further.columns - further.columns @ span @ span.T)
        return [*found, replace(further, columns=columns)]

    def _layer_of(self, held: Floats, index: int) -> Layer:
        """A column's prior is right only beside the others, so it must not stand in for one."""
        layer = self.layer(np.delete(held, index, axis=0))
        r = np.abs(layer.columns @ held.T)
        layer.log_mass[(r.argmax(axis=1) != index) & (r.max(axis=1) > _MOST_ALIKE)] = -np.inf
        return layer

    def _blend(self, single: Layer) -> Floats | None:
        """The columns of the best two QTLs of two alleles each, if each is clearly needed.

        Between such neighbours, free effects fit nearly as well, and hide them from the search.
        """
        knots = np.arange(0, len(self._rows), 1 + len(self._rows) // _KNOTS_FOR_A_PAIR)
        splits = self._splits(single.effects[single.log_mass.argmax()])[0].astype(np.float32)
        rows, span = self._rows[knots], np.linalg.qr(single.given.T)[0]
        rows = (rows - rows @ span @ span.T).reshape(-1, len(span))
        residual = self._residual - span @ (span.T @ self._residual)
        noise = (self._df - np.square(span.T @ self._residual).sum()) / self._df
        first, second, gain = best_pair(rows, splits, residual / np.sqrt(noise), self._df)
        if gain < _NEEDED_IN_A_PAIR:
            return None
        at, which = np.divmod([first, second], len(splits))
        return self._columns(splits[which], knots[at])

    def layer(self, given: Floats) -> Layer:
        grams, products, left = self._given(given)
        variance = self._variance(grams, products, left)
        root = self._effect_root(grams, variance)
        precision = root.T @ grams @ root + np.eye(root.shape[1])
        covariance = root @ np.linalg.inv(precision) @ root.T
        effects = np.einsum("pab,pb->pa", covariance, products)
        shrunken = np.vecdot(effects, products)
        any_effects = self._log_fit(shrunken, left) - np.linalg.slogdet(precision)[1] / 2
        splits, weights = self._splits(effects[any_effects.argmax()])
        by_split = self._of_splits(grams, products, left, variance, splits)[0]
        two_alleles = logsumexp(by_split, axis=1, b=weights)
        own: Floats = np.zeros((2, 0))
        trust: Floats = np.zeros(len(grams))
        if (variants := self._variants) is not None:
            both = self._of_splits(grams, products, left, variance, variants.splits)
            own, trust = np.array(both)[:, variants.knot, variants.split], variants.trust
            local = logsumexp(both[0], axis=1, b=variants.nearby + 1e-300)
            share = fitted.SPLITS_AS_NEARBY * variants.nearby.sum(axis=1)
            two_alleles = _mixed(local, two_alleles, share)
        generic = _mixed(two_alleles, any_effects, np.asarray(fitted.TWO_ALLELES))
        generic += np.log(self._mass * (1 - trust))
        top = max(generic.max(), own[0].max(initial=-np.inf))
        total = uncatalogued = np.exp(generic - top) + 1e-300
        variant_shares = np.exp(own[0] - top)
        if variants is not None:
            variant_shares *= variants.mass
            total = total + np.bincount(variants.knot, variant_shares, len(total))
            variant_shares /= total[variants.knot]
        spread = np.diagonal(covariance, axis1=1, axis2=2) * (left - shrunken[:, None]) / self._df
        return Layer(
            columns=self._columns(effects),
            effects=effects,
            errors=np.sqrt(np.maximum(spread, 0)),
            log_mass=np.log(total) + top,
            uncatalogued=uncatalogued / total,
            variant_shares=variant_shares,
            variant_z=own[1],
            given=given,
        )

    def prior_weights(self, layer: Layer, variance: float) -> Floats:
        """What gives a layer's columns their `log_mass`, in an enumerator with that variance."""
        loadings = self._loadings(layer.columns, layer.given, 1 / variance)
        explained = self._loadings(self._residual[None], layer.given, 1 / variance)[0]
        information = 1 + 1 / variance - np.vecdot(loadings, loadings)
        z = layer.columns @ self._residual - loadings @ explained
        fit = self._log_fit(z * z / information, self._df - explained @ explained)
        return np.asarray(np.exp(layer.log_mass - fit + np.log(variance * information) / 2))

    def _loadings(self, rows: Floats, given: Floats, ridge: float) -> Floats:
        factor = np.linalg.cholesky(given @ given.T + ridge * np.eye(len(given)))
        return np.asarray((rows @ given.T) @ np.linalg.inv(factor).T)

    def _given(self, given: Floats) -> tuple[Floats, Floats, float]:
        ridge = 1 / fitted.SMALLEST_PRIOR_VARIANCE
        if len(given):
            ridge = min(ridge, 2 / float(np.square(given @ self._residual).max() + 1))
        loadings = self._loadings(self._rows, given, ridge)
        explained = self._loadings(self._residual[None], given, ridge)[0]
        grams, products = (
            self._grams - loadings @ loadings.mT,
            self._products - loadings @ explained,
        )
        return grams, products, float(self._df - explained @ explained)

    def _fits(self, grams: Floats, products: Floats) -> Floats:
        ridge = COLLINEAR * self._scale / len(products[0]) * np.eye(len(products[0]))
        effects = np.linalg.solve(grams + ridge, products[:, :, None])[:, :, 0]
        return np.asarray(np.vecdot(effects, products))

    def _variance(self, grams: Floats, products: Floats, left: float) -> float:
        """Of the non-centrality, measured against the noise that the best position leaves."""
        best = float(self._fits(grams, products).max())
        square = best * self._df / max(left - best, 0.01 * self._df)
        return max(fitted.SMALLEST_PRIOR_VARIANCE, square - (self._k - 1))

    def _effect_root(self, grams: Floats, variance: float) -> Floats:
        """The root of the effects' prior covariance: founders are exchangeable, and sum to 0."""
        width = grams.shape[1]
        root = np.zeros((width, width - 1))
        root[: self._k, : self._k - 1] = helmert(self._k).T
        root[self._k :, self._k - 1 :] = _DOMINANCE_SD * np.sqrt(2)
        typical = np.trace(root.T @ self._grams.mean(axis=0) @ root)
        return np.asarray(root * np.sqrt(variance / max(typical, 1e-12)))

    def _log_fit(self, fit: Floats, left: float) -> Floats:
        return np.asarray(-self._df / 2 * np.log1p(-np.minimum(fit / left, 1 - 1e-9)))

    def _of_splits(
        self, grams: Floats, products: Floats, left: float, variance: float, splits: Floats
    ) -> tuple[Floats, Floats]:
        """The log Bayes factor and the score of each split at each knot."""
        splits = np.pad(splits, [(0, 0), (0, grams.shape[1] - splits.shape[1])])
        pairs = (splits[:, :, None] * splits[:, None, :]).reshape(len(splits), -1).T
        whole, information = (
            np.maximum(g.reshape(len(g), -1) @ pairs, 0) for g in (self._grams, grams)
        )
        # The prior is on the non-centrality, but a split that hardly anyone has cannot have one.
        whole += 10 * COLLINEAR * self._scale
        scores = products @ splits.T
        log_factors = self._log_fit(scores**2 / (information + whole / variance), left)
        z = scores * np.sqrt(self._df / left / (information + COLLINEAR * whole))
        return log_factors - np.log1p(variance * information / whole) / 2, z

    def _splits(self, effects: Floats) -> tuple[Floats, Floats]:
        """Splits and their priors. Of too many, those that are rare or close to the `effects`."""
        k = self._k
        if len(effects) > k:
            return _MODES, _MODE_WEIGHTS
        splits = _small_splits(k, k // 2 if k <= _MOST_FOUNDERS_FOR_ALL_SPLITS else 2)
        if k > _MOST_FOUNDERS_FOR_ALL_SPLITS:
            cuts = effects >= np.sort(effects)[1:, None]
            near = (cuts[:, None] ^ np.eye(k + 1, k, dtype=bool)).reshape(-1, k)
            splits = np.vstack([splits, near])
        splits = np.unique(splits ^ splits[:, :1], axis=0)
        splits = splits[splits.any(axis=1)]
        counts = splits.sum(axis=1)
        # As in a neutral population, an allele is in i founders in proportion to 1 / i.
        weights = (1 / counts + 1 / (k - counts)) / comb(k, counts) / (1 / np.arange(1, k)).sum()
        return splits.astype(float), weights

    def _columns(self, effects: Floats, knots: Ints | slice = slice(None)) -> Floats:
        directions = effects / (np.linalg.norm(effects, axis=1, keepdims=True) + 1e-300)
        return _unit((directions[:, None].astype(np.float32) @ self._rows[knots])[:, 0])

    def _joint_columns(self, leads: Ints) -> Floats:
        rows = self._rows[leads].reshape(-1, self._rows.shape[2])
        ridge = self._scale / fitted.SMALLEST_PRIOR_VARIANCE * np.eye(len(rows))
        effects = np.linalg.solve(rows @ rows.T + ridge, rows @ self._residual)
        return self._columns(effects.reshape(len(leads), self._rows.shape[1]), leads)


def repeats(layers: list[Layer]) -> Flags:
    """(layers, knots): columns that an earlier layer has too, whose prior would count twice."""
    found = np.zeros((len(layers), len(layers[0].columns)), bool)
    for earlier, later in combinations(range(len(layers)), 2):
        r = np.vecdot(layers[earlier].columns, layers[later].columns)
        found[later] |= np.abs(r) > _SAME_COLUMN
    return found


def _unit(columns: Floats) -> Floats:
    return np.asarray(columns / (np.linalg.norm(columns, axis=1, keepdims=True) + 1e-30))


def _mixed(first: Floats, second: Floats, share: Floats) -> Floats:
    return np.asarray(np.logaddexp(first + np.log(share + 1e-300), second + np.log1p(-share)))


@cache
def _small_splits(k: int, most: int) -> Flags:
    chosen = (own for size in range(1, most + 1) for own in combinations(range(k), size))
    return np.array([np.isin(np.arange(k), own) for own in chosen])
