"""The cis stage: traits go to the workers by stretch, and the false discovery rate chooses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from gwfm.pipeline.core.batches import filled, grouped
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, content_key, missing
from gwfm.pipeline.expression.windows import CisWindow
from gwfm.pipeline.run.kinship import SHARE_CORES_ABOVE
from gwfm.pipeline.run.scan import whole_scan_item
from gwfm.pipeline.run.search import Search, read_searches, search_items, store_findings
from gwfm.pipeline.run.workspace import Segment, Trait, Workspace
from gwfm.signals.windows import q_values
from gwfm.store.runs.results import Row

# A task has the windows that start within so many genotypes. Those at its end reach into the next
# stretch, which is read again, so a stretch should be several windows long.
_GENOTYPES_IN_A_STRETCH = 2**23
_FEWEST_ROWS = 2048
_TRAITS_PER_TASK = 400
SHORT_OF_THE_RATE = "its window passes alone, but not at the false discovery rate of all traits"


@dataclass(frozen=True)
class CisRules:
    alpha: float
    seed: int
    publish: bool


@dataclass(frozen=True)
class CisTrait:
    """`key` names its stored search."""

    trait: Trait
    window: CisWindow
    key: str

    def store(self, space: Workspace, content: Row, cis_p: float) -> None:
        """Several signals make one locus, so that they can agree on a gene."""
        window, signals = self.window, content["signals"]
        place = {"chrom": window.chrom, "window_start": window.start, "window_end": window.end}
        content["row"] |= {"cis_p": cis_p, "q_value": cis_p, **place}
        for name, outermost in (("first", min), ("start", min), ("last", max), ("end", max)):
            bound = outermost((signal[name] for signal in signals), default=0)
            for signal in signals:
                signal[name] = bound
        store_findings(space, self.trait, self.key, content)


ScanStretch = Callable[[Segment, list[CisTrait], CisRules], None]
"""Scans traits that share a basis, and stores each one's search."""


def search_windows(
    space: Workspace,
    stages: Stages,
    scan: ScanStretch,
    windows: Mapping[str, CisWindow],
    genes: Mapping[str, Row],
    rules: CisRules,
    traits: Sequence[Trait],
) -> list[Search]:
    method = space.survey_key, rules.alpha, rules.seed
    placed = [CisTrait(t, windows[t.name], content_key(asdict(t), method)) for t in traits]
    placed_in_order = sorted(placed, key=lambda each: each.window.rows.start)
    segments = space.segments()
    size = max(_GENOTYPES_IN_A_STRETCH // space.store.n_samples, _FEWEST_ROWS)

    def stretch(each: CisTrait) -> tuple[Segment, str, int]:
        start = each.window.rows.start
        return next(s for s in segments if start in s.rows), each.trait.samples_key, start // size

    def items(batch: list[CisTrait]) -> list[Item]:
        published = [whole_scan_item(space, each.trait) for each in batch if rules.publish]
        return published + [i for each in batch for i in search_items(space, each.trait, each.key)]

    batches = [
        (segment, batch)
        for (segment, _, _), group in grouped(placed_in_order, stretch).items()
        for batch in filled(group, lambda _: 1 / _TRAITS_PER_TASK)
    ]
    # Last digits depend on a batch's shape, so one that was cut short is scored whole again.
    tasks = [partial(scan, *each, rules) for each in missing(batches, lambda each: items(each[1]))]
    is_large = max(trait.n_basis for trait in traits) > SHARE_CORES_ABOVE
    stages.run("Cis scan", tasks, share_cores=is_large)
    searches = read_searches(space, [each.key for each in placed])
    rates = q_values(np.array([search.row["cis_p"] for search in searches]))
    return [
        replace(
            search,
            row={**search.row, "q_value": q, **genes[search.trait.name]},
            signals=search.signals if q <= rules.alpha else [],
        )
        for search, q in zip(searches, rates.tolist(), strict=True)
    ]
