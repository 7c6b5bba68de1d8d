import numpy as np
import pytest
from hypothesis import given, strategies as st

from gwfm.finemapping import fitted
from gwfm.finemapping.genes.assignment import assign_genes, mapped_shares
from gwfm.finemapping.genes.location import locate_signals, measure_tagging
from gwfm.finemapping.genes.territories import find_territories
from gwfm.finemapping.ld import UnitVectors
from gwfm.finemapping.prior import default_gamma, default_prior_variance
from tests.reference import assignment as naive

GENES = st.lists(st.tuples(st.integers(1, 150), st.integers(0, 40)), min_size=1, max_size=8)


def bounds(genes):
    starts, lengths = np.array(sorted(genes)).T
    return starts, starts + lengths


def linked_rows(positions, rng, decay=1500, samples=150):
    """Unit vectors whose correlation falls off as exp(-distance / decay)."""
    rows = rng.normal(size=(len(positions), samples))
    for index, r in enumerate(np.exp(-np.diff(positions) / decay)):
        rows[index + 1] = r * rows[index] + np.sqrt(1 - r * r) * rows[index + 1]
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def dense(shares, n_genes):
    full = np.zeros((len(shares.shares), n_genes))
    full[:, shares.genes] = shares.shares
    return full


@given(GENES)
def test_territories_match_the_nearest_gene_of_every_base(genes):
    starts, ends = bounds(genes)
    bases = np.arange(1, 201)
    expected = naive.nearest_shares(bases, starts, ends)
    territories = find_territories(starts, ends, 200)
    assert territories.nearest(bases).toarray() == pytest.approx(expected)
    # A base midway between two genes is halved, however many genes end there.
    assert territories.lengths() == pytest.approx(expected.sum(axis=0), abs=0.5)


def test_nearest_lists_only_genes_with_a_variant_and_shares_overlaps():
    starts, ends = np.array([10, 15, 100, 900]), np.array([30, 20, 120, 950])
    positions = np.array([12, 18, 95])
    shares = assign_genes("nearest", positions, starts, ends, UnitVectors(np.eye(3)), np.ones(3))
    assert shares.genes.tolist() == [0, 1, 2]
    assert shares.shares.tolist() == [[1, 0, 0], [0.5, 0.5, 0], [0, 0, 1]]
    assert shares.nearest_counts.tolist() == [2, 1, 1]


@pytest.mark.parametrize("markers", [40, 600])
def test_spread_matches_a_sum_over_bases(markers):
    rng = np.random.default_rng(markers)
    positions = np.sort(rng.integers(3000, 17000, markers))
    starts = np.sort(rng.integers(1, 20000, 30))
    ends = starts + rng.integers(0, 700, 30)
    rows = linked_rows(positions, rng)
    z = rows @ (7 * rows[markers // 4] - 8 * rows[-5] + rng.normal(size=150))
    shares = assign_genes("spread", positions, starts, ends, UnitVectors(rows), z)
    located = locate_signals(positions, rows, z, shares.reach)
    expected = naive.spread_shares(
        positions,
        starts,
        ends,
        lambda bases: located.evidence_at(bases)[located.signal],
        fitted.SCALE_IN_REACHES * shares.reach,
        fitted.PRIOR_PER_GENE,
        fitted.DOUBT_PER_UNTAGGED * measure_tagging(positions, rows).untagged,
    )
    strong = np.abs(z) > 5
    assert dense(shares, 30)[strong] == pytest.approx(expected[strong], abs=0.03)
    assert shares.shares.sum(axis=1) == pytest.approx(1)


def test_location_evidence_is_a_ratio_of_gaussian_densities():
    rng = np.random.default_rng(1)
    positions = np.sort(rng.integers(1, 6000, 20))
    rows = linked_rows(positions, rng, samples=60).astype(float)
    trait = 6 * rows[8] + 0.3 * rng.normal(size=60)
    z = rows @ trait
    located = locate_signals(positions, rows, z, 400.0)
    expected = []
    for knot in located.knots[::4]:
        weights = np.exp(-np.abs(positions - knot) / (400 * fitted.NEIGHBOURHOOD_IN_REACHES))
        variances = weights / weights.sum() * np.max(z**2) / (1 + fitted.RIDGE)
        expected.append(fitted.TEMPERING * naive.log_bayes_factor(rows, trait, variances))
    differences = located.log_evidence[0, ::4] - expected
    assert np.ptp(differences) < 1e-5


def test_two_hidden_variants_are_located_separately():
    rng = np.random.default_rng(2)
    positions = np.arange(1, 101) * 200
    rows = linked_rows(positions, rng, samples=500)
    trait = 9 * rows[25] + 14 * rows[70] + rng.normal(size=500)
    kept = ~np.isin(np.arange(100), [25, 70])
    located = locate_signals(positions[kept], rows[kept], rows[kept] @ trait, 200.0)
    peaks = located.knots[located.log_evidence.argmax(axis=1)]
    assert peaks[located.signal[[24, 68]]] == pytest.approx(positions[[25, 70]], abs=300)


def test_markers_on_one_read_do_not_shrink_the_reach():
    rng = np.random.default_rng(3)
    tags = np.arange(1, 41) * 100_000
    rows = linked_rows(tags, rng, decay=500_000)
    clustered = (tags[:, None] + [0, 20, 45]).ravel()
    assert measure_tagging(clustered, np.repeat(rows, 3, axis=0)).reach == pytest.approx(
        measure_tagging(tags, rows).reach, rel=0.01
    )


@given(
    GENES,
    st.lists(st.integers(1, 10**8) | st.integers(1, 5), min_size=1, max_size=12),
    st.sampled_from([0.0, 3.0, 75.0, 400.0]),
    st.booleans(),
)
def test_spread_gives_whole_shares_on_any_locus(genes, positions, strength, identical):
    positions = np.sort(positions)
    rows = linked_rows(positions, np.random.default_rng(0), np.inf if identical else 50, 20)
    z = strength * (rows @ rows[0]).astype(float)
    shares = assign_genes("spread", positions, *bounds(genes), UnitVectors(rows), z)
    assert (shares.shares >= 0).all()
    assert shares.shares.sum(axis=1) == pytest.approx(1)


def test_a_chromosome_without_genes_gives_no_shares():
    nothing = np.empty(0, int)
    ld = UnitVectors(np.eye(2))
    shares = assign_genes("spread", np.array([5, 9]), nothing, nothing, ld, np.ones(2))
    assert shares.shares.shape == (2, 0)


def test_mapped_weights_are_scaled_down_but_never_up():
    variants, genes = np.array([0, 0, 1, 1]), np.array([7, 9, 9, 9])
    shares = mapped_shares(variants, genes, np.array([1, 3, 0.4, 0.4]), 3)
    assert shares.genes.tolist() == [7, 9]
    assert shares.shares.tolist() == [[0.25, 0.75], [0, 0.4], [0, 0]]


@given(st.integers(1, 10**5), st.none() | st.integers(1, 10**8))
def test_the_default_prior_expects_well_under_one_signal(variants, genome):
    assert 0.05 < default_gamma(variants, genome) * variants < 0.5


def test_the_prior_variance_follows_a_strong_lead():
    assert default_prior_variance(np.array([1.0, -75.0])) == 75**2 / 2
    assert default_prior_variance(np.array([1.0])) == default_prior_variance(np.array([6.0]))


def test_a_distant_block_of_long_ld_does_not_lengthen_the_reach():
    rng = np.random.default_rng(4)
    positions = np.arange(1, 2001) * 500
    short, long = positions[:700], positions[700:]
    rows = np.vstack([linked_rows(short, rng), linked_rows(long, rng, decay=2e6)])
    z = 7 * rows @ rows[350]
    genes = bounds([(start, 1000) for start in range(1, 1_000_000, 5000)])
    whole = assign_genes("spread", positions, *genes, UnitVectors(rows), z)
    part = assign_genes("spread", short, *genes, UnitVectors(rows[:700]), z[:700])
    assert whole.reach == part.reach < measure_tagging(positions, rows).reach / 10
