"""The design of a replica of the GAW17 mini-exome (Almasy et al. 2011). It is not the GAW17 data.

Sizes, allele counts and effects approximate the published design. Positions are invented.
"""

from typing import NamedTuple

PEOPLE = 697
VARIANTS = 13_572
VARIANTS_PER_GENE = 13_572 / 2_196

# Name: people, continent.
POPULATIONS = {
    "CEU": (90, 0),
    "TSI": (66, 0),
    "CHB": (109, 1),
    "CHD": (107, 1),
    "JPT": (105, 1),
    "YRI": (112, 2),
    "LWK": (108, 2),
}
# Roughly the protein-coding genes of each autosome, in tens.
CHROMOSOME_WEIGHTS = (
    205, 124, 107, 75, 88, 104, 92, 68, 77, 73, 131, 103, 32, 61, 60, 85, 118, 27, 147, 54, 23, 44,
)  # fmt: skip
# Lowest allele count, highest allele count and share of the variants.
COUNT_CLASSES = ((1, 1, 0.44), (2, 6, 0.26), (7, 13, 0.10), (14, 69, 0.11), (70, 697, 0.09))
UNLISTED_COUNTS = {1: 0.72, 2: 0.18, 3: 0.10}
UNLISTED_EFFECTS = {"Q2": (0.2, 0.8), "disease": (0.1, 0.6)}


class GeneEffects(NamedTuple):
    """`listed` holds allele counts and effects. The rest of the `total` are drawn."""

    gene: str
    chromosome: int
    outcome: str
    total: int
    listed: tuple[tuple[int, float], ...] = ()


def _singletons(*effects: float) -> tuple[tuple[int, float], ...]:
    return tuple((1, effect) for effect in effects)


_FLT1 = ((93, 0.65), (39, 0.62), (24, 0.74), (6, 0.62), (2, 0.20))
_KDR = ((230, 0.14), (29, 0.30), (3, 0.56), (3, 0.42))

EFFECTS = (
    GeneEffects("FLT1", 13, "Q1", 11, _FLT1 + _singletons(0.40, 0.76, 0.45, 0.57, 0.53, 0.17)),
    GeneEffects("KDR", 4, "Q1", 10, _KDR + _singletons(0.58, 0.47, 1.08, 0.62, 0.30, 0.94)),
    GeneEffects("ARNT", 1, "Q1", 5, ((16, 0.59), (3, 0.46), (2, 0.24), (1, 0.64), (1, 0.66))),
    GeneEffects("HIF1A", 14, "Q1", 4, ((17, 0.21), (3, 0.29), (1, 0.15), (1, 0.22))),
    GeneEffects("HIF3A", 19, "Q1", 3, _singletons(0.28, 0.53, 0.29)),
    GeneEffects("ELAVL4", 1, "Q1", 2, _singletons(0.77, 0.30)),
    GeneEffects("FLT4", 5, "Q1", 2, ((2, 0.16), (1, 0.43))),
    GeneEffects("VEGFA", 6, "Q1", 1, ((3, 1.21),)),
    GeneEffects("VEGFC", 4, "Q1", 1, ((1, 1.36),)),
    GeneEffects("BCHE", 3, "Q2", 13, ((4, 1.0), (3, 0.6))),
    GeneEffects("SREBF1", 17, "Q2", 10, ((6, 0.53), (6, 0.5))),
    GeneEffects("SIRT1", 10, "Q2", 9, ((3, 0.97), (3, 0.83), (3, 0.10))),
    GeneEffects("PLAT", 8, "Q2", 8),
    GeneEffects("VLDLR", 9, "Q2", 8, ((4, 0.53),)),
    GeneEffects("VNN3", 6, "Q2", 7, ((137, 0.27), (46, 0.10), (14, 0.67))),
    GeneEffects("PDGFD", 11, "Q2", 4, ((12, 0.58),)),
    GeneEffects("LPL", 8, "Q2", 3, ((22, 0.49),)),
    GeneEffects("INSIG1", 7, "Q2", 3),
    GeneEffects("VNN1", 6, "Q2", 2, ((238, 0.24), (8, 0.46))),
    GeneEffects("VWF", 12, "Q2", 2, ((8, 0.34),)),
    GeneEffects("RARB", 3, "Q2", 2),
    GeneEffects("GCKR", 2, "Q2", 1, ((17, 0.38),)),
    GeneEffects("PIK3C2B", 1, "disease", 24, ((15, 0.3), (8, 0.3), (4, 0.23))),
    GeneEffects("HSP90AA1", 14, "disease", 4, ((360, 0.09),)),
    GeneEffects("BCL2L11", 2, "disease", 3),
    GeneEffects("PTK2B", 8, "disease", 3),
    GeneEffects("PIK3C3", 18, "disease", 2, ((24, 0.49),)),
    GeneEffects("PRKCA", 17, "disease", 2, ((232, 0.17),)),
    GeneEffects("ELAVL4", 1, "disease", 2),
    GeneEffects("NRAS", 1, "disease", 2),
    GeneEffects("PTK2", 8, "disease", 2),
    GeneEffects("RRAS", 19, "disease", 2),
    GeneEffects("SHC1", 1, "disease", 1, ((9, 0.3),)),
    GeneEffects("AKT3", 1, "disease", 1),
    GeneEffects("PIK3R3", 1, "disease", 1),
    GeneEffects("PRKCB1", 16, "disease", 1),
    GeneEffects("SOS2", 14, "disease", 1),
)
# This share of the alleles of the gene's second variant lies on haplotypes that carry its first.
LINKED_GENE, LINKED_SHARE = "FLT1", 23 / 39
STRONGER_IN_SMOKERS = "KDR"
