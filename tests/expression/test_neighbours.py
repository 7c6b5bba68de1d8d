import numpy as np
import pandas as pd
import pytest

from gwfm.finemapping import fitted
from gwfm.finemapping.genes.assignment import assign_genes, spread
from gwfm.finemapping.genes.location import Locations, Tagging
from gwfm.finemapping.genes.neighbours import Transcripts, agreed, enriched
from gwfm.finemapping.genes.territories import find_territories
from gwfm.finemapping.ld import UnitVectors
from gwfm.pipeline.core.annotations import Annotations
from tests.reference.assignment import nearest_shares


def test_odds_fall_with_distance_from_either_end_in_spacings_of_genes():
    promoters, tails = np.array([900, 100, 500, 300, 700]), np.array([990, 20, 500, 380, 610])
    places = np.array([100.0, 340.0, 640.0])

    def falloff(distance):
        return (1 + distance / (200 * fitted.PROMOTER_REACH)) ** -fitted.PROMOTER_DECAY

    def naive(place, promoter, tail):
        is_upstream = place < promoter < tail or tail < promoter < place
        distance = abs(place - promoter) * (fitted.UPSTREAM_STRETCH if is_upstream else 1)
        at_the_tail = fitted.ODDS_AT_A_TAIL * falloff(abs(place - tail))
        return fitted.ODDS_AT_A_PROMOTER * falloff(distance) + at_the_tail

    expected = np.vectorize(naive)(places[:, None], promoters, tails)
    genes, longer = Transcripts(promoters, tails), Transcripts(promoters * 50, tails * 50)
    assert genes.odds(places).toarray() == pytest.approx(expected)
    assert longer.odds(places * 50).toarray() == pytest.approx(expected)


def test_the_rules_fade_with_long_reach_or_poor_tagging():
    genes = Transcripts(200 * np.arange(9), 200 * np.arange(9) + 50)
    assert genes.resolution(Tagging(1, 0)) == pytest.approx(1)
    assert genes.resolution(Tagging(200 * fitted.RESOLVING_REACH, 0)) == pytest.approx(0.5)
    assert genes.resolution(Tagging(1, fitted.RESOLVING_UNTAGGED)) == pytest.approx(0.5)


def test_transcripts_follow_the_strand():
    genes = pd.DataFrame({"start": [100, 300, 500], "end": [200, 400, 600], "strand": list("+-.")})
    found = Annotations(genes.assign(chrom="1"), None, None).transcripts_on("1")
    assert (found.promoters.tolist(), found.tails.tolist()) == ([100, 400, 550], [200, 300, 550])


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
    found = agreed(shares, np.arange(2), np.eye(2), 1.0)
    votes, lent = 1 + fitted.AGREEMENT * shares, fitted.FOLLOWS_ANOTHER_SIGNAL
    tilted, together = votes[1, 0] / votes[1].sum(), votes.prod(axis=0) - 1
    expected = (1 - lent) * np.array([tilted, 1]) + lent * together[0] / together.sum()
    assert found[:, 0] == pytest.approx(expected)
    assert agreed(shares, np.zeros(2, int), np.eye(2)[:1], 1.0) == pytest.approx(shares)
    assert agreed(shares, np.arange(2), np.eye(2), 1e-20) == pytest.approx(shares)


def test_only_spread_reaches_the_promoter_next_door():
    distinct = np.linalg.qr(np.random.default_rng(1).normal(size=(40, 40)))[0].astype(np.float32)
    rows = distinct[np.arange(40) // 2]
    positions, z = 39_000 + 10 * np.arange(40), 8.0 * (np.arange(40) // 2 == 10)
    starts, ends = np.array([1, 41_000, 90_000]), np.array([40_000, 60_000, 99_000])
    locus, transcripts = (positions, starts, ends, UnitVectors(rows), z), Transcripts(starts, ends)
    assert assign_genes("nearest", *locus, transcripts).genes.tolist() == [0]
    assert assign_genes("spread", *locus).genes.tolist() == [0]
    first, neighbour, distant = assign_genes("spread", *locus, transcripts).shares[20]
    assert min(first, neighbour) > 0.15 > distant


def test_a_signals_shares_match_a_sum_over_bases():
    """With one signal, its genes follow from the joint prior of a place and a gene."""
    rng = np.random.default_rng(4)
    positions, bases = np.sort(rng.integers(7000, 13000, 12)), np.arange(1, 20_001)
    starts = np.arange(500, 19_000, 1500) + rng.integers(400, size=13)
    ends = starts + rng.integers(100, 900, 13)
    flipped = rng.random(13) < 0.5
    transcripts = Transcripts(np.where(flipped, ends, starts), np.where(flipped, starts, ends))
    tagging, posterior = Tagging(300.0, 0.0), rng.dirichlet(np.ones(12))
    knots = np.arange(0.5, 20_001, 10)
    flat = Locations(knots, np.zeros((2, len(knots))), np.zeros(12, int), posterior[None])
    territories = find_territories(starts, ends, 20_000)
    genes, shares = spread(positions, territories, flat, tagging, transcripts)

    resolution = transcripts.resolution(tagging)
    nearest = nearest_shares(bases, starts, ends) * territories.prior_densities()
    prior = nearest.sum(axis=1, keepdims=True)
    joint = nearest + prior * resolution * transcripts.odds(bases.astype(float)).toarray()
    near = np.exp(-np.abs(bases - positions[:, None]) / (fitted.SCALE_IN_REACHES * tagging.reach))
    itself = fitted.MARKER_IS_THE_CAUSE * resolution
    places = (1 - itself) * near / near.sum(axis=1, keepdims=True)
    places += itself * (bases == positions[:, None])
    expected = posterior @ (places @ joint / (places @ prior))
    assert posterior @ shares == pytest.approx(expected[genes] / expected.sum(), abs=2e-3)
