"""How much of each variant's probability goes to each gene."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from gwfm.arrays import Floats, Ints
from gwfm.finemapping import fitted
from gwfm.finemapping.genes.location import Locations, Tagging, locate_signals, measure_tagging
from gwfm.finemapping.genes.neighbours import Transcripts, agreed, enriched
from gwfm.finemapping.genes.territories import Territories, find_territories
from gwfm.finemapping.ld import UnitVectors
from gwfm.jit import kernel

SCALES_COVERED = 6.0
LEAST_EVIDENCE = 1e-12
SMALLEST_SHARE = 1e-4
VARIANTS_PER_BATCH = 256
_MOST_GENES_IF_DENSE = 300


@dataclass(frozen=True)
class GeneShares:
    """`shares` (variants, len(genes)) has a column for each gene that gets anything."""

    genes: Ints
    shares: Floats
    nearest_counts: Ints
    reach: float | None = None


def assign_genes(
    method: Literal["spread", "nearest"],
    positions: Ints,
    gene_starts: Ints,
    gene_ends: Ints,
    ld: UnitVectors,
    z: Floats,
    transcripts: Transcripts | None = None,
) -> GeneShares:
    """Share the sorted variants of a locus among the genes of its chromosome.

    Given their `transcripts`, `spread` lets a variant act on neighbours too.
    """
    if len(gene_starts) == 0:
        return GeneShares(np.empty(0, int), np.empty((len(positions), 0)), np.empty(0, int))
    territories = find_territories(gene_starts, gene_ends, int(positions[-1]))
    nearest = territories.nearest(positions)
    counts = np.bincount(nearest.indices, minlength=len(gene_starts))
    if method == "nearest":
        named = np.flatnonzero(counts)
        return GeneShares(named, nearest[:, named].toarray(), counts[named])
    locations, tagging = locate(positions, ld.rows, z)
    genes, shares = spread(positions, territories, locations, tagging, transcripts)
    return GeneShares(genes, shares, counts[genes], tagging.reach)


def locate(positions: Ints, rows: Floats, z: Floats) -> tuple[Locations, Tagging]:
    # LD changes along a long locus, and what matters is how it tags near the signal.
    first = min(
        int(np.argmax(np.abs(z))) - fitted.TAGGING_MARKERS // 2, len(z) - fitted.TAGGING_MARKERS
    )
    around_lead = slice(max(first, 0), max(first, 0) + fitted.TAGGING_MARKERS)
    tagging = measure_tagging(positions[around_lead], rows[around_lead])
    return locate_signals(positions, rows, z, tagging.reach), tagging


def mapped_shares(
    variant_index: Ints, gene_index: Ints, weight: Floats, n_variants: int
) -> GeneShares:
    """Shares from a user's map, given as one (variant, gene, weight) for each link.

    A variant whose weights sum to more than 1 is scaled down to 1. What is missing from 1 lies
    outside every gene.
    """
    genes, columns = np.unique(gene_index, return_inverse=True)
    shares = np.zeros((n_variants, len(genes)))
    np.maximum.at(shares, (variant_index, columns), weight)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1.0)
    return GeneShares(genes, shares, np.count_nonzero(shares, axis=0))


def spread(
    positions: Ints,
    territories: Territories,
    locations: Locations,
    tagging: Tagging,
    transcripts: Transcripts | None,
) -> tuple[Ints, Floats]:
    """share(v, g), for a causal variant that v only tags, integrated over g's territory from

        prior(x) * exp(-|x - x_v| / scale) * evidence(x, the signal of v).

    The exponential is integrated exactly. Where markers tag poorly the evidence can mislead, so a
    part of each share goes by distance alone. Among dense markers, x is often v itself.
    """
    scale = fitted.SCALE_IN_REACHES * tagging.reach
    doubt = fitted.DOUBT_PER_UNTAGGED * tagging.untagged
    limits = np.array([-SCALES_COVERED, SCALES_COVERED]) * scale
    cells = territories.refined(locations.knots, *(positions[[0, -1]] + limits))
    middles = (cells.edges[:-1] + cells.edges[1:]) / 2
    owners = vstack([cells.owners, territories.nearest(positions)], format="csr")
    targets = csr_array(owners.multiply(territories.prior_densities()))
    prior, resolution = targets.sum(axis=1), 0.0
    if transcripts is not None:
        resolution = transcripts.resolution(tagging)
        odds = transcripts.odds(np.append(middles, positions))
        targets = csr_array(targets + odds.multiply(resolution * prior[:, None]))
    itself = fitted.MARKER_IS_THE_CAUSE * resolution
    genes = np.unique(targets.indices)
    # The prior goes through the same sums as the genes, as a last column.
    targets = hstack([targets[:, genes], csr_array(prior[:, None])], format="csr")
    evidence = locations.evidence_at(middles) + LEAST_EVIDENCE

    shares: Floats = np.empty((len(positions), len(genes)))
    enrichment = np.empty(len(positions))
    for start in range(0, len(positions), VARIANTS_PER_BATCH):
        batch = slice(start, start + VARIANTS_PER_BATCH)
        first, last = cells.pieces_between(*(positions[batch][[0, -1]] + limits))
        masses = np.zeros((2, len(positions[batch]), last - first))
        edges, rows = cells.edges[first : last + 1] / scale, evidence[:, first:last].copy()
        _integrate(positions[batch] / scale, edges, rows, locations.signal[batch], masses)
        own = targets[first:last]
        # A dense product is several times quicker, unless the genes are very many.
        matrix = own.toarray() if len(genes) <= _MOST_GENES_IF_DENSE else own
        here = itself * targets[len(middles) + start : len(middles) + batch.stop].toarray()
        by_distance, by_both = (here + (1 - itself) * (mass @ matrix) for mass in masses)
        shares[batch] = doubt * _normalised(by_distance[:, :-1])
        shares[batch] += (1 - doubt) * _normalised(by_both[:, :-1])
        enrichment[batch] = by_both[:, :-1].sum(axis=1) / by_both[:, -1]
    if transcripts is not None:
        shares = enriched(shares, enrichment, locations.signal, locations.posteriors)
        shares = agreed(shares, locations.signal, locations.posteriors, resolution)
    kept = shares.max(axis=0) > SMALLEST_SHARE
    return genes[kept], _normalised(shares[:, kept])


@kernel()
def _integrate(places: Floats, edges: Floats, evidence: Floats, signal: Ints, out: Floats) -> None:
    """Each place's mass of exp(-distance) in each piece, without and with its signal's evidence.

    Either sums to 1. From one edge to the next the exponential shrinks by a known factor.
    """
    steps, floor = np.exp(edges[:-1] - edges[1:]), np.exp(-SCALES_COVERED)
    near, supported = out[0], out[1]
    for row, place in enumerate(places):
        home = min(max(np.searchsorted(edges, place) - 1, 0), len(steps) - 1)
        left = max(np.exp(-abs(place - edges[home])), floor)
        right = max(np.exp(-abs(edges[home + 1] - place)), floor)
        near[row, home], first, last = 2 - left - right, home, home
        while left > floor and first > 0:
            first -= 1
            further = max(left * steps[first], floor)
            near[row, first], left = left - further, further
        while right > floor and last < len(steps) - 1:
            last += 1
            further = max(right * steps[last], floor)
            near[row, last], right = right - further, further
        weights, total = evidence[signal[row]], 0.0
        for piece in range(first, last + 1):
            total += near[row, piece] * weights[piece]
        to_near, to_supported = 1 / (2 - left - right), 1 / total
        for piece in range(first, last + 1):
            supported[row, piece] = near[row, piece] * weights[piece] * to_supported
            near[row, piece] *= to_near


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
