"""Large related panels and their traits, bred a chromosome at a time.

A herd descends from a closed population of 200, and has paternal half-sib families of 250.
The people are of three populations and their mixtures, and half of them are
in families of two parents and three children. A third of all sites are never genotyped, and every
site has its share in the polygenic background. Recombination varies along the genome, and so LD.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
import pandas as pd

from gwfm.arrays import Floats, Ints
from gwfm.simulation.genome import Genome, draw_genes

BACKGROUND = 0.3
"""The polygenic share of every trait's variance."""
_CHROMOSOME_BASES, _MARKERS_A_MORGAN = 100_000_000, 700
_CLOSED_SIZE, _CLOSED_GENERATIONS, _HALF_SIBS = 200, 100, 250
_POPULATIONS, _ANCIENT_HAPLOTYPES, _CUTS_IN_A_MORGAN = 3, 24, 100.0
_SITES_AT_ONE_RATE = 25
_PLINK_CODES = np.array([0b11, 0b10, 0b00], np.uint8)


@dataclass(frozen=True)
class Traits:
    """`loci` is the number of QTLs of each trait, each with about its chi-square in `strengths`.

    Traits that are `rare` are 0/1, with 1% of cases.
    """

    loci: list[int]
    rare: list[bool]
    strengths: list[float]


@numba.njit(cache=True)
def _mosaics(
    sources: Ints, choices: Ints, morgans: Floats, cuts: float, rng: np.random.Generator
) -> Ints:
    """Each row of `choices` gives a haplotype, which draws among those sources at each cut."""
    made = np.empty((len(choices), len(morgans)), np.int8)
    for row in range(len(choices)):
        start = 0
        while start < len(morgans):
            stop = np.searchsorted(morgans, morgans[start] + rng.exponential(1 / cuts), "right")
            source = choices[row, int(rng.random() * choices.shape[1])]
            for site in range(start, stop):
                made[row, site] = sources[source, site]
            start = stop
    return made


def _children(parents: Ints, pairs: Ints, morgans: Floats, rng: np.random.Generator) -> Ints:
    """An individual's haplotypes are neighbouring rows. Two draws a Morgan make one crossover."""
    return _mosaics(parents, 2 * pairs.reshape(-1, 1) + np.arange(2), morgans, 2.0, rng)


def _herd(n: int, morgans: Floats, rng: np.random.Generator) -> Ints:
    pedigree, frequency = np.random.default_rng(1), rng.uniform(0.2, 0.8, len(morgans))
    stock = (rng.random((2 * _CLOSED_SIZE, len(morgans))) < frequency).view(np.int8)
    n_sires, n_dams = -(-n // _HALF_SIBS), n // 2
    for size in [_CLOSED_SIZE] * _CLOSED_GENERATIONS + [n_sires + n_dams]:
        stock = _children(stock, pedigree.integers(_CLOSED_SIZE, size=(size, 2)), morgans, rng)
    sires, dams = np.arange(n) // _HALF_SIBS, n_sires + pedigree.integers(n_dams, size=n)
    return _children(stock, np.column_stack([sires, dams]), morgans, rng)


def _people(n: int, morgans: Floats, rng: np.random.Generator) -> Ints:
    pedigree, n_families = np.random.default_rng(1), n // 10
    frequency = rng.beta(0.8, 0.8, len(morgans)) * 0.9 + 0.05
    ancient = (rng.random((_ANCIENT_HAPLOTYPES, len(morgans))) < frequency).view(np.int8)
    # Each population favours its own ancient haplotypes, and some people have two populations.
    pools = np.array([pedigree.choice(len(ancient), 32) for _ in range(_POPULATIONS)])
    homes = pedigree.integers(_POPULATIONS, size=(n - 3 * n_families, 2))
    homes[:, 1] = np.where(pedigree.random(len(homes)) < 0.2, homes[:, 1], homes[:, 0])
    choices = np.repeat(pools[homes].reshape(len(homes), -1), 2, axis=0)
    unrelated = _mosaics(ancient, choices, morgans, _CUTS_IN_A_MORGAN, rng)
    pairs = np.repeat(np.arange(2 * n_families).reshape(-1, 2), 3, axis=0)
    return np.vstack([unrelated, _children(unrelated, pairs, morgans, rng)])


BREEDERS = {"herd": _herd, "people": _people}


def _chromosomes(kind: str, n: int, count: int, n_sites: int, seed: int) -> Iterator[Ints]:
    rng = np.random.default_rng(seed)
    for _ in range(count):
        rates = np.repeat(rng.lognormal(0, 1, n_sites), _SITES_AT_ONE_RATE)[:n_sites]
        strands = BREEDERS[kind](n, np.cumsum(rates) / rates.sum(), rng)
        yield strands[::2] + strands[1::2]


def _packed(dosages: Ints) -> bytes:
    codes = _PLINK_CODES[dosages]
    quads = codes[::4] | codes[1::4] << 2 | codes[2::4] << 4 | codes[3::4] << 6
    return np.ascontiguousarray(quads.T).tobytes()


def _standardised_sum(dosages: Ints, effects: Floats) -> Floats:
    frequency = dosages.mean(axis=0, dtype=np.float32) / 2
    scales = np.where(
        abs(frequency - 0.5) < 0.49, (2 * frequency * (1 - frequency) + 1e-9) ** -0.5, 0
    )
    weights = (effects * scales[:, None]).astype(np.float32)
    blocks = np.array_split(dosages, 1 + len(dosages) // 2048)
    return np.vstack([block.astype(np.float32) @ weights for block in blocks])


def write_study(folder: Path, kind: str, n: int, m: int, traits: Traits, seed: int = 1) -> None:
    """panel.bed, traits.tsv, genes.bed and truth.tsv. `n` is a multiple of 4."""
    rng, count = np.random.default_rng(seed), min(max(m // _MARKERS_A_MORGAN, 2), 25)
    n_sites = m // count * 3 // 2
    genes = draw_genes(Genome(count, _CHROMOSOME_BASES, 800), rng)
    names = [f"t{number}" for number in range(len(traits.loci))]
    homes = [rng.choice(count, loci, replace=False) for loci in traits.loci]
    background, major = np.zeros((2, n, len(names)), np.float32)
    truth, bim = [], []
    with (folder / "panel.bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for number, dosages in enumerate(_chromosomes(kind, n, count, n_sites, seed)):
            chrom, own = str(number + 1), genes[genes["chrom"] == str(number + 1)]
            positions = 1 + np.sort(rng.choice(_CHROMOSOME_BASES, n_sites, replace=False))
            is_typed = rng.permutation(n_sites) < m // count
            bed.write(_packed(dosages.compress(is_typed, axis=1)))
            bim += [f"{chrom}\tv{chrom}_{at}\t0\t{at}\tA\tC\n" for at in positions[is_typed]]
            background += _standardised_sum(dosages, rng.standard_normal((n_sites, len(names))))
            host = np.maximum(np.searchsorted(own["start"], positions, side="right") - 1, 0)
            in_gene = (own["start"].to_numpy()[host] <= positions) & (
                positions <= own["end"].to_numpy()[host]
            )
            eligible = np.flatnonzero(in_gene & (abs(dosages.mean(axis=0) - 1) < 0.9))
            for trait in (t for t, home in enumerate(homes) if number in home):
                site = rng.choice(eligible)
                major[:, trait] += dosages[:, site] / dosages[:, site].std()
                gene = own["gene_id"].iloc[host[site]]
                truth.append((names[trait], chrom, positions[site], gene, is_typed[site]))
    background *= np.sqrt(BACKGROUND) / background.std(axis=0)
    values = background + np.sqrt(1 - BACKGROUND) * rng.standard_normal(background.shape)
    values += major * np.sqrt(np.divide(traits.strengths, n))
    values = np.where(traits.rare, values > np.quantile(values, 0.99, axis=0), values)
    ids = [f"s{index}" for index in range(n)]
    table = pd.DataFrame(values, columns=names)
    table = pd.concat([pd.DataFrame({"FID": ids, "IID": ids}), table], axis=1)
    table.to_csv(folder / "traits.tsv", sep="\t", index=False, float_format="%.5g")
    (folder / "panel.bim").write_text("".join(bim))
    (folder / "panel.fam").write_text("".join(f"{name} {name} 0 0 0 -9\n" for name in ids))
    bounds = genes.assign(start=genes["start"] - 1)[["chrom", "start", "end", "gene"]]
    bounds.to_csv(folder / "genes.bed", sep="\t", index=False, header=False)
    columns = ["trait", "chrom", "position", "gene_id", "genotyped"]
    pd.DataFrame(truth, columns=columns).to_csv(folder / "truth.tsv", sep="\t", index=False)
