import numpy as np
import pytest
from numpy.testing import assert_allclose

from gwfm.config.finemap import FinemapSettings
from gwfm.finemapping import ld, search
from gwfm.finemapping.locus import finemap_locus
from gwfm.finemapping.sampled import schedule as sampled
from tests.finemapping import loci
from tests.reference.finemapping import NaivePosterior

KINDS = [
    lambda seed, m: loci.plain(seed, m, 1 + seed % 4),
    lambda seed, m: loci.plain(seed, m, 3, strength=(2, 5)),
    lambda seed, m: loci.plain(seed, m, 3, strength=(10, 30), links=(1, 0.99, -0.9, 0.5)),
    loci.cancelling,
    loci.joint_only,
]


@pytest.fixture(autouse=True)
def sample_even_small_loci(monkeypatch):
    monkeypatch.setattr(search, "_ALWAYS_EXACT", 0)


def worst_difference(first, second):
    fields = ("variant_probability", "gene_probability", "signal_count_probability")
    return max(np.abs(getattr(first, f) - getattr(second, f)).max(initial=0) for f in fields)


def test_within_a_hundredth_of_exact_on_varied_loci():
    errors = []
    for seed in range(105):
        variants, cap = [(32, 6), (48, 5), (90, 4)][seed % 3]
        locus = KINDS[seed % 5](seed, variants)
        options = {"max_causal": cap, "shares": loci.nearby_shares(variants, 12)}
        if seed % 7 == 0:
            options |= {"gamma": 0.01, "prior_variance": 5.2}
        if seed % 2:
            options["df"] = 500 + 4 * (locus.z**2).max()
        result = locus.finemap(**options)
        assert result.method == "sampled"
        errors.append(worst_difference(result, locus.finemap(exact=True, **options)))
    assert max(errors) < 0.01


@pytest.mark.parametrize(("strength", "df"), [(5, None), (5, 300), (75, None), (75, 40_000)])
def test_a_tree_that_keeps_every_parent_is_exact(strength, df, monkeypatch):
    monkeypatch.setattr(sampled, "_FIRST_BUDGET", 100_000)
    locus = loci.plain(3, 13, 2, (strength, strength), links=(1, -1, 0.9, 0.3))
    priors = np.random.default_rng(3).choice([1e-8, 0.1, 0.1, 0.1], 13)
    result = locus.finemap(max_causal=5, priors=priors, prior_variance=30, df=df)
    naive = NaivePosterior(locus.z, locus.ld, 5, priors, 30, df=df)
    assert result.method == "sampled"
    assert_allclose(result.variant_probability, naive.variant_probability, atol=2e-4)
    assert_allclose(result.signal_count_probability, naive.count_probability, atol=2e-4)


def test_finds_variants_that_matter_only_jointly():
    found = 0
    for seed in range(8):
        locus = loci.joint_only(seed, 300)
        result = locus.finemap(max_causal=3)
        assert np.abs(locus.z).max() < 5
        assert worst_difference(result, locus.finemap(max_causal=3, exact=True)) < 0.01
        found += result.signal_count_probability[3] > 0.5
    assert found >= 3


@pytest.mark.parametrize("kind", range(4))
def test_chains_agree_with_exact(kind, monkeypatch):
    monkeypatch.setattr(sampled, "_MISSED_MODE", -np.inf)
    locus = KINDS[kind](kind, 30)
    options = {"max_causal": 5, "gamma": 0.02}
    assert worst_difference(locus.finemap(**options), locus.finemap(exact=True, **options)) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_chains_do_not_favour_a_variant_for_its_copies(seed, monkeypatch):
    monkeypatch.setattr(sampled, "_MISSED_MODE", -np.inf)
    single = loci.plain(seed, 20, 3, strength=(3, 5), links=(0.8, -0.9, 0.97))
    copies = np.repeat(np.arange(20), np.random.default_rng(seed).choice([1, 1, 3, 25], 20))
    locus = loci.Locus(single.z[copies], single.rows[copies], single.causal)
    options = {"max_causal": 6, "gamma": 0.01}
    assert worst_difference(locus.finemap(**options), locus.finemap(exact=True, **options)) < 0.01


def independent_signals(count):
    """Blocks with no LD between them, so that the posterior is the product of theirs."""
    blocks = [loci.plain(seed, 12, 1, (7, 9), links=(0.97, 0.99, 0.9)) for seed in range(count)]
    rows = np.zeros((count, 12, count, 500))
    for index, block in enumerate(blocks):
        rows[index, :, index] = block.rows
    z = np.concatenate([block.z for block in blocks])
    return loci.Locus(z, rows.reshape(len(z), -1), np.empty(0)), blocks


def test_the_default_cap_is_raised_for_many_signals():
    locus, blocks = independent_signals(10)
    prior = {"gamma": 0.002, "prior_variance": 40}
    result = locus.finemap(**prior)
    parts = [block.finemap(exact=True, **prior).variant_probability for block in blocks]
    assert_allclose(result.variant_probability, np.concatenate(parts), atol=0.01)
    assert result.notes == [f"cap on causal variants raised to {result.max_causal}"]
    for signal in range(1, 11):
        assert len(set(np.flatnonzero(result.variant_signal == signal) // 12)) == 1


def test_a_cap_set_by_the_user_stays_and_is_noted():
    result = independent_signals(4)[0].finemap(max_causal=2)
    assert result.max_causal == 2
    assert "lies at the cap of 2" in result.notes[0]


def test_the_error_estimate_has_the_size_of_the_error():
    locus = loci.plain(4, 50, 3, strength=(3, 5))
    options = {"max_causal": 5, "gamma": 0.01, "prior_variance": 5.2}
    truth = locus.finemap(exact=True, **options)
    results = [locus.finemap(seed=seed, **options) for seed in range(8)]
    errors = [worst_difference(result, truth) for result in results]
    assert 0.3 < np.mean(errors) / np.mean([result.error for result in results]) < 3


def test_rows_on_demand_and_rounding_change_little(monkeypatch):
    locus = loci.plain(5, 200, 3, links=(1, 0.99, -0.9, 0.5))
    whole = locus.finemap()
    monkeypatch.setattr(ld, "_WHOLE_MATRIX_LIMIT", 0)
    rows = ld.UnitVectors(locus.rows.astype(np.float32))
    lazy = finemap_locus(locus.z.astype(np.float32), rows, FinemapSettings())
    assert worst_difference(whole, lazy) < 1e-4
    assert (whole.variant_in_set == lazy.variant_in_set).all()
