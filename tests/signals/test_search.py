import numpy as np
import pytest

from gwfm.lmm.basis import Basis
from gwfm.lmm.filters import Filters, Verdict, shows_modes
from gwfm.lmm.genotypes import centred, heterozygosity
from gwfm.lmm.model import RotatedTrait, TraitModel
from gwfm.lmm.reml import fit_variance
from gwfm.lmm.scan import Scanner
from gwfm.panel.ancestry import Ancestry
from gwfm.signals.modes import mode_weights
from gwfm.signals.search import Part, SignalSearch
from gwfm.signals.span import Span, bridged
from gwfm.signals.threshold import Threshold
from gwfm.signals.visit import Visit
from tests.panels import Panel, polygenic, standardised
from tests.reference import mixed_model as naive

CHROMOSOMES = [range(500), range(500, 1000), range(1000, 1500)]
THRESHOLD = Threshold(0.05 / 1500, mode_weights(False))


def search(panel, y):
    n, dosages = len(y), panel.dosages
    samples, k = np.arange(n), naive.kinship(dosages)
    trait = RotatedTrait.of(Basis.of(k.copy(), samples), samples, y, np.ones((n, 1)))
    h = fit_variance(trait).h
    scores = Scanner([TraitModel.of(trait, h)], Filters(0.01, 8, 0.1), 1500).scan(dosages)[0]
    has_modes = shows_modes(scores.carriers, scores.homozygotes, n, 8)
    part = Part(0, scores, has_modes & (scores.verdict == Verdict.TESTED), CHROMOSOMES, False, h)
    ancestry = Ancestry.of(np.array([standardised(row) for row in dosages if row.std()]), samples)
    found = SignalSearch(THRESHOLD, ancestry, False, 1500, n - 1)
    rows, heterozygous = centred(dosages, samples), centred(heterozygosity(dosages), samples)
    while True:
        visit = Visit(found, part, trait)
        others = (visit.probes[:1] @ heterozygous.T).ravel()
        visit.propose(visit.probes @ rows.T, others, lambda at: dosages[at])
        if not found.conclude():
            return found.signals, part, k


def leads(signals):
    return [signal.found.row for signal in signals]


def test_a_large_effect_does_not_hide_the_next_and_h_is_fitted_beside_both():
    panel = Panel(3, n_samples=200)
    large, small = panel.common(100), panel.common(400)
    y = polygenic(panel.rng, panel.dosages)
    y += 5 * standardised(panel.dosages[large]) + 0.7 * standardised(panel.dosages[small])
    signals, part, k = search(panel, y)
    assert abs(part.scores.z[small]) < 4
    assert leads(signals) == [large, small]
    covariates = np.column_stack([np.ones(200), panel.dosages[[large, small]].T])
    assert part.h == pytest.approx(naive.reml(k, y, covariates), abs=1e-3)
    assert part.scan_h > part.h + 0.2


def test_a_copy_elsewhere_is_named_as_a_rival_and_not_as_a_signal():
    panel = Panel(4, n_samples=200)
    causal = panel.common(100)
    panel.dosages[1200] = panel.dosages[causal]
    y = panel.rng.standard_normal(200) + standardised(panel.dosages[causal])
    (signal,), *_ = search(panel, y)
    assert (signal.found.row, signal.span.rivals) == (causal, (1200,))


@pytest.mark.parametrize("noise", [0, 0.7])
@pytest.mark.parametrize(
    ("mode", "levels"),
    [
        ("additive", [0, 1, 2]),
        ("dominant", [0, 2, 2]),
        ("dominant", [2, 2, 0]),
        ("recessive", [0, 0, 2]),
        ("recessive", [2, 0, 0]),
        ("overdominant", [0, 2, 0]),
    ],
)
def test_a_variant_in_any_mode_is_one_signal_of_that_mode(mode, levels, noise):
    panel = Panel(5, n_samples=300)
    causal = panel.common(700)
    y = np.take(levels, panel.dosages[causal].astype(int)) + noise * panel.rng.standard_normal(300)
    (signal,), *_ = search(panel, y)
    assert (signal.found.row, signal.found.effect.mode) == (causal, mode)


def test_partial_dominance_is_fitted_and_leaves_no_second_signal():
    panel = Panel(6, n_samples=300)
    causal = panel.common(700)
    y = np.take([0, 1.4, 2], panel.dosages[causal].astype(int))
    (signal,), *_ = search(panel, y + 0.1 * panel.rng.standard_normal(300))
    assert signal.found.effect.d / signal.found.effect.a == pytest.approx(0.4, abs=0.05)


def test_a_lead_that_is_a_blend_of_two_later_ones_is_dropped():
    panel = Panel(7, n_samples=400)
    first, second, blend = panel.common(100), panel.common(700), 1200
    total = panel.dosages[first] + panel.dosages[second]
    panel.dosages[blend] = np.clip(total - 1, 0, 2)
    signals, part, _ = search(panel, total + 0.5 * panel.rng.standard_normal(400))
    assert np.abs(part.scores.z).argmax() == blend
    assert sorted(leads(signals)) == [first, second]


def test_only_a_major_signal_draws_its_neighbours_into_its_locus():
    spans = [Span(400, 450, ()), Span(520, 560, ()), Span(0, 40, ())]
    assert bridged(spans, [0.05, 0.02, 0.02], 1500) == spans
    assert bridged(spans, [0.6, 0.02, 0.02], 1500) == [spans[0], Span(450, 560, ()), spans[2]]
