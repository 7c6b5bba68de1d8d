"""Colocalisation on two halves of GEUVADIS, with real or simulated traits, and in a cross.

python -m benchmarks.expression_colocalization --out /tmp/expression real|simulated|cross
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gwfm
from benchmarks.expression_data import first_covariates, geuvadis, write_expression
from benchmarks.expression_genes import COVARIATES
from benchmarks.timing import Row, print_table
from gwfm.config.simulate import SimulateSettings
from gwfm.io.annotation.genes import read_genes
from gwfm.pipeline.simulate.crosses import made_up_cross
from gwfm.store.folder import Folder

QUICK: dict[str, Any] = {"kinship": "none", "workers": 1, "associations": False, "report": False}
CASES = ("mediated", "not mediated")
_TRAITS_A_CASE = 100
_NEAR = 100_000
_EXPLAINED = (0.15, 0.35)
_QTL_PLACES = np.arange(15_000_000, 120_000_000, 20_000_000)
_BYSTANDERS, _BYSTANDER_REACH = 4, 20
_CROSS_WINDOWS = (1_000_000, 5_000_000, 20_000_000)


def _halves(count: int, rng: np.random.Generator) -> list[Any]:
    return np.split(rng.permutation(count), [count // 2])


def _with_noise(unit: Any, shares: tuple[float, float], rng: np.random.Generator) -> Any:
    """A trait of which the standardised variant explains a share within those bounds."""
    share = rng.uniform(*shares)
    return np.sqrt(share) * unit + np.sqrt(1 - share) * rng.normal(size=len(unit))


def _recall(result: gwfm.RunResult, truth: pd.DataFrame) -> Row:
    """`truth` has the right gene_id of each locus."""
    own = result.genes.merge(truth[["locus", "gene_id"]])
    sizes = result.loci.merge(truth[["locus"]])["set_size"]
    return {
        "loci": len(truth),
        "first": (own["rank"] == 1).sum() / len(truth),
        "in its set": own["in_set"].sum() / len(truth),
        "median size": float(sizes.median()),
    }


def real(out: Path, rng: np.random.Generator) -> Iterator[Row]:
    """One half is mapped in cis. The other's expression is scanned as traits with no position."""
    files = geuvadis(out)
    bed = pd.read_csv(files["phenotypes"], sep="\t")
    first, second = (np.sort(6 + half) for half in _halves(bed.shape[1] - 6, rng))
    bed.iloc[:, [*range(6), *first]].to_csv(out / "first.bed", sep="\t", index=False)
    settings = {**files, **QUICK, "transform": "rank-normal"}
    settings["covariate"] = first_covariates(files, COVARIATES)
    cis = gwfm.run(**settings | {"phenotypes": out / "first.bed"}, out=out / "half-first")
    genes = cis.traits[cis.traits["gene_annotated"]]
    traits = bed.iloc[:, second].set_axis(bed["gene"]).loc[genes["trait"]].T.rename_axis("IID")
    traits.to_csv(out / "second.tsv", sep="\t")
    settings |= {"phenotypes": out / "second.tsv", "missing": "none"}
    plain = gwfm.run(**settings, out=out / "half-traits")
    joined = gwfm.colocalize(plain.out, cis.out, out / "halves")
    truth = plain.loci.merge(genes[["trait", "gene_id", "window_start", "window_end"]])
    truth = truth[truth["lead_position"].between(truth["window_start"], truth["window_end"])]
    yield {"ranked by": "position", **_recall(plain, truth)}
    yield {"ranked by": "expression too", **_recall(joined, truth)}


def simulated(out: Path, rng: np.random.Generator) -> Iterator[Row]:
    """A mediated trait has its gene's eQTL. Otherwise the variant lies in the causal gene, which
    has no eQTL, and a neighbour has one at another variant with an r^2 of 0.1 to 0.5."""
    files = geuvadis(out)
    store = gwfm.import_genotypes(files["genotypes"], out / "geuvadis.zarr")
    genes = read_genes(str(files["genes"]), ()).genes.sort_values("start").reset_index(drop=True)
    positions = store.variants(0, store.n_variants)["position"].to_numpy()
    units = np.nan_to_num(store.dosages(0, store.n_variants))
    units = (units - units.mean(axis=1, keepdims=True)) / (units.std(axis=1, keepdims=True) + 1e-9)
    promoters = np.where(genes["strand"] == "-", genes["end"], genes["start"])
    halves, ids = _halves(store.n_samples, rng), np.array(store.samples.ids)

    def measured(row: int, half: Any) -> Any:
        return pd.Series(_with_noise(units[row, half], _EXPLAINED, rng), ids[half])

    for case in CASES:
        traits: dict[str, Any] = {}
        expression: dict[str, Any] = {}
        truth = []
        for index in rng.permutation(np.arange(1, len(genes) - 1)):
            gene = genes.iloc[index]
            inside = np.flatnonzero((positions >= gene["start"]) & (positions <= gene["end"]))
            if not len(inside) or len(traits) == _TRAITS_A_CASE:
                continue
            cause = eqtl = rng.choice(inside)
            if case != "mediated":
                near = np.flatnonzero(np.abs(positions - positions[cause]) < _NEAR)
                r2 = (units[near] @ units[cause] / store.n_samples) ** 2
                if not len(linked := near[(r2 > 0.1) & (r2 <= 0.5)]):
                    continue
                eqtl, index = rng.choice(linked), index + rng.choice([-1, 1])
            if (name := genes["gene_id"][index]) not in expression:
                traits[gene["gene_id"]] = measured(cause, halves[1])
                expression[name] = measured(eqtl, halves[0])
                truth.append((gene["gene_id"], gene["gene_id"], name, promoters[index]))
        table = pd.DataFrame(truth, columns=["trait", "gene_id", "expression_trait", "promoter"])
        folder = out / case.replace(" ", "-")
        folder.mkdir(exist_ok=True)
        runs = []
        for kind, values in (("traits", traits), ("expression", expression)):
            path = folder / f"{kind}.bed"
            write_expression(path, "22", table["promoter"].to_numpy(), pd.DataFrame(values).T)
            inputs = {"genotypes": store.url, "phenotypes": path, "genes": files["genes"]}
            runs.append(gwfm.run(**inputs, out=folder / kind, **QUICK))
        joined = gwfm.colocalize(runs[0].out, runs[1].out, folder / "joined", report=False)
        pairs = joined.colocalization.merge(table[["trait", "expression_trait"]])
        best, loci = pairs.groupby("trait")["probability"].max(), joined.loci.merge(table)
        before = _recall(runs[0], loci)
        yield {
            "case": case,
            "pairs": len(best),
            "above 0.8": float((best > 0.8).mean()),
            **_recall(joined, loci),
            "first before": before["first"],
            "in its set before": before["in its set"],
        }


def cross(out: Path, rng: np.random.Generator) -> Iterator[Row]:
    """Outbred mice. Each trait's QTL lies in its gene, and regulates it in every other trait.

    Four of the forty nearest genes have an eQTL of their own, which lies in them.
    """
    panel = made_up_cross(SimulateSettings(out=str(out), design="do"), rng)
    assert panel.write is not None
    genes = panel.genes.assign(before=panel.genes["start"] - 1)
    inputs = {"genotypes": panel.write(Folder(str(out)))["genotypes"], "genes": out / "genes.bed"}
    genes[["chrom", "before", "end", "gene_id"]].to_csv(
        inputs["genes"], sep="\t", index=False, header=False
    )
    inputs |= QUICK | {"kinship": None}
    sites = panel.sites[panel.sites["eligible"]].rename_axis("site").reset_index()
    sites = pd.merge_asof(
        sites.sort_values("position"),
        genes.sort_values("start"),
        left_on="position",
        right_on="start",
        by="chrom",
    ).sort_values("site", ignore_index=True)
    dosages = panel.dosages(0, len(panel.sites))[sites["site"]]
    is_common = np.abs(dosages.mean(axis=1) / 2 - 0.5) < 0.45

    def measured(row: int, shares: tuple[float, float]) -> Any:
        return _with_noise((dosages[row] - dosages[row].mean()) / dosages[row].std(), shares, rng)

    causes = [
        (own["position"] - place).abs().idxmin()
        for _, own in sites[is_common].groupby("chrom")
        for place in _QTL_PLACES
    ]
    regulated = causes[::2]
    for cause in causes:
        near = cause + np.setdiff1d(np.arange(-_BYSTANDER_REACH, _BYSTANDER_REACH + 1), 0)
        regulated += rng.choice(near[is_common[near]], _BYSTANDERS, replace=False).tolist()
    truth = sites.loc[causes].assign(
        trait=lambda t: t["gene_id"], case=np.resize(CASES, len(causes))
    )
    traits = pd.DataFrame([measured(row, (0.1, 0.25)) for row in causes], truth["trait"]).T
    traits.set_axis(pd.Index(panel.sample_ids, name="IID")).to_csv(out / "traits.tsv", sep="\t")
    eqtls = sites.loc[regulated].drop_duplicates("gene_id")
    values = [measured(row, (0.15, 0.6)) for row in eqtls.index]
    bed = write_expression(
        out / "expression.bed",
        eqtls["chrom"].to_numpy(),
        eqtls["start"].to_numpy(),
        pd.DataFrame(values, eqtls["gene_id"].to_numpy(), panel.sample_ids),
    )
    plain = gwfm.run(**inputs, phenotypes=out / "traits.tsv", out=out / "cross-traits")
    loci = plain.loci.astype({"chrom": str}).merge(truth[["trait", "chrom", "gene_id", "case"]])
    for window in _CROSS_WINDOWS:
        cis = gwfm.run(**inputs, phenotypes=bed, cis_window=window, out=out / f"cross-{window}")
        joined = gwfm.colocalize(plain.out, cis.out, out / "cross-joined", report=False)
        for case, own in loci.groupby("case"):
            pairs = joined.colocalization.merge(own[["locus"]])
            best = pairs.groupby(["trait", "expression_trait"])["probability"].max().reset_index()
            is_shared = best["trait"] == best["expression_trait"]
            before = _recall(plain, own)
            yield {
                "window": window,
                "case": case,
                "shared, median": best["probability"][is_shared].median(),
                "distinct pairs": int((~is_shared).sum()),
                "above 0.5": int((best["probability"][~is_shared] > 0.5).sum()),
                "above 0.8": int((best["probability"][~is_shared] > 0.8).sum()),
                **_recall(joined, own),
                **{f"{name} before": before[name] for name in list(before)[1:]},
            }


def main() -> None:
    parts = {"real": real, "simulated": simulated, "cross": cross}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    print_table(parts[arguments.part](arguments.out, np.random.default_rng(arguments.seed)))


if __name__ == "__main__":
    main()
