"""The stages that read a file of statistics and match it to the panel."""

from collections import Counter
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

from gwfm.lmm.wald import log_p, p_value
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, missing
from gwfm.pipeline.run.scan import write_dataset
from gwfm.pipeline.statistics.matching import Match, Matcher, count_matches, is_tested
from gwfm.pipeline.statistics.placing import place_statistics
from gwfm.pipeline.statistics.sites import (
    VARIANT_COLUMNS,
    MatchedSites,
    SiteBlock,
    block_item,
    read_block,
    write_block,
)
from gwfm.store.folder import Folder
from gwfm.store.genotypes.reader import GenotypeStore
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import ASSOCIATIONS, EXCLUDED

BLOCK_ROWS = 65_536
_LABELS = pa.array([kind.label for kind in Match])


def sort_statistics(
    stages: Stages, shelf: Folder, key: str, url: str, store: GenotypeStore
) -> tuple[tuple[SiteBlock, ...], int | None]:
    """The stored blocks, and the sample size that the file gives."""

    def stored() -> tuple[tuple[SiteBlock, ...], int | None]:
        content = shelf.read_json(f"{key}.json")
        return tuple(SiteBlock(*block) for block in content["blocks"]), content["n_samples"]

    is_begun = shelf.exists(f"{key}.json")
    if not is_begun or missing(stored()[0], lambda block: [block_item(shelf, key, block)]):
        # Workers need not see the user's file.
        stages.run_here("Statistics", partial(_sort, shelf, key, url, store))
    return stored()


def _sort(shelf: Folder, key: str, url: str, store: GenotypeStore) -> None:
    placed, blocks = place_statistics(url, store), []
    positions = placed.table["position"].to_numpy()[placed.order]
    bounds = pairwise([0, *accumulate(placed.counts.values()), len(positions)])
    for chrom, (first, end) in zip([*placed.counts, None], bounds, strict=True):
        own, cuts = positions[first:end], np.arange(0, end - first, BLOCK_ROWS)
        # Variants at one position stay together, so that duplicates are seen.
        cuts = np.unique(np.searchsorted(own, own[cuts])) if chrom else cuts
        for start, stop in pairwise([*(first + cuts).tolist(), end]):
            blocks.append(SiteBlock(chrom, start, stop, *positions[[start, stop - 1]].tolist()))
            write_block(block_item(shelf, key, blocks[-1]), placed.rows(start, stop))
    shelf.write_json(f"{key}.json", {"blocks": blocks, "n_samples": placed.n_samples})


def match_statistics(
    stages: Stages, sites: MatchedSites, sorted_key: str, matcher: Matcher
) -> Counter[str]:
    """Returns the counts of all blocks together."""
    pending = missing(sites.blocks, lambda block: [sites.item(block), _counts_item(sites, block)])
    tasks = [
        partial(
            _match,
            matcher,
            block.chrom,
            block_item(sites.shelf, sorted_key, block),
            sites.item(block),
            _counts_item(sites, block),
        )
        for block in pending
    ]
    stages.run("Matching", tasks)
    total: Counter[str] = Counter()
    for counts in sites.shelf.read_all_json([_counts_item(sites, b).name for b in sites.blocks]):
        total.update(counts)
    return total


def _counts_item(sites: MatchedSites, block: SiteBlock) -> Item:
    return Item(sites.shelf, sites.item(block).name.replace(".parquet", ".json"))


def _match(matcher: Matcher, chrom: str | None, source: Item, target: Item, counts: Item) -> None:
    matched = matcher.match(read_block(source), chrom)
    write_block(target, matched)
    counts.folder.write_json(counts.name, count_matches(matched, chrom, matcher.store))


def list_statistics(stages: Stages, folder: RunFolder, sites: MatchedSites, trait: str) -> None:
    """Write the datasets that tell users what became of each variant."""
    datasets = [folder / ASSOCIATIONS, folder / EXCLUDED]
    items = map(sites.item, sites.blocks)
    pending = missing(items, lambda item: [Item(dataset, item.name) for dataset in datasets])
    stages.run("Listing", [partial(_list, folder, item, trait) for item in pending])


def _list(folder: RunFolder, item: Item, trait: str) -> None:
    table = read_block(item)
    flags = is_tested(table["match"].to_numpy())
    kept, lost = table.filter(flags), table.filter(~flags)
    z, sizes = kept["z"].to_numpy(), kept["n"].to_numpy()
    wald = z * np.sqrt((sizes - 2) / np.maximum(sizes - 1 - z * z, 1e-6 * sizes))
    columns = {
        "frequency": kept["frequency"],
        "z": wald.astype(np.float32),
        "p": p_value(log_p(wald, max(int(sizes.max(initial=0)) - 2, 1))),
        "n": kept["n"],
        "match": _LABELS.take(kept["match"]),
        "is_indel": kept["is_indel"],
    }
    write_dataset(folder / ASSOCIATIONS, item.name, trait, kept.select(VARIANT_COLUMNS), columns)
    columns = {"frequency": lost["frequency"], "reason": _LABELS.take(lost["match"])}
    write_dataset(folder / EXCLUDED, item.name, trait, lost.select(VARIANT_COLUMNS), columns)
