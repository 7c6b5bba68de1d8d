"""How far a locus's z-scores and a panel's LD disagree, and which variants are at fault.

With R the panel's LD and H the relative noise of each variant,

    z ~ N(R effects, T (R + c H))

A panel of B people misjudges each signal's LD by about 1/sqrt(B), so signals with a summed
chi-square Q make the `spread` T about 1 + Q/B. The `nugget` c allows for haplotypes that the panel
lacks: variants that are identical in it need not be so in the study.

T and c are fitted by maximum likelihood. Step by step, the fit takes whichever is best supported of
a further signal, a variant whose allele is flipped, and a variant that is simply wrong.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from gwfm.arrays import Flags, Floats, Ints

_NUGGETS = np.geomspace(1e-3, 1e4, 43)
# The chi-square that each kind of step must gain: about twice the log of the odds against it. The
# noise has heavier tails than the model's, so a variant must be six deviations out to be wrong.
_SIGNAL_COST, _FLIP_COST, _WRONG_COST = 16.0, 16.0, 36.0
_REFRESH_COST, _REFRESHES_A_FAULT = 1.0, 5
_SUSPECT_NUGGET = 0.5
_MOST_SIGNALS = 12
# More faults than this, and it is the panel that is wrong.
_MOST_FAULTS_SHARE, _MOST_FAULTS = 0.05, (5, 300)
_SMALLEST_EIGENVALUE = 1e-9
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class Mismatch:
    """`z` has the faults mended: a wrong variant has the value that the others predict.

    There is at least one signal. `cost` is the deviance, with that of the steps taken.
    Under the model, `rows` (of length 1) give the LD of scores `rows @ trait / sqrt(spread)`.
    Each z is `excess` above what all the others predict, with that `precision`.
    """

    z: Floats
    flipped: Flags
    wrong: Flags
    signals: Ints
    chi_square: float
    spread: float
    nugget: float
    is_settled: bool
    cost: float
    rows: Floats
    trait: Floats
    excess: Floats
    precision: Floats


class _Spectrum:
    """H^-1/2 R H^-1/2 = U diag(values) U', in which any T and c cost next to nothing."""

    def __init__(self, rows: Floats, noise: Floats) -> None:
        self.roots = np.sqrt(noise)
        scaled = rows / self.roots[:, None]
        is_tall = len(scaled) > scaled.shape[1]
        values, vectors = eigh(scaled.T @ scaled if is_tall else scaled @ scaled.T, driver="evd")
        kept = values > _SMALLEST_EIGENVALUE * values[-1]
        self.values, vectors = values[kept], vectors[:, kept]
        self.vectors = scaled @ (vectors / np.sqrt(self.values)) if is_tall else vectors
        self.squares = np.square(self.vectors)
        self.outside = np.maximum(1 - self.squares.sum(axis=1), 0)

    def columns(self, variants: list[int]) -> Floats:
        """What an effect of each variant adds to the coordinates of z."""
        return np.asarray(self.vectors[variants] * self.values * self.roots[variants, None])


class _Fit:
    """Given signals, as fixed effects."""

    def __init__(self, spectrum: _Spectrum, z: Floats, signals: list[int]) -> None:
        self.spectrum, self.y = spectrum, z / spectrum.roots
        self.coordinates = self.y @ spectrum.vectors
        self.beyond = self.y - spectrum.vectors @ self.coordinates
        self.columns = spectrum.columns(signals)
        self.nugget, self.spread, self.deviance = self._most_likely()
        self.weights = 1 / (spectrum.values + self.nugget)
        self.trait = self.coordinates * np.sqrt(self.weights)
        self.basis = np.linalg.qr((self.columns * np.sqrt(self.weights)).T)[0]
        self.left = self.trait - self.basis @ (self.trait @ self.basis)

    def _most_likely(self) -> tuple[float, float, float]:
        values, size = self.spectrum.values, len(self.y)
        weights = 1 / (values + _NUGGETS[:, None])
        weighted = weights[:, None, :] * self.columns
        information = weighted @ self.columns.T + 1e-9 * np.eye(len(self.columns))
        scores = weighted @ self.coordinates
        fitted = np.vecdot(scores, np.linalg.solve(information, scores[..., None])[..., 0])
        squares = weights @ self.coordinates**2 - fitted + self.beyond @ self.beyond / _NUGGETS
        free = max(size - len(self.columns), 1)
        spreads = np.maximum(squares / free, 1)
        volume = (size - len(values)) * np.log(_NUGGETS) - np.log(weights).sum(axis=1)
        deviances = squares / spreads + free * np.log(spreads) + volume
        best = deviances.argmin()
        return float(_NUGGETS[best]), float(spreads[best]), float(deviances[best])

    def signal_gains(self) -> Floats:
        spectrum = self.spectrum
        scales = spectrum.values * np.sqrt(self.weights)
        products = spectrum.vectors @ (np.column_stack([self.left, self.basis]) * scales[:, None])
        whole = spectrum.squares @ scales**2
        variances = whole - np.square(products[:, 1:]).sum(axis=1)
        is_new = variances > _LEAST_VARIANCE * whole
        return np.asarray(products[:, 0] ** 2 / np.where(is_new, variances, np.inf) / self.spread)

    def surprises(self) -> tuple[Floats, Floats]:
        """By how much each y exceeds what all the others predict, and the precision of that."""
        spectrum = self.spectrum
        directions = np.column_stack([self.left, self.basis]) * np.sqrt(self.weights)[:, None]
        products = spectrum.vectors @ directions
        whole = spectrum.squares @ self.weights + spectrum.outside / self.nugget
        precisions = whole - np.square(products[:, 1:]).sum(axis=1)
        precisions = np.maximum(precisions, _LEAST_VARIANCE * whole)
        return (products[:, 0] + self.beyond / self.nugget) / precisions, precisions / self.spread


def fit_mismatch(z: Floats, rows: Floats, noise: Floats) -> Mismatch:
    """`rows` (m, n) have length 1 and give the panel's LD. `noise` is H."""
    spectrum = _Spectrum(rows.astype(np.float64), noise)
    found = _stepwise(spectrum, z, np.zeros(len(z), bool))
    if found.nugget * np.median(noise) < _SUSPECT_NUGGET:
        return found
    # A flipped lead with few proxies can make so large a nugget that no one step undoes it.
    other = _stepwise(spectrum, z, np.arange(len(z)) == np.abs(z).argmax())
    return min(found, other, key=lambda fit: fit.cost)


def _stepwise(spectrum: _Spectrum, z: Floats, flipped: Flags) -> Mismatch:
    z, signals = np.where(flipped, -z, z).astype(np.float64), list[int]()
    wrong = np.zeros(len(z), bool)
    faults_left = float(np.clip(_MOST_FAULTS_SHARE * len(z), *_MOST_FAULTS))
    while True:
        fit = _Fit(spectrum, z, signals)
        excess, precisions = fit.surprises()
        as_signal = fit.signal_gains() * ~wrong
        # A signal that is not yet in the model passes for error, and so would hide itself.
        as_signal *= fit.spread / _Fit(spectrum, z, [*signals, int(as_signal.argmax())]).spread
        gains = np.array(
            [
                (as_signal - _SIGNAL_COST) * (len(signals) < _MOST_SIGNALS),
                (4 * precisions * fit.y * (excess - fit.y) - _FLIP_COST) * ~wrong,
                # A wrong variant's value is predicted again as the model changes.
                precisions * excess**2 - np.where(wrong, _REFRESH_COST, _WRONG_COST),
            ]
        )
        step, variant = divmod(int(gains.argmax()), len(z))
        is_settled = bool(gains.max() <= 0)
        if not signals and (is_settled or faults_left <= 0):
            step, variant = 0, int((np.abs(z) * ~wrong).argmax())
        elif is_settled or faults_left <= 0:
            break
        faults_left -= (step > 0) / (_REFRESHES_A_FAULT if wrong[variant] else 1)
        if step == 0:
            signals = _chosen_again(spectrum, z, [*signals, variant], wrong)
        elif step == 1:
            z[variant], flipped[variant] = -z[variant], not flipped[variant]
        else:
            z[variant] -= excess[variant] * spectrum.roots[variant]
            flipped[variant], wrong[variant] = False, True
            signals = [signal for signal in signals if signal != variant]
    new_rows = spectrum.vectors * (spectrum.values * np.sqrt(fit.weights))
    new_rows /= np.linalg.norm(new_rows, axis=1, keepdims=True)
    faults = _FLIP_COST * flipped.sum() + _WRONG_COST * wrong.sum()
    explained = fit.trait @ fit.trait - fit.left @ fit.left
    return Mismatch(
        z=z,
        flipped=flipped,
        wrong=wrong,
        signals=np.array(signals, np.intp),
        chi_square=float(max(explained, np.max(z * z))),
        spread=fit.spread,
        nugget=fit.nugget,
        is_settled=is_settled,
        cost=fit.deviance + _SIGNAL_COST * len(signals) + faults,
        rows=new_rows.astype(np.float32),
        trait=fit.trait,
        excess=excess * spectrum.roots,
        precision=precisions / spectrum.roots**2,
    )


def _chosen_again(spectrum: _Spectrum, z: Floats, signals: list[int], wrong: Flags) -> list[int]:
    """The best variant for an earlier signal changes once a later one is allowed for."""
    for index in range(len(signals) - 1):
        others = signals[:index] + signals[index + 1 :]
        signals[index] = int((_Fit(spectrum, z, others).signal_gains() * ~wrong).argmax())
    return signals
