"""The exact test of a variant that may be a signal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.genotypes import centred, fill_missing, heterozygosity, row_squares
from gwfm.lmm.model import COLLINEAR, TraitModel
from gwfm.lmm.reml import Likelihood
from gwfm.lmm.wald import log_p, score_log_p
from gwfm.panel.ancestry import Ancestry
from gwfm.signals.modes import CODINGS, Effect, coded, fit_effect
from gwfm.signals.tail import discount, overlap
from gwfm.signals.threshold import Threshold

LEVELS = CODINGS @ [[0, 1, 2], [0, 1, 0]]
"""The codes of the three genotypes in each mode."""
# A discount holds some fifty numbers for each genotype.
_DISCOUNTED_CELLS = 2**18


@dataclass(frozen=True)
class Candidate:
    """p-values are given the earlier signals, and divided by the weight of the best mode.

    `log_p` decides. It is the likelihood ratio's, with the squared score cut by `discount`, and
    `plain_log_p` is without that. `wald_log_p` is the additive Wald test's. `dosage` and `code`,
    which has the `effect`, are centred over the samples of the basis.
    """

    row: int
    log_p: float
    plain_log_p: float
    wald_log_p: float
    log_weight: float
    discount: float
    explained: float
    effect: Effect
    dosage: Floats
    code: Floats


@dataclass(frozen=True)
class Examiner:
    """`model` has the earlier signals, whose rotated codes are `given`, and the `h` they leave.

    They explain the share `explained` of what the covariates leave of the whitened trait.
    """

    model: TraitModel
    likelihood: Likelihood
    given: Floats
    h: float
    explained: float
    ancestry: Ancestry
    threshold: Threshold

    def examine(
        self,
        rows: Ints,
        dosages: Floats,
        shares: Floats,
        has_modes: Flags,
        allowance: Floats | float,
    ) -> list[Candidate]:
        """`dosages` is (rows, all genotyped samples), and `shares` those of their genotypes."""
        model, weights = self.model, self.threshold.weights
        samples, count = model.basis.samples, len(rows)
        additive = centred(dosages, samples)
        pairs = np.zeros((count, 2, len(samples)), np.float32)
        both = np.vstack([additive, centred(heterozygosity(dosages[has_modes]), samples)])
        pairs[:, 0], pairs[has_modes, 1] = np.split(model.basis.rotate(both), [count])
        whitened = model.project(pairs.reshape(2 * count, -1)).reshape(pairs.shape)
        products, grams = whitened @ model.residual, (whitened @ whitened.mT).astype(float)
        information = np.einsum("ma,vab,mb->vm", CODINGS, grams, CODINGS)
        z = products @ CODINGS.T / np.sqrt(np.maximum(information, 1e-6 * grams[:, :1, 0]) + 1e-30)
        strengths = score_log_p(z, model.df) - np.log(weights)
        modes = np.where(has_modes, strengths.argmin(axis=1), 0)

        tested = np.einsum("va,vas->vs", CODINGS[modes], pairs)
        refits = self.likelihood.refit(self.given, np.vstack([tested, pairs[modes > 0, 0]]), self.h)
        squares = (refits.wald if self.threshold.by_wald else refits.ratio)[:count]
        wald = refits.wald[:count].copy()
        wald[modes > 0] = refits.wald[count:]
        explained = squares / model.df
        if model.unseen:
            # The likelihood knows nothing of an excess, and so many samples hardly move h.
            squares, wald = z[np.arange(count), modes] ** 2, z[:, 0] ** 2
        log_weights = np.log(weights[modes])
        plain = score_log_p(np.sqrt(squares), model.df) - log_weights
        factors = np.ones(count)
        if (passes := plain < np.log(self.threshold.p)).any():
            directions = np.einsum("va,vas->vs", CODINGS[modes], whitened)[passes]
            passing = np.flatnonzero(passes)
            for own in np.array_split(np.arange(len(passing)), _batches(directions)):
                chosen = passing[own]
                factors[chosen] = self._discounts(
                    dosages[chosen], shares[chosen], modes[chosen], directions[own]
                )
        log_p = (
            score_log_p(np.sqrt(np.maximum(squares * factors - allowance, 0)), model.df)
            - log_weights
        )
        wald_log_p = score_log_p(np.sqrt(wald), model.df)

        candidates = []
        for index, mode in enumerate(modes.tolist()):
            effect = Effect(float(np.copysign(1, z[index, 0])), 0.0)
            if has_modes[index] and passes[index]:
                # The additive code must leave the signal as significant as it was found.
                is_needed = mode > 0 and strengths[index, 0] > np.log(self.threshold.p)
                effect = fit_effect(products[index], grams[index], model.df, mode, is_needed)
            code = centred(coded(dosages[index : index + 1], effect.a, effect.d), samples)[0]
            candidates.append(
                Candidate(
                    row=int(rows[index]),
                    log_p=float(log_p[index]),
                    plain_log_p=float(plain[index]),
                    wald_log_p=float(wald_log_p[index]),
                    log_weight=float(log_weights[index]),
                    discount=float(factors[index]),
                    explained=float(explained[index]),
                    effect=effect,
                    dosage=additive[index].copy(),
                    code=code,
                )
            )
        return candidates

    def _discounts(
        self, dosages: Floats, own_shares: Floats, modes: Ints, directions: Floats
    ) -> Floats:
        model = self.model
        samples = model.basis.samples[model.present]
        residuals = model.sample_residuals.astype(float)
        shares = self.ancestry.genotype_shares(fill_missing(dosages)[0], samples, own_shares)
        codes = fill_missing(coded(dosages, *CODINGS[modes].T[:, :, None]))[0][:, samples]
        factors = discount(codes, shares, LEVELS[modes], residuals)
        if (doubt := tagging_doubt(self.explained)) > 0:
            units = directions / np.sqrt(row_squares(directions))[:, None]
            contrasts = model.in_samples(units)[:, model.present]
            left = residuals - (units @ model.residual)[:, None] * contrasts
            factors *= np.minimum(1 / (factors * overlap(contrasts, left)), 1) ** doubt
        return factors


def _batches(rows: Floats) -> int:
    return min(1 + rows.size // _DISCOUNTED_CELLS, len(rows))


def tagging_doubt(explained: float) -> float:
    """How much of what signals leave of a trait may be their own error, from 0 to 1.

    A lead that only tags its causal variant is wrong about the samples that recombine between the
    two. At r^2 = 0.5 that error is as large as what it explains, and it is no ordinary noise.
    """
    return min(explained / max(1 - explained, 1e-9), 1.0)


def joint_log_p(model: TraitModel, units: Floats, signals: Sequence[Candidate]) -> Floats:
    """`units` are the signals' codes, whitened by a `model` that has none of them."""
    rows = units.astype(float)
    inverse = np.linalg.inv(rows @ rows.T + 1e-9 * np.eye(len(rows)))
    z = rows @ model.residual
    effects, df = inverse @ z, model.df - len(rows)
    variance = max(model.df - z @ effects, COLLINEAR * model.df) / df
    discounts, log_weights = np.array([(s.discount, s.log_weight) for s in signals]).T
    t = np.sqrt(discounts * effects**2 / (np.diagonal(inverse) * variance))
    return np.asarray(log_p(t, df) - log_weights)
