"""What `gwfm graph` finds on the GAW17 replica, beside the paper's scoring and plink2.

python -m benchmarks.graph_replica --out /tmp/graph-replica      (needs plink2)
"""

import argparse
import json
import subprocess
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwfm.io.text.tsv import tsv_bytes
from gwfm.pipeline.graph.api import graph
from gwfm.pipeline.simulate.replica import write_cohort
from gwfm.simulation.replica_design import PEOPLE
from gwfm.simulation.replica_genotypes import Cohort, draw_cohort
from gwfm.simulation.replica_phenotypes import draw_phenotypes
from gwfm.store.folder import Folder

# The defaults were chosen on seeds 1 to 8.
REPORTING_SEEDS = (101, 102, 103)
REPLICATES = {"averaged": 17, "null, labels": 6, "null, no labels": 6, "paper": 6}
CONFOUNDING = 0.5
OUTCOMES, COVARIATES = ["disease", "Q1", "Q2", "Q4"], ["age", "sex", "smoking"]
PLANTED_LINKS = {
    *((other, "disease") for other in ("age", "smoking")),
    *(("disease", trait) for trait in ("Q1", "Q2", "Q4")),
    *((other, "Q1") for other in ("age", "smoking")),
    *((other, "Q4") for other in COVARIATES),
    ("Q1", "Q2"),
}
SCORINGS = ("averaged", "paper")
# The averaged scoring takes next to nothing from the phase, so the second stage 1 is a short one.
METHODS: dict[str, dict[str, Any]] = {
    "averaged": {"population": "population"},
    "null, labels": {"population": "population"},
    "null, no labels": {"sweeps": 2},
    "paper": {"population": "population", "scoring": "paper"},
}
_COLUMNS = ["outcome", "gene", "p", "first", "second"]
_RARE, _STRONG = 0.005, 0.5
_PLINK_FEWEST_ALLELES, _PLINK_LARGEST_P, _CLUMP_R2 = 5, 0.01, 0.6

Row = dict[str, Any]


class GenotypeSet:
    def __init__(self, out: Path, seed: int) -> None:
        self.seed, self.folder = seed, out / f"set{seed}"
        self.cohort: Cohort = draw_cohort(np.random.default_rng(seed))
        self.variants = self.cohort.variants.reset_index(names="row").set_index("variant")
        write_cohort(Folder(str(self.folder)), self.cohort)

    def write_replicate(self, replicate: int, null: bool) -> None:
        rng = np.random.default_rng([self.seed, replicate, null])
        table = draw_phenotypes(self.cohort, rng, genetic=not null, confounding=CONFOUNDING * null)
        (self.folder / "phenotypes.tsv").write_bytes(tsv_bytes(table))

    def run_graph(self, **settings: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The distinct selected variants, and the selected links."""
        result = graph(
            genotypes=self.folder / "genotypes.bed",
            phenotypes=self.folder / "phenotypes.tsv",
            genes=self.folder / "genes.bed",
            outcome=OUTCOMES,
            covariate=COVARIATES,
            out=self.folder / "run",
            cache=self.folder / "cache",
            report=False,
            workers=1,
            **settings,
        )
        selected = result.associations.loc[result.associations["selected"].astype(bool), "variant"]
        return self.variants.loc[selected.unique()], result.links[result.links["selected"]]

    def run_plink(self, covariates: list[str]) -> pd.DataFrame:
        """Each clump's best variant, with its smallest p-value over the outcomes."""
        table = pd.read_csv(self.folder / "phenotypes.tsv", sep="\t")
        table.insert(0, "#FID", table["IID"])
        table = table.assign(disease=table["disease"] + 1, male=1 * (table["sex"] == "M"))
        table.drop(columns="sex").to_csv(self.folder / "plink.tsv", sep="\t", index=False)
        names = " ".join("male" if name == "sex" else name for name in covariates)
        command = (
            f"plink2 --bfile genotypes --pheno plink.tsv --pheno-name {' '.join(OUTCOMES)} "
            f"--covar plink.tsv --covar-name {names} --covar-variance-standardize --threads 1 "
            f"--mac {_PLINK_FEWEST_ALLELES} --glm hide-covar --pfilter {_PLINK_LARGEST_P}"
        )
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        tests = pd.concat(
            pd.read_csv(path, sep="\t") for path in self.folder.glob("plink2.*.glm.*")
        )
        best = tests.groupby("ID")["P"].min().sort_values()
        found = self.variants.loc[best.index].assign(p=best)
        linked = np.corrcoef(self.cohort.dosages(found["row"].to_numpy())) ** 2 > _CLUMP_R2
        return found[~np.tril(linked, -1).any(axis=1)]

    def measure(self, method: str, replicate: int) -> dict[str, pd.DataFrame]:
        """What a method and its peer find in one replicate."""
        self.write_replicate(replicate, null=method.startswith("null"))
        variants, links = self.run_graph(**METHODS[method])
        found = {method: variants, f"links, {method}": links}
        if method == "averaged":
            found["plink2"] = self.run_plink([*COVARIATES, "population"])
        if method == "null, labels":
            naive = self.run_plink(COVARIATES)
            passes = naive["p"] < 0.05 / len(self.variants) / len(OUTCOMES)
            found["null, plink2 without ancestry"] = naive[passes]
        return found


def measure(out: Path, method: str) -> None:
    """Each replicate's findings go to a file of their own, so an interrupted run carries on."""
    sets: dict[int, GenotypeSet] = {}
    for replicate, seed in product(range(REPLICATES[method]), REPORTING_SEEDS):
        path = out / f"{method}.{seed}.{replicate}.json"
        if not path.exists():
            sets[seed] = sets.get(seed) or GenotypeSet(out, seed)
            found = sets[seed].measure(method, replicate)
            path.write_text(json.dumps({k: table.to_dict("records") for k, table in found.items()}))


def read_runs(out: Path) -> dict[str, list[pd.DataFrame]]:
    runs = defaultdict(list)
    for path in sorted(out.glob("*.json")):
        for name, rows in json.loads(path.read_text()).items():
            runs[name].append(pd.DataFrame(rows, columns=None if rows else _COLUMNS))
    return runs


def counts(runs: list[pd.DataFrame], null: bool = False) -> Row:
    true = [run[run["outcome"].notna() & (not null)] for run in runs]
    table = pd.DataFrame(
        {
            "true": map(len, true),
            "false": [len(run) - len(own) for run, own in zip(runs, true, strict=True)],
            "causal genes": [own["gene"].nunique() for own in true],
        }
    )
    errors = table[["true", "false"]].sem().add_suffix(" se")
    return {"replicates": len(runs), **table.mean().to_dict(), **errors.to_dict()}


def compare(runs: dict[str, list[pd.DataFrame]]) -> pd.DataFrame:
    """plink2's threshold is chosen afterwards, to give the same number of false variants."""
    rows, plink = {}, runs["plink2"]
    false_p = np.sort(np.concatenate([run.loc[run["outcome"].isna(), "p"] for run in plink]))
    for scoring in (name for name in SCORINGS if name in runs):
        rows[scoring] = counts(runs[scoring])
        threshold = false_p[round(rows[scoring]["false"] * len(plink))]
        rows[f"plink2, p < {threshold:.1e}"] = counts([run[run["p"] < threshold] for run in plink])
    nulls = {name: counts(own, null=True) for name, own in runs.items() if name.startswith("null")}
    return pd.DataFrame(rows | nulls).T


def table_one(runs: dict[str, list[pd.DataFrame]]) -> pd.DataFrame:
    """The paper's Table 1: how many replicates found each causal variant."""
    found = (
        run.assign(scoring=name) for name in SCORINGS for run in runs.get(name, ()) if len(run)
    )
    true = pd.concat(found).dropna(subset="outcome")
    true = true.assign(
        rare=true["allele_count"] < _RARE * 2 * PEOPLE, strong=true["beta"] >= _STRONG
    )
    keys = ["rare", "strong", "gene", "allele_count", "beta", "scoring"]
    return true.groupby(keys).size().unstack(fill_value=0)


def link_rates(runs: dict[str, list[pd.DataFrame]]) -> pd.DataFrame:
    rates = {
        name: pd.concat(own).groupby(["first", "second"]).size() / len(own)
        for name in SCORINGS
        if (own := runs.get(f"links, {name}"))
    }
    table = pd.DataFrame(rates).fillna(0)
    table = table[table.index.get_level_values("second").isin(OUTCOMES)]
    return table.assign(planted=table.index.isin(PLANTED_LINKS)).sort_values("planted")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    arguments = parser.parse_args()
    for method in arguments.methods:
        measure(arguments.out, method)
    runs = read_runs(arguments.out)
    for table in (compare(runs), table_one(runs), link_rates(runs)):
        print(table.round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
