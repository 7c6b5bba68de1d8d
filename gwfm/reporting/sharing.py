"""The genes that the sets of several traits have in common."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gwfm.reporting.findings import LocusFinding

Gene = tuple[str, str]
"""Its id and its name."""


@dataclass(frozen=True)
class Group:
    """Loci of several traits, and the genes in all their sets, each with its mean probability."""

    loci: list[LocusFinding]
    genes: list[tuple[str, float]]

    @property
    def n_traits(self) -> int:
        return len({locus.trait for locus in self.loci})


def shared_groups(loci: Sequence[LocusFinding]) -> list[Group]:
    """Groups that cover every significant locus which shares a gene with another trait's.

    Genes are taken in order of their summed probability, and each that reaches a new locus makes a
    group. Joining loci that merely overlap would chain whole chromosomes together.
    """
    sets = [_set_of(locus) if locus.is_significant else {} for locus in loci]
    holders: dict[Gene, list[int]] = defaultdict(list)
    for index, members in enumerate(sets):
        for gene in members:
            holders[gene].append(index)
    totals = {
        gene: sum(sets[index][gene] for index in own)
        for gene, own in holders.items()
        if len({loci[index].trait for index in own}) > 1
    }
    groups: list[Group] = []
    covered: set[int] = set()
    for gene in sorted(totals, key=lambda gene: -totals[gene]):
        if not covered.issuperset(own := holders[gene]):
            covered.update(own)
            groups.append(Group([loci[i] for i in own], _in_all([sets[i] for i in own])))
    return groups


def _set_of(locus: LocusFinding) -> dict[Gene, float]:
    members = zip(locus.genes["gene_id"], locus.first_genes(locus.row["set_size"]), strict=False)
    return {(gene_id, name): probability for gene_id, (name, probability) in members}


def _in_all(sets: Sequence[dict[Gene, float]]) -> list[tuple[str, float]]:
    common = (gene for gene in sets[0] if all(gene in members for members in sets))
    means = [(gene[1], sum(members[gene] for members in sets) / len(sets)) for gene in common]
    return sorted(means, key=lambda pair: -pair[1])
