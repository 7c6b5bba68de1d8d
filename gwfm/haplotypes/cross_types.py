"""The kinds of cross, under the names that R/qtl2 gives them."""

import re
from dataclasses import dataclass
from typing import Literal

from gwfm.arrays import Flags, Ints
from gwfm.errors import InputError

MOST_FOUNDERS = 64

Info = Literal["none", "direction", "generation", "funnel"]


@dataclass(frozen=True)
class CrossType:
    """`info` is what must be known of each sample's breeding. `n_founders` of 0 allows any."""

    name: str
    description: str
    n_founders: int
    is_inbred: bool
    info: Info = "none"

    @property
    def has_parents_codes(self) -> bool:
        """Whether its calls name the two parents, so that their genotypes need no file."""
        return self.n_founders == 2

    @property
    def is_one_family(self) -> bool:
        """Two parents' offspring, all equally related. Panels by sib mating come in families."""
        return self.n_founders == 2 and self.name not in ("ail", "risib")

    @property
    def shows_dominance(self) -> bool:
        return self.name in ("f2", "ail")


_TYPES = (
    CrossType("bc", "a backcross", 2, False),
    CrossType("f2", "an intercross", 2, False, "direction"),
    CrossType("ail", "advanced intercross lines", 2, False, "generation"),
    CrossType("dh", "doubled haploids", 2, True),
    CrossType("haploid", "haploids", 2, True),
    CrossType("riself", "recombinant inbred lines by selfing", 2, True),
    CrossType("risib", "recombinant inbred lines by sib mating", 2, True, "direction"),
    CrossType("riself4", "four-way lines by selfing", 4, True),
    CrossType("riself8", "eight-way lines by selfing", 8, True, "funnel"),
    CrossType("riself16", "sixteen-way lines by selfing", 16, True, "funnel"),
    CrossType("risib4", "four-way lines by sib mating", 4, True, "funnel"),
    CrossType("risib8", "eight-way lines by sib mating", 8, True, "funnel"),
    CrossType("dh6", "six-way doubled haploids", 6, True, "generation"),
    CrossType("magic19", "MAGIC lines", 19, True),
    CrossType("do", "Diversity Outbred mice", 8, False, "generation"),
    CrossType("hs", "a heterogeneous stock", 8, False, "generation"),
    CrossType("genril", "multi-parent inbred lines", 0, True, "generation"),
    CrossType("genail", "a multi-parent outbred population", 0, False, "generation"),
)
CROSS_TYPES = {kind.name: kind for kind in _TYPES}


def cross_type(name: str, source: str) -> CrossType:
    """R/qtl2 writes the number of founders after genril and genail."""
    key = re.sub(r"^(genril|genail)\d+$", r"\1", name.strip().lower())
    if key not in CROSS_TYPES:
        raise InputError(
            f"{source}: the cross type {name!r} is unknown. Give one of {', '.join(CROSS_TYPES)}."
        )
    return CROSS_TYPES[key]


@dataclass(frozen=True)
class Breeding:
    """How the samples were bred. `info` has a row for each, as in R/qtl2's cross_info:

    - a direction: 0 if the first founder was the (paternal grand)mother, and 1 if the second was;
    - a funnel: the founders, from 1, in the order in which they were crossed;
    - a generation. For ail a direction follows, or 2 for both; for genril and genail, the
      founders' relative shares.
    """

    kind: CrossType
    n_founders: int
    info: Ints
    male: Flags

    @property
    def width(self) -> int:
        """The rows that describe a position: each founder's dosage, and then any heterozygosity."""
        return self.n_founders + self.kind.shows_dominance
