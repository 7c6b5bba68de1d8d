import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gwfm.errors import InputError
from gwfm.finemapping import search
from gwfm.finemapping.exact import tasks as exact
from tests.finemapping import loci
from tests.reference.finemapping import NaivePosterior, log_factor_eq4

WITH_COPIES = (1, -1, 0.9, 0.3)


def assert_matches(result, naive, atol=1e-9):
    assert_allclose(result.variant_probability, naive.variant_probability, atol=atol)
    assert_allclose(result.signal_count_probability, naive.count_probability, atol=atol)


@pytest.mark.parametrize("cap", [1, 2, 3, 6, 8])
def test_matches_the_papers_equations(cap):
    locus = loci.plain(cap, 10)
    naive = NaivePosterior(locus.z, locus.ld, cap, 0.1, 5.2, log_factor_eq4)
    assert_matches(locus.finemap(max_causal=cap, gamma=0.1, prior_variance=5.2, exact=True), naive)


@pytest.mark.parametrize("df", [None, 900])
@pytest.mark.parametrize("seed", range(3))
def test_holds_with_copies_and_priors_of_each_variant(seed, df):
    locus = loci.plain(seed, 11, links=WITH_COPIES)
    priors = np.random.default_rng(seed).choice([0, 0.2, 0.2, 0.2, np.nan], 11)
    naive = NaivePosterior(locus.z, locus.ld, 7, np.nan_to_num(priors, nan=0.03), 9, df=df)
    result = locus.finemap(max_causal=7, gamma=0.03, prior_variance=9, priors=priors, df=df)
    assert_matches(result, naive)


@pytest.mark.parametrize("prior_variance", [5.2, 2800])
def test_holds_at_a_z_of_75(prior_variance):
    locus = loci.plain(1, 10, strength=(74, 76), links=WITH_COPIES)
    naive = NaivePosterior(locus.z, locus.ld, 4, 0.01, prior_variance)
    result = locus.finemap(max_causal=4, gamma=0.01, prior_variance=prior_variance)
    assert np.abs(locus.z).max() > 70
    assert_matches(result, naive, atol=1e-6)


@pytest.mark.parametrize(("variants", "cap"), [(70, 2), (36, 3), (13, 5)])
def test_tiles_stripes_and_threads_change_nothing(variants, cap, monkeypatch):
    monkeypatch.setattr(exact, "_CONFIGURATIONS_PER_TASK", 500)
    monkeypatch.setattr(exact, "_FEWEST_ROUNDED", 0)
    monkeypatch.setattr(search, "_KEPT_ON_REQUEST", 200)
    locus = loci.plain(2, variants, links=(1, 0.9, -0.9, 0.8, 0.5, 0.3, 0.95, 0.2, 0.6))
    settings = {"max_causal": cap, "gamma": 0.05, "prior_variance": 9, "exact": True}
    one, three = (locus.finemap(threads=threads, **settings) for threads in (1, 3))
    assert_matches(one, NaivePosterior(locus.z, locus.ld, cap, 0.05, 9))
    assert_array_equal(one.variant_probability, three.variant_probability)
    assert one.variant_set_probability == three.variant_set_probability


@pytest.mark.parametrize("df", [None, 400])
@pytest.mark.parametrize("cap", [4, 6, 7])
@pytest.mark.parametrize(("light", "atol"), [(1e-9, 1e-11), (1e9, 2e-5)])
def test_single_precision_matches_however_much_it_weighs(light, atol, cap, df, monkeypatch):
    monkeypatch.setattr(exact, "_FEWEST_ROUNDED", 0)
    monkeypatch.setattr(exact, "_LIGHT", light)
    locus = loci.plain(cap, 12, links=(1, 0.9, -0.8, 0.3))
    priors = np.random.default_rng(cap).choice([1e-30, 0.2, 0.2, 0.2, 0.2], 12)
    result = locus.finemap(max_causal=cap, prior_variance=9, priors=priors, df=df)
    assert_matches(result, NaivePosterior(locus.z, locus.ld, cap, priors, 9, df=df), atol)


def test_an_endless_search_is_refused():
    with pytest.raises(InputError, match=r"configurations.*--max-causal 5"):
        loci.plain(0, 600).finemap(exact=True)


def test_a_single_variant_is_a_locus():
    result = loci.plain(0, 1, signals=1).finemap(shares=np.ones((1, 1)))
    assert result.variant_probability[0] > 0.99
    assert result.gene_in_set[0]
    assert len(result.signal_count_probability) == 7
