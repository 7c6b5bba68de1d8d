"""The probability of each edge between a variant and an outcome, averaged over models."""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.graphical.averaged.edge_prior import EdgePrior
from gwfm.graphical.averaged.model_sampler import EMPTY, Candidates, sample_models
from gwfm.graphical.people import Target
from gwfm.graphical.regression import Regression, through_mode
from gwfm.random_bits import new_stream

PROXY_R2 = 0.6
MOST_SLOTS = 400
_STEPWISE_SWEEPS, _BURN_IN = 4, 10
_LOG_LENIENCE = 2.5
# A large problem gets fewer sweeps than were asked for, down to a fifth of them.
_OPERATIONS_PER_SWEEP, _LEAST_SHARE = 1e6, 0.2


@dataclass(frozen=True)
class Edges:
    """One outcome's candidates. `leader` indexes the most probable member of each one's group."""

    loci: Ints
    probability: Floats
    leader: Ints
    gene_probability: Floats

    @property
    def group_probability(self) -> Floats:
        sums = np.bincount(self.leader, self.probability, len(self.leader))
        return np.minimum(sums[self.leader], 1)

    @property
    def selected(self) -> Flags:
        return np.asarray(
            (self.leader == np.arange(len(self.leader))) & (self.group_probability > 0.5)
        )


def stepwise(
    target: Target, dosage: Floats, genes: Ints, prior: EdgePrior
) -> tuple[Candidates, Ints]:
    """A locally best set of the variants in `dosage` (variants, the target's people).

    Score tests overstate rare variants, so a logistic model is first approximated anew, at a set
    that holds every variant with a chance.
    """
    candidates = _candidates(target.null, dosage, genes, prior)
    if target.binary:
        hopeful = _best_set(candidates._replace(log_first=candidates.log_first + _LOG_LENIENCE))
        refitted = through_mode(target.null, dosage[hopeful], prior.precision(True))
        candidates = _candidates(refitted, dosage, genes, prior)
    return candidates, _best_set(candidates)


def average_models(
    target: Target,
    loci: Ints,
    dosage: Floats,
    genes: Ints,
    prior: EdgePrior,
    sweeps: int,
    rng: np.random.Generator,
) -> Edges:
    """`dosage` and `genes` are those of `loci`."""
    if len(loci) == 0:
        return Edges(loci, np.zeros(0), loci, np.zeros(0))
    candidates, chosen = stepwise(target, dosage, genes, prior)
    count = len(dosage)
    slots = np.full(min(count, _most_slots(candidates), 2 * len(chosen) + 8), EMPTY)
    slots[: len(chosen)] = chosen
    stream = new_stream(rng)
    # The burn-in also finds how many slots it takes for some always to be empty.
    while True:
        visited = sample_models(candidates, slots, _BURN_IN, stream)[1]
        fullest = int((visited != EMPTY).sum(axis=1).max(initial=0))
        needed = min(count, _most_slots(candidates), fullest + 4 + int(3 * np.sqrt(fullest)))
        extra = max(needed - len(slots), 0)
        slots = np.append(visited[-1], np.full(extra, EMPTY))
        if not extra:
            break
    affordable = _OPERATIONS_PER_SWEEP / (1 + count * fullest * (fullest + 40))
    sweeps = int(sweeps * np.clip(affordable, _LEAST_SHARE, 1))
    probability, visited = sample_models(candidates, slots, sweeps, stream)
    # Variants with the same carriers and gene differ only by sampling noise.
    twins = np.unique(first_identical(dosage) * len(prior.size) + genes, return_inverse=True)[1]
    probability = (np.bincount(twins, probability) / np.bincount(twins))[twins]
    leader = _group(probability, candidates.gram)
    return Edges(loci, probability, leader, _gene_probability(probability, visited, genes))


def first_identical(dosage: Floats) -> Ints:
    """For each variant, the first with the same carriers, whichever allele is counted."""
    first: dict[bytes, int] = {}
    excess = dosage.sum(axis=1, dtype=float) - dosage.shape[1]
    is_major = (excess > 0) | ((excess == 0) & (dosage[:, 0] > 1))
    minor = (2 - row if flip else row for row, flip in zip(dosage, is_major, strict=True))
    return np.array(
        [first.setdefault(row.tobytes(), index) for index, row in enumerate(minor)], int
    )


def _candidates(model: Regression, dosage: Floats, genes: Ints, prior: EdgePrior) -> Candidates:
    projected = model.project(dosage)
    present, gene = np.unique(genes, return_inverse=True)
    return Candidates(
        gram=projected @ projected.T,
        score=projected @ model.residual,
        total=0.0 if model.binary else float(model.residual @ model.residual),
        df=model.df,
        precision=prior.precision(model.binary),
        gene=gene,
        log_first=np.log(prior.first_odds(present)),
        log_further=np.log(prior.further_odds(present)),
    )


def _most_slots(candidates: Candidates) -> int:
    return min(MOST_SLOTS, max(candidates.df // 4, 1))


def _best_set(candidates: Candidates) -> Ints:
    slots = np.full(min(len(candidates.score), _most_slots(candidates)), EMPTY)
    last = sample_models(candidates, slots, _STEPWISE_SWEEPS, None)[1][-1]
    return np.asarray(last[last != EMPTY])


def _group(probability: Floats, gram: Floats) -> Ints:
    """Join each variant to a more probable proxy, unless the two are probably both needed."""
    leader = np.full(len(probability), -1)
    information = np.diag(gram)
    for variant in np.argsort(-probability, kind="stable"):
        if leader[variant] < 0:
            proxy = gram[variant] ** 2 > PROXY_R2 * information[variant] * information
            stands_in = probability + probability[variant] < 1.5
            leader[(leader < 0) & proxy & stands_in] = leader[variant] = variant
    return leader


def _gene_probability(probability: Floats, visited: Ints, genes: Ints) -> Floats:
    """The probability that each variant's gene has any edge.

    The share of sweeps that hit a gene is precise near 1. Near 0 it is better to divide the gene's
    summed probability by its mean number of variants in those sweeps. The two are blended.
    """
    present, gene = np.unique(genes, return_inverse=True)
    count = len(present)
    sweep, slot = np.nonzero(visited != EMPTY)
    hit = gene[visited[sweep, slot]]
    with_any = np.bincount(np.unique(sweep * count + hit) % count, minlength=count)
    share = with_any / len(visited)
    ratio = (
        np.bincount(gene, probability) * (with_any + 1) / (np.bincount(hit, minlength=count) + 1)
    )
    lowest = np.zeros(count)
    np.maximum.at(lowest, gene, probability)
    return np.asarray(np.clip(share**2 + (1 - share) * ratio, lowest, 1)[gene])
