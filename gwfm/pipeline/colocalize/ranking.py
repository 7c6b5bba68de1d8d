"""A stored locus, with its rows of colocalization.tsv and its genes in their new order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats
from gwfm.finemapping import fitted
from gwfm.finemapping.colocalization import gene_support, rank_again
from gwfm.io.samples.expression import unversioned
from gwfm.store.runs.results import Row
from gwfm.store.runs.signal_pairs import StoredSignals

# A gene beyond the reach of position joins the locus from this probability of a shared variant.
_WORTH_LISTING = 0.5
# Of the bases that either spans, for two annotations' genes to be one.
_SAME_SPAN = 0.8


@dataclass(frozen=True)
class Partner:
    """An expression trait's line of traits.tsv, its locus, and `Comparison.probability`."""

    row: Row
    locus: str
    signals: StoredSignals
    probability: Floats

    @property
    def by_signal(self) -> Floats:
        """For each of the trait's signals, with the gene's that suits it best."""
        return np.asarray(np.fmax.reduce(self.probability, axis=1))

    @property
    def best(self) -> float:
        return float(np.nan_to_num(self.probability).max())


def named_as_in(result: Row, row: Row, by_span: bool) -> Row:
    """An expression trait's row, with its gene under the name and id that the locus has for it."""
    if not (genes := result["genes"]) or not genes["gene"]:
        return row
    known = {unversioned(n): at for kind in ("gene", "gene_id") for at, n in enumerate(genes[kind])}
    at = known.get(unversioned(row["gene_id"]), known.get(unversioned(row["gene"])))
    if at is None and by_span and row["gene_annotated"]:
        starts, ends = (np.array(genes[edge], float) for edge in ("start", "end"))
        both = np.minimum(ends, row["gene_end"]) - np.maximum(starts, row["gene_start"]) + 1
        either = np.maximum(ends, row["gene_end"]) - np.minimum(starts, row["gene_start"]) + 1
        shares = np.nan_to_num(both / either)
        at = int(shares.argmax()) if shares.max() >= _SAME_SPAN else None
    return row if at is None else row | {kind: genes[kind][at] for kind in ("gene", "gene_id")}


def unranked(result: Row) -> list[str]:
    """Expression traits that share a signal of the locus, and measure none of its genes."""
    if not result["locus"]["set_size"]:
        return []
    pairs, ranked = result["colocalization"], set(result["genes"]["gene_id"])
    rows = zip(pairs["expression_trait"], pairs["gene_id"], pairs["probability"], strict=True)
    return [name for name, gene, p in rows if p >= _WORTH_LISTING and gene not in ranked]


def with_expression(
    result: Row, signals: StoredSignals, partners: Sequence[Partner], rho: float
) -> Row:
    partners = sorted(partners, key=lambda partner: -partner.best)
    rows = [
        {
            "gene": partner.row["gene"],
            "gene_id": partner.row["gene_id"],
            "expression_trait": partner.row["trait"],
            "probability": float(probability),
            "signal": signals.number(index),
            "expression_locus": partner.locus,
            "expression_signal": partner.signals.number(
                int(np.nan_to_num(partner.probability[index]).argmax())
            ),
        }
        for partner in partners
        for index, probability in enumerate(partner.by_signal)
    ]
    first = partners[0]
    shown = {
        "gene": first.row["gene"],
        "probability": first.best,
        "position": first.signals.position.tolist(),
        "neg_log10_p": first.signals.strength.tolist(),
        "variant_probability": first.signals.weights.sum(axis=0).tolist(),
    }
    table = {name: [row[name] for row in rows] for name in rows[0]}
    result = {**result, "colocalization": table, "expression": shown}
    return _ranked(result, signals, partners, rho) if result["locus"]["set_size"] else result


def _ranked(result: Row, signals: StoredSignals, partners: Sequence[Partner], rho: float) -> Row:
    locus, stored = result["locus"], result["signal_genes"]
    genes, evidence = _evidence(result, partners)
    if np.isnan(evidence).all():
        return result
    totals = signals.weights.sum(axis=1)
    columns = dict(zip(stored["gene_id"], np.transpose(stored["expected"]), strict=True))
    by_gene = [columns.get(name, 0 * totals) for name in genes["gene_id"]]
    shares = np.transpose(by_gene) / np.maximum(totals, 1e-300)[:, None]
    support = np.ones(shares.shape)
    support[: len(evidence)] = np.nan_to_num(gene_support(evidence), nan=1)
    shares = np.maximum(shares, fitted.DISTANT_GENE * (support > 1))
    any_signal = max(1 - locus["no_signal_probability"], 1e-300)
    candidates = np.array(genes["candidate"]) if "candidate" in genes else None
    ranking = rank_again(totals / any_signal, shares, support, candidates, rho)
    genes["probability"] = (any_signal * ranking.probability).tolist()
    genes = {name: [column[at] for at in ranking.order] for name, column in genes.items()}
    ranks = range(1, len(ranking.order) + 1)
    genes |= {"rank": list(ranks), "in_set": [rank <= ranking.set_size for rank in ranks]}
    summary = {
        "n_genes": len(ranks),
        "set_size": ranking.set_size,
        "set_probability": float(ranking.curve[ranking.set_size - 1]),
        "outside_probability": max(ranking.outside_probability, 0.0),
    }
    details = result["details"] | {"set_curve": ranking.curve.tolist()}
    return result | {"locus": locus | summary, "genes": genes, "details": details}


def _evidence(result: Row, partners: Sequence[Partner]) -> tuple[Row, Floats]:
    """The genes, with any distant ones added, and each one's colocalisation with each signal."""
    genes = {name: list(column) for name, column in result["genes"].items()}
    places = {name: at for at, name in enumerate(genes["gene_id"])}
    found: dict[int, Floats] = {}
    for partner in partners:
        row = partner.row
        at = places.get(row["gene_id"])
        is_annotated = row["gene_annotated"] and "candidate" not in genes
        if at is None and is_annotated and partner.best >= _WORTH_LISTING:
            at = places[row["gene_id"]] = len(genes["gene"])
            place = {
                "chrom": result["locus"]["chrom"],
                "start": row["gene_start"],
                "end": row["gene_end"],
            }
            added = {"gene": row["gene"], "gene_id": row["gene_id"], **place}
            for name, column in genes.items():
                column.append((added | {"n_variants": 0, "strand": "."}).get(name, ""))
        if at is not None:
            found[at] = np.fmax(found.get(at, np.nan), partner.by_signal)
    evidence = np.full((len(partners[0].probability), len(genes["gene"])), np.nan)
    for at, probability in found.items():
        evidence[:, at] = probability
    return genes, evidence
