import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp

from gwfm.config.finemap import FinemapSettings
from gwfm.finemapping.ld import Correlations
from gwfm.finemapping.locus import finemap_locus
from gwfm.graphical.ancestry import ancestry_axes, ancestry_markers, cluster
from gwfm.graphical.averaged.averaging import average_models, stepwise
from gwfm.graphical.averaged.edge_prior import EdgePrior, causal_for, log_bayes_factor
from gwfm.graphical.averaged.model_sampler import EMPTY, Candidates, sample_models
from gwfm.graphical.people import People, Target, Variable
from gwfm.graphical.regression import regress
from gwfm.io.genotypes.bed import write_bed
from gwfm.random_bits import new_stream
from tests.reference import graphical as naive


def linked_dosage(rng, n_loci, n_people, frequency=0.2, copying=0.85):
    alleles = rng.random((n_loci, n_people, 2)) < frequency
    for locus in range(1, n_loci):
        alleles[locus] = np.where(
            rng.random((n_people, 2)) < copying, alleles[locus - 1], alleles[locus]
        )
    return alleles.sum(axis=2).astype(np.float32)


def target_of(values, binary=False):
    return Target(np.arange(len(values)), values.astype(float), np.ones((len(values), 1)), binary)


def prior_of(genes, causal=40.0, same_gene=True):
    size = np.bincount(genes)
    return EdgePrior(causal, 10_000, size, np.ones(len(size)), same_gene, 0.5)


def averaged(target, dosage, genes, rng, sweeps=1500, **prior):
    loci = np.arange(len(dosage))
    return average_models(target, loci, dosage, genes, prior_of(genes, **prior), sweeps, rng)


@pytest.mark.parametrize("binary", [False, True])
def test_sampling_matches_enumeration(binary):
    rng = np.random.default_rng(1)
    dosage, genes = linked_dosage(rng, 10, 300), np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 3])
    values = 0.45 * dosage[1] + 0.4 * dosage[7] + rng.normal(size=300)
    target = target_of(values > 0.3 if binary else values, binary)
    variants, by_gene = naive.model_probabilities(
        stepwise(target, dosage, genes, prior_of(genes))[0]
    )
    edges = averaged(target, dosage, genes, rng, sweeps=30_000)
    assert ((variants > 0.1) & (variants < 0.9)).sum() >= 2
    np.testing.assert_allclose(edges.probability, variants, atol=0.015)
    np.testing.assert_allclose(edges.gene_probability, by_gene, atol=0.015)


def test_sampling_matches_the_fine_mapping_enumerator():
    rng = np.random.default_rng(2)
    dosage = linked_dosage(rng, 25, 400)
    values = 0.5 * dosage[3] + 0.45 * dosage[17] + rng.normal(size=400)
    ld, df = np.corrcoef(dosage), 399
    z = np.corrcoef(dosage, values)[-1, :-1] * np.sqrt(df)
    settings = FinemapSettings(max_causal=5, gamma=0.01, prior_variance=30, exact=True)
    exact = finemap_locus(z, Correlations(ld), settings, df=df).variant_probability
    odds = np.full(25, np.log(0.01 / 0.99))
    candidates = Candidates(ld, z, float(df), df, 1 / 30, np.arange(25), odds, odds)
    sampled = sample_models(candidates, np.full(5, EMPTY), 20_000, new_stream(rng))[0]
    np.testing.assert_allclose(sampled, exact, atol=0.015)


@pytest.mark.parametrize(("carriers", "cases"), [(1, 1), (4, 4), (8, 6), (30, 12)])
def test_logistic_odds_match_integration_for_rare_variants_and_few_cases(carriers, cases):
    values = np.zeros(2000)
    values[:cases] = values[-100:] = 1
    dosage = (np.arange(2000) < carriers).astype(np.float32)[None]
    effect, intercept = np.meshgrid(np.linspace(-6, 8, 561), np.linspace(-4, -2, 201))
    others = 100 * intercept - (2000 - carriers) * np.logaddexp(0, intercept)

    def likelihood(shift):
        return others + cases * (intercept + shift) - carriers * np.logaddexp(0, intercept + shift)

    density = -(effect**2) / 1.5 - logsumexp(-(effect[0] ** 2) / 1.5)
    log_factor = logsumexp(likelihood(effect) + density) - logsumexp(likelihood(0) + density)
    edges = averaged(target_of(values, True), dosage, np.zeros(1, int), np.random.default_rng(0))
    assert edges.probability[0] == pytest.approx(expit(log_factor + np.log(0.004)), abs=0.05)


def test_a_causal_variant_beats_an_imperfect_proxy():
    rng, wins = np.random.default_rng(3), 0
    for _ in range(30):
        dosage = linked_dosage(rng, 5, 700)
        target = target_of(0.6 * dosage[2] + rng.normal(size=700))
        wins += averaged(target, dosage, np.zeros(5, int), rng, 300).selected[2]
    assert wins >= 27


def test_identical_variants_form_one_group_whichever_allele_is_counted():
    rng = np.random.default_rng(4)
    causal, other = linked_dosage(rng, 2, 500, copying=0)
    dosage = np.array([other, causal, 2 - causal, causal, causal])
    target = target_of(0.7 * causal + rng.normal(size=500))
    edges = averaged(target, dosage, np.array([0, 1, 1, 1, 1]), rng, same_gene=False)
    assert edges.selected.tolist() == [False, True, False, False, False]
    assert edges.leader.tolist() == [0, 1, 1, 1, 1]
    np.testing.assert_allclose(edges.probability[1:], 0.25, atol=0.01)


def test_two_linked_variants_that_are_both_needed_are_both_selected():
    rng = np.random.default_rng(5)
    dosage = linked_dosage(rng, 2, 3000, copying=0.88)
    edges = averaged(target_of(dosage.sum(0) + rng.normal(size=3000)), dosage, np.arange(2), rng)
    assert edges.selected.all()


def test_the_gene_prior_leaves_each_variants_marginal_odds_unchanged():
    genes = np.zeros(6, int)
    prior = prior_of(genes)
    odds = np.log([prior.first_odds(genes[:1]), prior.further_odds(genes[:1])])
    no_data = Candidates(np.zeros((6, 6)), np.zeros(6), 0.0, 100, 1.0, genes, *odds)
    assert naive.model_probabilities(no_data)[0] == pytest.approx(0.004, rel=0.03)


@pytest.mark.parametrize("n_variants", [2_000, 50_000])
def test_the_prior_is_set_for_the_asked_number_of_false_variants(n_variants):
    rng = np.random.default_rng(6)
    kappa = rng.uniform(0.2, 0.999, (2, n_variants))
    causal = causal_for(0.5, kappa, np.ones(n_variants), n_variants)
    factors = (log_bayes_factor(rng.standard_normal(kappa.shape) ** 2, kappa) for _ in range(200))
    false = [(factor + np.log(causal / n_variants) > 0).sum() for factor in factors]
    assert np.mean(false) == pytest.approx(0.5, abs=0.16)


def test_statistics_agree_with_plink2(program, tmp_path):
    rng = np.random.default_rng(7)
    dosage, age = linked_dosage(rng, 6, 400, copying=0.5), rng.normal(size=400)
    trait = 0.3 * dosage[2] + 0.5 * age + rng.normal(size=400)
    ids = [f"p{index}" for index in range(400)]
    variants = pd.DataFrame({"variant": list("abcdef"), "chrom": "1", "position": range(1, 7)})
    write_bed(tmp_path / "g", dosage, variants.assign(effect_allele="T", other_allele="C"), ids)
    table = pd.DataFrame({"#FID": ids, "IID": ids, "Q": trait, "D": 1 + (trait > 0.4), "age": age})
    table.to_csv(tmp_path / "p.tsv", sep="\t", index=False)
    command = "--bfile g --pheno p.tsv --pheno-name Q D "
    command += "--covar p.tsv --covar-name age --glm hide-covar no-firth"
    subprocess.run(
        [program("plink2"), *command.split()], cwd=tmp_path, check=True, capture_output=True
    )
    covariates = np.column_stack([np.ones(400), age])

    def tests(values, binary):
        model = regress(values, covariates, binary)
        return pd.DataFrame([model.test(row[:, None].astype(float)) for row in dosage])

    linear, ours = pd.read_csv(tmp_path / "plink2.Q.glm.linear", sep="\t"), tests(trait, False)
    np.testing.assert_allclose(ours[["effect", "se"]], linear[["BETA", "SE"]], rtol=1e-4)
    np.testing.assert_allclose(ours["p"], linear["P"], rtol=2e-3)
    logistic, ours = (
        pd.read_csv(tmp_path / "plink2.D.glm.logistic", sep="\t"),
        tests(1.0 * (trait > 0.4), True),
    )
    np.testing.assert_allclose(ours["effect"], np.log(logistic["OR"]), atol=1e-3)
    np.testing.assert_allclose(ours["se"], logistic["LOG(OR)_SE"], rtol=2e-3)
    np.testing.assert_allclose(ours["statistic"], logistic["Z_STAT"] ** 2, rtol=0.04)


def test_the_logistic_statistic_is_the_g_test_of_a_table():
    counts = np.array([[300, 40], [12, 9]])
    carrier, case = (np.repeat(index.ravel(), counts.ravel()) for index in np.indices((2, 2)))
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    test = regress(1.0 * case, np.ones((len(case), 1)), True).test(1.0 * carrier[:, None])
    assert test.statistic == pytest.approx(2 * (counts * np.log(counts / expected)).sum(), abs=1e-3)


def test_an_outlier_does_not_implicate_their_rare_alleles():
    rng = np.random.default_rng(8)
    values = rng.normal(size=500)
    values[0] = 25
    dosage = (np.arange(500) == 0).astype(np.float32)[None]
    population = Variable("population", "population", np.zeros(500), ("all",))
    outcome = Variable("trait", "outcome", values)
    selected = []
    for rank_normal in (False, True):
        target = People(population, np.zeros((500, 0)), (), (outcome,), rank_normal).target(outcome)
        selected.append(averaged(target, dosage, np.zeros(1, int), rng).selected[0])
    assert selected == [True, False]


def test_equal_values_share_a_tertile():
    values = np.array([0, 0, 0, 0, 0, 0, 1, 2, 3, np.nan])
    codes = Variable("trait", "outcome", values).discrete().values
    np.testing.assert_array_equal(codes, [0, 0, 0, 0, 0, 0, 1, 1, 1, np.nan])
    codes = Variable("trait", "outcome", np.arange(9.0)).discrete().values
    assert codes.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert Variable("age", "covariate", np.array([1, 2, 5, 5, 5.0])).discrete().values.tolist() == [
        0,
        0,
        1,
        1,
        1,
    ]


def test_ancestry_axes_find_populations_and_ignore_ld():
    rng = np.random.default_rng(9)
    population = np.arange(300) % 3
    frequency = np.clip(0.4 + rng.normal(0, 0.1, (1500, 3)), 0.02, 0.98)
    structured = rng.binomial(2, frequency[:, population]).astype(np.float32)
    axes = ancestry_axes(ancestry_markers(structured), None)
    assert axes.shape[1] == 2
    assert len(set(zip(cluster(axes, rng), population, strict=True))) == 3
    assert ancestry_axes(ancestry_markers(structured), population).shape[1] == 0
    assert ancestry_axes(ancestry_markers(structured), population.clip(max=1)).shape[1] == 1
    assert ancestry_axes(ancestry_markers(linked_dosage(rng, 1500, 300)), None).shape[1] == 0
