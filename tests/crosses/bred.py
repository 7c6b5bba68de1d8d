"""Small crosses of any type, with two autosomes and X."""

import string
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwfm.haplotypes.chains import CALL_A, CALL_B, CALL_H, UNKNOWN
from gwfm.haplotypes.cross_types import CROSS_TYPES, Breeding
from gwfm.io.crosses.cross import Cross, parents_alleles
from gwfm.io.crosses.writer import write_qtl2
from gwfm.simulation import crosses

WITHOUT_X = {"dh", "haploid", "riself", "riself4", "riself8", "riself16", "dh6", "magic19"}


@dataclass
class Bred:
    cross: Cross
    breeding: Breeding
    calls: np.ndarray
    founders: np.ndarray

    @property
    def ids(self):
        return [f"s{number}" for number in range(self.calls.shape[1])]

    def write(self, path):
        with path.open("wb") as handle:
            write_qtl2(handle, self.cross, self.breeding, self.calls, self.ids)
        return path


def _info(kind, k, n, rng):
    if kind.info == "funnel":
        return rng.permuted(np.tile(np.arange(1, k + 1), (n, 1)), axis=1)
    if kind.info != "generation":
        return rng.integers(2, size=(n, 1)) * (kind.info == "direction")
    rest = {"ail": rng.integers(3, size=(n, 1))}.get(kind.name, np.empty((n, 0), int))
    rest = rest if kind.n_founders else rng.integers(1, 4, size=(n, k))
    return np.hstack([rng.integers(3, 12, size=(n, 1)), rest])


def bred(name, n=24, per_chromosome=20, seed=1, chromosomes=("1", "2"), has_x=False, unknown=0.0):
    rng, kind = np.random.default_rng(seed), CROSS_TYPES[name]
    k, x = kind.n_founders or 5, ["X"] * (has_x and name not in WITHOUT_X)
    places = [np.sort(rng.uniform(1, 60, per_chromosome)).round(3) for _ in [*chromosomes, *x]]
    markers = pd.DataFrame(
        {"chrom": np.repeat([*chromosomes, *x], per_chromosome), "cM": np.concatenate(places)}
    )
    markers["position"] = (2e6 * markers["cM"]).round().astype(int)
    markers["name"] = [f"m{number}" for number in range(len(markers))]
    alleles = parents_alleles(len(markers))
    if not kind.has_parents_codes:
        alleles = crosses.alleles_of(rng.permutation(crosses.draw_splits(len(markers), k, rng)))
    male = rng.random(n) < 0.5 * (bool(x) and not kind.is_inbred)
    breeding = Breeding(kind, k, _info(kind, k, n, rng), male)
    founders = np.concatenate(crosses.breed(breeding, places, rng), axis=1)
    single = np.outer(markers["chrom"] == "X", male)
    founders[1][single] = founders[0][single]
    dosages = crosses.dosages_of(crosses.splits_of(alleles, rng), founders)
    calls = crosses.genotype(dosages, 0.005, 0.05, rng)
    if name == "bc":
        calls[(calls == CALL_B) & ~single] = CALL_H
    calls[single & (calls == CALL_H)] = CALL_A
    if not kind.has_parents_codes:
        alleles[rng.random(alleles.shape) < unknown] = UNKNOWN
    names = list(string.ascii_uppercase[:k])
    return Bred(Cross("", kind, names, markers, alleles, x), breeding, calls, founders)
