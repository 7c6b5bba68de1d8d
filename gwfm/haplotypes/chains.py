"""The Markov chain of founders along a chromosome, for each kind of cross and sample.

Between two positions a haplotype keeps its founder with probability `stay`, and otherwise draws one
from the prior. A diploid has two such haplotypes, so a step costs the square of the number of
founders and not its fourth power. The models are R/qtl2's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.haplotypes import linkage
from gwfm.haplotypes.cross_types import Breeding

# Calls. The last two come from dominant markers.
NO_CALL, CALL_A, CALL_H, CALL_B, NOT_B, NOT_A = range(6)
# A founder's allele.
UNKNOWN, ALLELE_A, ALLELE_B = range(3)
_MIRRORED = [NO_CALL, CALL_B, CALL_H, CALL_A, NOT_A, NOT_B]
# R/qtl2's. With a larger one, markers at one position would move the probabilities by up to 0.5.
_LEAST_RECOMBINATION = 1e-12

Stay = Callable[[Floats, int], Floats]
"""From recombination fractions and a generation."""


@dataclass(frozen=True)
class Chain:
    """The model of some `samples`, whose founders are in the order `slots` (founders, samples).

    `prior` is by slot. `stays` is (intervals, classes, levels), and `classes` has each sample's. At
    a level, the draw is within blocks of that many of `sizes` slots. `emissions` is the chance of a
    call, by one haplotype's allele, the other's and the call. A chain that is not diploid stands
    for both copies, unless the other one is the founder `fixed`.
    """

    samples: Ints
    is_diploid: bool
    slots: Ints
    prior: Floats
    classes: Ints
    stays: Floats
    sizes: Ints
    emissions: Floats
    fixed: int | None = None
    is_hemizygous: bool = False


def chains(breeding: Breeding, centimorgans: Floats, is_x: bool, error: float) -> list[Chain]:
    """Each sample is in one of them."""
    r = np.maximum(-np.expm1(-np.diff(centimorgans) / 50) / 2, _LEAST_RECOMBINATION)
    build = partial(_chain, breeding, r, error)
    if breeding.kind.is_inbred:
        found = [_inbred(breeding, build, r, is_x)]
    elif breeding.kind.name in ("bc", "f2"):
        found = list(_early_cross(breeding, build, is_x, error))
    else:
        found = list(_outbred(breeding, build, is_x))
    return [chain for chain in found if len(chain.samples)]


def _chain(
    breeding: Breeding,
    r: Floats,
    error: float,
    samples: Ints,
    stay: Stay,
    is_diploid: bool = False,
    prior: Floats | None = None,
) -> Chain:
    k, kind = breeding.n_founders, breeding.kind
    generations = np.zeros(len(samples), int)
    if kind.info == "generation":
        generations = breeding.info[samples, 0]
    if not kind.n_founders:
        shares = breeding.info[samples, 1:].T
        prior = shares / shares.sum(axis=0)
    distinct, classes = np.unique(generations, return_inverse=True)
    stays = np.array([stay(r, int(each)) for each in distinct]).reshape(len(distinct), len(r))
    return Chain(
        samples=samples,
        is_diploid=is_diploid,
        slots=np.repeat(np.arange(k)[:, None], len(samples), axis=1),
        prior=np.full((k, len(samples)), 1 / k) if prior is None else prior,
        classes=classes,
        stays=np.ascontiguousarray(stays.T[:, :, None]),
        sizes=np.array([k]),
        emissions=_emissions(error, kind.is_inbred and not kind.has_parents_codes),
        is_hemizygous=not (is_diploid or kind.is_inbred),
    )


def _emissions(e: float, must_be_homozygous: bool) -> Floats:
    table = np.ones((3, 3, 6))
    table[ALLELE_A, UNKNOWN] = table[UNKNOWN, ALLELE_A] = (
        [1, 1 - e, e, e, e, e] if must_be_homozygous else [1, 1 - e, 1, e, 1 - e, e]
    )
    table[ALLELE_B, UNKNOWN] = table[UNKNOWN, ALLELE_B] = table[ALLELE_A, UNKNOWN, _MIRRORED]
    table[ALLELE_A, ALLELE_A] = [1, 1 - e, e / 2, e / 2, 1 - e / 2, e]
    table[ALLELE_B, ALLELE_B] = table[ALLELE_A, ALLELE_A, _MIRRORED]
    table[ALLELE_A, ALLELE_B] = [1, e / 2, 1 - e, e / 2, 1 - e / 2, 1 - e / 2]
    table[ALLELE_B, ALLELE_A] = table[ALLELE_A, ALLELE_B]
    return table


def _one_meiosis(r: Floats, generation: int) -> Floats:
    return 1 - 2 * r


def _any_founders(is_x: bool, r: Floats, generation: int) -> Floats:
    # Two thirds of X chromosomes are in females, where they can recombine.
    return np.asarray((1 - r) ** (generation * (2 / 3 if is_x else 1)))


_INBRED: dict[str, Stay] = {
    "dh": _one_meiosis,
    "haploid": _one_meiosis,
    "dh6": lambda r, generation: (1 - 1.2 * r) * (1 - r) ** (generation - 2),
    "magic19": lambda r, _: (1 - 3 * r + 3 * r**2 - r**3) / (1 + 2 * r),
    "risib": lambda r, _: (1 - 2 * r) / (1 + 6 * r),
    "riself": lambda r, _: (1 - 2 * r) / (1 + 2 * r),
}
# The shares of the founders in the X of a line by sib mating, by their place in its funnel.
_X_SHARES = {2: [2, 1], 4: [1, 1, 1, 0], 8: [1, 1, 2, 0, 1, 1, 0, 0]}


def _inbred(breeding: Breeding, build: Callable[..., Chain], r: Floats, is_x: bool) -> Chain:
    kind, k, everyone = breeding.kind, breeding.n_founders, np.arange(len(breeding.info))
    if kind.name == "genril":
        return build(everyone, partial(_any_founders, is_x))
    family = kind.name.rstrip("0123456789") if kind.name.startswith("ri") else kind.name
    if family == "risib" and is_x:
        prior = np.outer(_X_SHARES[k], np.ones(len(everyone))) / sum(_X_SHARES[k])
        chain = build(everyone, lambda r, _: (1 - 2 * r) / (1 + 4 * r), prior=prior)
    else:
        chain = build(everyone, _INBRED[family])
    if kind.info == "direction":
        return replace(chain, slots=np.array([breeding.info[:, 0], 1 - breeding.info[:, 0]]))
    if kind.info != "funnel":
        return chain
    chain = replace(chain, slots=breeding.info.T - 1)
    if family == "risib":
        return chain
    # Each early cross of the funnel adds a meiosis among the founders that it joins.
    sizes = [size for size in (2, 4) if 4 * size <= k]
    early = np.broadcast_to(1 - r[:, None, None], (len(r), 1, len(sizes)))
    stays = np.concatenate([chain.stays, early], axis=2)
    return replace(chain, stays=stays, sizes=np.array([k, *sizes]))


def _early_cross(
    breeding: Breeding, build: Callable[..., Chain], is_x: bool, e: float
) -> Iterator[Chain]:
    """Where only one parent passes on a recombinant, the other's copy is known."""
    hemizygous = breeding.male & is_x
    yield build(np.flatnonzero(hemizygous), _one_meiosis)
    is_backcross = breeding.kind.name == "bc"
    if not (is_backcross or is_x):
        yield build(np.flatnonzero(~hemizygous), _one_meiosis, is_diploid=True)
        return
    direction = np.zeros(len(hemizygous)) if is_backcross else breeding.info[:, 0]
    homozygous = np.array([1, 1 - e, e, 1, 1, 1 if is_backcross else e])
    heterozygous = np.array([1, e, 1 - e, 1, 1, 1 if is_backcross else 1 - e])
    by_direction = [homozygous, heterozygous], [heterozygous[_MIRRORED], homozygous[_MIRRORED]]
    for fixed, by_allele in enumerate(by_direction):
        emissions = np.ones((3, 3, 6))
        emissions[ALLELE_A:, UNKNOWN] = by_allele
        chain = build(np.flatnonzero(~hemizygous & (direction == fixed)), _one_meiosis)
        yield replace(chain, emissions=emissions, fixed=fixed, is_hemizygous=False)


def _outbred(breeding: Breeding, build: Callable[..., Chain], is_x: bool) -> Iterator[Chain]:
    name = breeding.kind.name
    for is_male in (False, True) if is_x else (False,):
        own = breeding.male == is_male if is_x else np.ones(len(breeding.male), bool)
        if name != "ail" or not is_x:
            yield build(np.flatnonzero(own), partial(_stay, name, is_x, is_male), not is_male)
            continue
        generation, direction = breeding.info.T
        stay = partial(_of_sex, linkage.balanced_intercross_x, is_male)
        yield build(np.flatnonzero(own & (direction == 2)), stay, not is_male)
        samples = np.flatnonzero(own & (direction != 2))
        maternal = np.array([linkage.maternal_share(g - is_male) for g in generation[samples]])
        first = np.where(direction[samples] == 0, maternal, 1 - maternal)
        stay = partial(_of_sex, linkage.directed_intercross_x, is_male)
        yield build(samples, stay, not is_male, np.array([first, 1 - first]))


def _of_sex(both: Stay, is_male: bool, r: Floats, generation: int) -> Floats:
    return np.asarray(both(r, generation)[int(is_male)])


def _stay(name: str, is_x: bool, is_male: bool, r: Floats, generation: int) -> Floats:
    if name == "genail":
        return _any_founders(is_x, r, generation)
    if name == "ail":
        return np.asarray((1 - 2 * r) * (1 - r) ** (generation - 2))
    if is_x:
        return np.asarray(linkage.eight_way_x(r, generation, linkage.PROGENITORS[name])[+is_male])
    return linkage.eight_way_autosome(r, generation, linkage.PROGENITORS[name])
