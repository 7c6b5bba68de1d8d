import numpy as np
import pytest

from gwfm.finemapping import fitted
from gwfm.finemapping.genes.assignment import assign_genes
from gwfm.finemapping.genes.neighbours import agreed, enriched, neighbour_odds
from gwfm.finemapping.ld import UnitVectors


def test_odds_fall_with_distance_in_spacings_of_genes():
    promoters, places = np.array([900, 100, 500, 300, 700]), np.array([100.0, 640.0])
    distances = np.abs(places[:, None] - promoters) / (200 * fitted.PROMOTER_REACH)
    expected = fitted.ODDS_AT_A_PROMOTER / (1 + distances) ** fitted.PROMOTER_DECAY
    assert neighbour_odds(places, promoters, 0).toarray() == pytest.approx(expected)
    assert neighbour_odds(places * 50, promoters * 50, 0).toarray() == pytest.approx(expected)
    assert neighbour_odds(places, promoters, 600).toarray() == pytest.approx(expected / 10)


def test_enrichment_is_a_prior_on_the_variants():
    rng = np.random.default_rng(0)
    shares, posterior, prior = (
        rng.dirichlet(np.ones(4), 9),
        rng.dirichlet(np.ones(9)),
        rng.random(9),
    )
    found = enriched(shares, prior, np.zeros(9, int), posterior[None])
    assert posterior @ found == pytest.approx(posterior * prior @ shares / (posterior @ prior))
    assert found.sum(axis=1) == pytest.approx(1)


def test_a_signal_between_two_genes_follows_another_signal():
    shares = np.array([[0.5, 0.5], [1.0, 0.0]])
    found = agreed(shares, np.arange(2), np.eye(2))
    tilted, lent = (1 + fitted.AGREEMENT) / (2 + fitted.AGREEMENT), fitted.FOLLOWS_ANOTHER_SIGNAL
    assert found[:, 0] == pytest.approx([(1 - lent) * tilted + lent, 1 - lent / 2])
    assert agreed(shares, np.zeros(2, int), np.eye(2)[:1]) == pytest.approx(shares)


def test_only_spread_reaches_the_promoter_next_door():
    rows = np.linalg.qr(np.random.default_rng(1).normal(size=(40, 40)))[0].astype(np.float32)
    positions, z = 38_000 + 10 * np.arange(40), 8.0 * (np.arange(40) == 20)
    starts, ends = np.array([1, 42_000, 90_000]), np.array([40_000, 60_000, 99_000])
    locus = positions, starts, ends, UnitVectors(rows), z
    assert assign_genes("nearest", *locus, starts).genes.tolist() == [0]
    assert assign_genes("spread", *locus).genes.tolist() == [0]
    first, neighbour, distant = assign_genes("spread", *locus, starts).shares[20]
    assert min(first, neighbour) > 0.15 > distant
