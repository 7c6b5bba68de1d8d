from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed

from gwfm.config.graph import GraphSettings
from gwfm.config.load import load_settings
from gwfm.config.simulate import SimulateKeywords, SimulateSettings
from gwfm.errors import InputError
from gwfm.pipeline.simulate.api import simulate
from gwfm.simulation.genome import MORGANS_PER_BASE
from gwfm.simulation.population import f2_cross, structured_population
from tests.reference.assignment import nearest_shares

SMALL = {"samples": 150, "variants": 2000}


def read(simulation):
    bed = open_bed(simulation.genotypes[0])
    dosage = pd.DataFrame(bed.read(dtype=float), index=bed.iid, columns=bed.sid)
    return dosage, pd.read_table(simulation.phenotypes, index_col="IID")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return simulate(out=tmp_path_factory.mktemp("study"), traits=150, causal=[0, 1, 3], **SMALL)


def test_a_cross_recombines_by_haldanes_map():
    positions = [1, 1 + round(0.2 / MORGANS_PER_BASE), 1]
    sites = pd.DataFrame({"chrom": ["1", "1", "2"], "position": positions})
    dosage = f2_cross(sites, 3000, np.random.default_rng(0))
    assert np.bincount(dosage[0]) / 3000 == pytest.approx([0.25, 0.5, 0.25], abs=0.03)
    assert np.corrcoef(dosage)[0, 1:] == pytest.approx([np.exp(-2 * 0.2), 0], abs=0.05)


def test_the_population_has_sibships_within_subpopulations():
    sites = pd.DataFrame(
        {"chrom": np.repeat(np.arange(20), 200), "position": np.tile(np.arange(200) * 10**6, 20)}
    )
    dosage = structured_population(sites, 90, np.random.default_rng(0))
    alike = np.corrcoef((dosage - dosage.mean(axis=1, keepdims=True)).T)
    family = np.arange(90) // 5
    sibs, compatriots = (group[:, None] == group for group in (family, family % 3))
    assert alike[sibs & ~np.eye(90, dtype=bool)].mean() == pytest.approx(0.5, abs=0.1)
    assert alike[compatriots & ~sibs].mean() > alike[~compatriots].mean() + 0.02


def test_effects_have_the_stated_size_under_the_stated_covariance(study):
    dosage, traits = read(study)
    common = dosage.loc[:, (dosage.mean() / 2 - 0.5).abs() <= 0.49]
    standard = ((common - common.mean()) / common.std(ddof=0)).to_numpy()
    precision = np.linalg.inv(0.35 * standard @ standard.T / common.shape[1] + 0.65 * np.eye(150))
    sums = precision.sum(axis=0)
    projected = precision - np.outer(sums, sums) / sums.sum()
    for name, rows in study.truth.dropna().groupby("trait"):
        x, beta = dosage[rows["variant"]].to_numpy(), rows["beta"].to_numpy()
        information = x.T @ projected @ x
        lengths = np.sqrt(np.diag(information))
        assert beta * lengths == pytest.approx(rows["ncp"].to_numpy(), rel=0.01)
        assert np.abs(np.triu(information / np.outer(lengths, lengths), 1)).max() <= 0.505
        traits[name] -= x @ beta
    residuals = traits.to_numpy()
    assert np.diag(residuals.T @ projected @ residuals).mean() / 149 == pytest.approx(1, abs=0.03)


def test_truth_names_distinct_nearest_genes_in_one_window(study):
    genes = pd.read_table(study.genes, names=["chrom", "start", "end", "gene"], dtype={0: str})
    assert study.truth.groupby("trait")["variant"].count().value_counts().to_dict() == {
        0: 50,
        1: 50,
        3: 50,
    }
    for _, rows in study.truth.dropna().groupby("trait"):
        (chrom,) = set(rows["chrom"])
        own = genes[genes["chrom"] == chrom]
        positions = rows["position"].to_numpy(int)
        shares = nearest_shares(positions, own["start"].to_numpy() + 1, own["end"].to_numpy())
        assert own["gene"].iloc[shares.argmax(axis=1)].tolist() == rows["gene"].tolist()
        assert rows["gene"].is_unique
        assert np.ptp(rows["variant"].str[1:].astype(int).to_numpy()) < 40
        assert rows["frequency"].between(0.1, 0.9).all()


def test_hiding_removes_exactly_the_causal_variants_from_a_users_panel(study, tmp_path):
    hidden = simulate(out=tmp_path, genotypes=study.genotypes, genes=study.genes, hide=True)
    expected = read(study)[0].drop(columns=hidden.truth["variant"])
    pd.testing.assert_frame_equal(read(hidden)[0], expected)


def test_a_users_panel_is_not_copied_unless_variants_are_hidden(study, tmp_path):
    again = simulate(out=tmp_path, genotypes=study.genotypes, genes=study.genes)
    assert again.genotypes == study.genotypes
    assert not list(tmp_path.glob("genotypes.*"))


def test_hiding_much_of_a_panel_draws_a_warning(study, tmp_path, caplog):
    simulate(out=tmp_path, genotypes=study.genotypes, genes=study.genes, hide=True, traits=400)
    assert "Simulate fewer traits" in caplog.text


def test_a_simulated_panel_keeps_all_its_markers_when_hiding(tmp_path):
    hidden = simulate(out=tmp_path, design="f2", hide=True, samples=40, variants=200)
    markers = read(hidden)[0].columns
    assert len(markers) == 200
    assert not hidden.truth["variant"].isin(markers).any()


def test_distributions_transform_the_same_liability(tmp_path):
    normal, lognormal, binary = (
        read(simulate(out=tmp_path / name, distribution=name, traits=1, **SMALL))[1]["trait1"]
        for name in ("normal", "lognormal", "binary")
    )
    assert np.log(lognormal).corr(normal) == pytest.approx(1)
    assert set(binary[binary == 1].index) == set(normal.nlargest(15).index)


def test_a_folder_is_reused_only_for_the_same_simulation(tmp_path):
    first = Path(simulate(out=tmp_path, **SMALL).phenotypes).read_bytes()
    assert Path(simulate(out=tmp_path, **SMALL).phenotypes).read_bytes() == first
    with pytest.raises(InputError, match="Give a new folder"):
        simulate(out=tmp_path, seed=2, **SMALL)
    assert (tmp_path / "phenotypes.tsv").read_bytes() == first


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"genotypes": "a.bed"}, "needs --genes"),
        ({"genes": "a.gtf"}, "Add --genotypes"),
        ({"genotypes": "a.bed", "genes": "a.gtf", "variants": 500}, "Drop them"),
        ({"min_ncp": 12}, "above --max-ncp"),
        ({"design": "f3"}, "--design"),
        ({"design": "gaw17", "hide": True}, "Drop --hide"),
        ({"samples": 20_000, "variants": 10**6}, "over the limit"),
        ({"samples": 20_000, "traits": 10**6}, "Lower --traits"),
        ({"causal": 3, "window": 2, **SMALL}, "Raise --window"),
        ({"design": "f2", "min_maf": 0.01, "max_maf": 0.02}, "Change --min-maf"),
    ],
)
def test_impossible_requests_name_their_fix_and_write_nothing(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        simulate(out=tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_the_replica_comes_with_settings_for_gwfm_graph(tmp_path):
    replica = simulate(out=tmp_path, design="gaw17", samples=60, variants=700, replicates=2)
    settings = load_settings(GraphSettings, "graph", replica.config, {"out": "results"})
    columns = pd.read_table(tmp_path / "phenotypes.2.tsv").columns
    assert {*settings.outcome, *settings.covariate, settings.population} <= set(columns)
    assert replica.truth["variant"].isin(read(replica)[0].columns).all()


def test_the_typed_keywords_are_the_settings():
    assert SimulateKeywords.__optional_keys__ == set(SimulateSettings.model_fields)
