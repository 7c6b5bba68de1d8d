"""The scan and the search of a cross. One task does both, as it holds the rotated positions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import ndtri_exp

from gwfm.arrays import Floats
from gwfm.haplotypes.null import NullTails
from gwfm.haplotypes.scan import Profile, scan_positions
from gwfm.haplotypes.search import Peak, QtlSearch, RotatedStretch
from gwfm.lmm.filters import Verdict
from gwfm.lmm.model import TraitModel
from gwfm.lmm.reml import without_kinship
from gwfm.lmm.wald import p_value
from gwfm.pipeline.core.batches import filled, grouped
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, content_key, missing
from gwfm.pipeline.crosses.workspace import CrossWorkspace
from gwfm.pipeline.run import near_misses
from gwfm.pipeline.run.kinship import SHARE_CORES_ABOVE
from gwfm.pipeline.run.scan import whole_scan_item, write_dataset
from gwfm.pipeline.run.search import Search, read_searches, search_items, store_search
from gwfm.pipeline.run.trait_summary import trait_row
from gwfm.pipeline.run.workspace import WHOLE_GENOME, Segment, Trait
from gwfm.store.genotypes.source import in_unit
from gwfm.store.runs.results import Row

NORMAL_DF = 10**9
"""A p-value is handed on as the normal score that has it, with these degrees of freedom."""
_TRAITS_PER_TASK, _FEWEST_TASKS = 128, 2
# Below this many values in a scan, traits on different samples share a task.
_VALUES_PER_TASK = 3e7
_DOUBTED = "a locus with --loco, but the trait's many small effects could explain it"


@dataclass(frozen=True)
class Rules:
    """With `may_doubt`, a peak must also pass against a polygenic background that is evident."""

    may_doubt: bool
    alpha: float
    seed: int
    publish: bool


def search_cross(
    space: CrossWorkspace, stages: Stages, traits: Sequence[Trait], rules: Rules
) -> list[Search]:
    def items(trait: Trait) -> list[Item]:
        published = [whole_scan_item(space, trait)] if rules.publish and not trait.sites else []
        return [*search_items(space, trait, _key(space, trait, rules)), *published]

    def share(group: list[Trait]) -> float:
        return len(group) * group[0].n_basis * space.sites.n_variants / _VALUES_PER_TASK

    pending = missing(traits, items)
    most = min(_TRAITS_PER_TASK, math.ceil(len(pending) / _FEWEST_TASKS))
    groups = [
        batch
        for group in grouped(pending, lambda trait: trait.samples_key).values()
        for batch in filled(group, lambda _: 1 / (most + 0.5))
    ]
    tasks = [partial(_search_groups, space, batch, rules) for batch in filled(groups, share)]
    is_large = max(trait.n_basis for trait in traits) > SHARE_CORES_ABOVE
    stages.run("Scan and locus search", tasks, share_cores=is_large)
    return read_searches(space, [_key(space, trait, rules) for trait in traits])


def _key(space: CrossWorkspace, trait: Trait, rules: Rules) -> str:
    return content_key(asdict(trait), space.survey_key, rules.alpha, rules.seed, rules.may_doubt)


def _search_groups(space: CrossWorkspace, groups: list[list[Trait]], rules: Rules) -> None:
    segments = [segment for segment in space.segments() if segment.rows]
    for traits in groups:
        rotated = [space.rotated_effects(s.rows, space.basis(traits[0], s)) for s in segments]
        tails = NullTails(rotated, rules.seed)
        for trait in traits:
            stretches = [
                _stretch(space, trait, segment, rows)
                for segment, rows in zip(segments, rotated, strict=True)
            ]
            _search(space, trait, dict(zip(segments, stretches, strict=True)), tails, rules)


def _stretch(space: CrossWorkspace, trait: Trait, segment: Segment, rows: Floats) -> RotatedStretch:
    chromosomes = [own for own in space.sites.chromosomes.values() if own.start in segment.rows]
    h = space.fit(trait, segment)["h"]
    return RotatedStretch(segment.rows.start, rows, chromosomes, space.rotated(trait, segment), h)


def _search(
    space: CrossWorkspace,
    trait: Trait,
    stretches: dict[Segment, RotatedStretch],
    tails: NullTails,
    rules: Rules,
) -> None:
    own = list(stretches.values())
    samples = own[0].trait.basis.samples
    # A chromosome that is left out has no background, so its null is noise given the others.
    tail = tails.of([each.trait for each in own], float(np.median([each.h for each in own])))
    search = QtlSearch(
        own,
        lambda position: space.effects(range(position, position + 1), samples)[0],
        tail,
        rules.alpha * trait.alpha_share,
        rules.seed,
    )
    search.run()
    fit, rank = (np.hstack([getattr(p, name) for p in search.scan]) for name in ("fit", "rank"))
    scan = Profile(fit, rank, trait.df)
    log_p = scan.log_p
    if rules.publish and not trait.sites:
        publish_profile(space, trait, range(space.sites.n_variants), scan, log_p)
    fitted_h, above = {segment.name: each.h for segment, each in stretches.items()}, search.qtls
    if space.loco and search.qtls:
        whole = space.rotated(trait, WHOLE_GENOME)
        above, fitted_h[WHOLE_GENOME.name] = search.weigh_background(whole, rules.may_doubt)
    signals = [_describe(space, search, q) | {"needs_loco": q not in above} for q in search.qtls]
    verdicts = np.where(scan.rank > 0, Verdict.TESTED, Verdict.COLLINEAR)
    threshold = math.exp(search.log_threshold)
    scores = normal_scores(log_p), NORMAL_DF
    content = {
        "row": trait_row(space, trait, *scores, verdicts, space.sites.position, threshold, []),
        "signals": signals,
        "h": fitted_h,
        "near_misses": _near_misses(space, search, own),
    }
    codes = np.vstack([np.empty((0, trait.n_basis)), *(qtl.codes for qtl in search.qtls)])
    store_search(space, trait, _key(space, trait, rules), content, codes)


def normal_scores(log_p: Floats) -> Floats:
    return np.asarray(-ndtri_exp(log_p - math.log(2)))


def _describe(space: CrossWorkspace, search: QtlSearch, qtl: Peak) -> Row:
    """A QTL near a chromosome's last marker may lie beyond it, so its locus goes on there."""
    sites = space.sites
    span = search.span(qtl, sites.centimorgans, sites.position)
    start, end = sites.position[[span[0], span[-1]]].tolist()
    length = max(end - start, 1)
    return {
        "lead": qtl.position,
        "first": span[0],
        "last": span[-1],
        "chrom": sites.variants(qtl.position, qtl.position + 1)["chrom"][0].as_py(),
        "start": max(start - length, 1) if span[0] == qtl.chromosome[0] else start,
        "end": end + length // 2 if span[-1] == qtl.chromosome[-1] else end,
        "log_p": qtl.log_p,
        "explained": qtl.explained,
        "rivals": {},
        "n_codes": len(qtl.codes),
    }


def _near_misses(
    space: CrossWorkspace, search: QtlSearch, stretches: list[RotatedStretch]
) -> list[Row]:
    found = {qtl.position: (qtl.log_p, near_misses.OUTSIDE) for qtl in search.qtls}
    found |= {qtl.position: (qtl.log_p, _DOUBTED) for qtl in search.doubted}
    limit = search.log_threshold
    for peak in search.last_peaks:
        if peak.plain_log_p < limit + math.log(near_misses.CLOSE_FACTOR):
            reason = near_misses.SHAPE if peak.plain_log_p < limit else near_misses.CLOSE
            reason = near_misses.FURTHER if peak.log_p < limit else reason
            found[peak.position] = peak.plain_log_p, reason
    if len(space.sites.founders) == 2 and space.survey.kinship == "genome":
        found.update(_without_background(search, stretches))
    return [near_misses.peak_row(space.sites, row, *found[row]) for row in sorted(found)]


def _without_background(
    search: QtlSearch, stretches: list[RotatedStretch]
) -> Iterator[tuple[int, tuple[float, str]]]:
    """The chromosomes with no QTL on which R/qtl's scan, which has no kinship, would report one."""
    for stretch in stretches:
        model = TraitModel.of(stretch.trait, without_kinship(stretch.trait).h)
        profile = scan_positions(stretch.rows, model)
        for chromosome in stretch.chromosomes:
            best, log_p = profile.part(chromosome, stretch.start).best()
            if log_p < search.log_threshold and all(
                q.chromosome != chromosome for q in search.qtls
            ):
                yield chromosome[best], (log_p, near_misses.BACKGROUND)


def publish_profile(
    space: CrossWorkspace, trait: Trait, rows: range, scan: Profile, log_p: Floats
) -> None:
    sites, own = space.sites, slice(rows.start, rows.stop)
    table = sites.variants(rows.start, rows.stop)
    table = table.set_column(
        2, "position", pa.array(in_unit(sites.position[own], space.store.unit))
    )
    columns = {
        "centimorgans": sites.centimorgans[own],
        "lod": scan.lod(trait.n_lines).astype(np.float32),
        "df": scan.rank.astype(np.int8),
        "p": p_value(log_p),
    }
    item = whole_scan_item(space, trait)
    write_dataset(item.folder, item.name, trait.name, table, columns)
