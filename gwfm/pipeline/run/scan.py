"""The scan stage: every variant against every trait, and the Parquet files of its results."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gwfm.arrays import Flags
from gwfm.lmm.filters import Verdict
from gwfm.lmm.scan import Scanner, Scores
from gwfm.lmm.wald import effects
from gwfm.pipeline.core.batches import filled, grouped, reads
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, missing
from gwfm.pipeline.run.kinship import SHARE_CORES_ABOVE
from gwfm.pipeline.run.workspace import Segment, Trait, Workspace, block_name
from gwfm.store.folder import Folder
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import ASSOCIATIONS, EXCLUDED

SCORES_PER_TASK = 4_000_000
"""Traits times variants that one task holds in memory."""
# Traits share a task's rotation of the genotypes until their covariates cost as much as two more.
_PROBES_PER_SAMPLE = 2
# With few samples, rotating is cheap beside writing each trait's results, and smaller tasks keep
# all workers busy to the end. Larger panels get one trait a task for this many pairs of samples.
_TRAITS_PER_TASK = 100
_PAIRS_PER_TRAIT = 10_000
# A scan keeps a single-precision copy of each model, and not the model itself.
_PROBES_FOR_A_MODEL = 4
_REPEATED_COLUMNS = ["trait", "chrom", "effect_allele", "other_allele", "reason"]
_REASONS = pa.array([verdict.label for verdict in Verdict])


def scan_genome(space: Workspace, stages: Stages, traits: Sequence[Trait], publish: bool) -> None:
    """With `publish`, users get the statistics as well as the later stages."""

    def items(trait: Trait, block: range) -> list[Item]:
        datasets = (ASSOCIATIONS, EXCLUDED) if publish and not trait.sites else ()
        name = f"{block_name(trait, block)}.parquet"
        return [space.scan_item(trait, block), *(Item(space.folder / d, name) for d in datasets)]

    blocks = [(segment, block) for segment in space.segments() for block in space.blocks(segment)]
    pending = set(missing(product(traits, [b for _, b in blocks]), lambda pair: items(*pair)))
    # Last digits depend on a batch's shape, so one that was cut short is scored whole again.
    tasks = [
        partial(_scan, space, batch, wanted, segment, block, publish)
        for group in grouped(traits, lambda trait: trait.samples_key).values()
        for segment, block in blocks
        for batch in filled(group, partial(_share, block))
        if (wanted := [i for i, trait in enumerate(batch) if (trait, block) in pending])
    ]
    largest = max(trait.n_basis for trait in traits)
    stages.run("Scan", tasks, share_cores=largest > SHARE_CORES_ABOVE)


def remove_other_scans(folder: RunFolder, trait_keys: Iterable[str]) -> None:
    """Leave only these traits in the Parquet datasets, which are read as a whole."""
    current = set(trait_keys)
    for dataset in (folder / ASSOCIATIONS, folder / EXCLUDED):
        for name in dataset.names():
            if (key := scan_file_key(name)) is not None and key not in current:
                dataset.remove(name)


def scan_file_key(name: str) -> str | None:
    """The trait key in the name of one of our Parquet files; None for any other file."""
    match = re.fullmatch(r"([0-9a-f]{20})-\d{10}\.parquet", name)
    return match[1] if match else None


def _share(block: range, trait: Trait) -> float:
    probes = 1 + trait.n_basis - trait.df
    most_traits = max(_TRAITS_PER_TASK, trait.n_basis**2 / _PAIRS_PER_TRAIT)
    by_probes = probes / (_PROBES_PER_SAMPLE * trait.n_basis)
    return max(
        len(block) / SCORES_PER_TASK,
        by_probes,
        1 / most_traits,
        trait.memory_share / _PROBES_FOR_A_MODEL,
    )


def _scan(
    space: Workspace,
    traits: list[Trait],
    wanted: list[int],
    segment: Segment,
    block: range,
    publish: bool,
) -> None:
    """Only the traits at the indices `wanted` are written."""
    store = space.store
    models = (space.model(trait, segment) for trait in traits)
    scanner = Scanner(models, space.filters, len(block))
    pieces = reads(block, store.n_samples)
    scores = Scores.joined([scanner.scan(space.dosages(p.start, p.stop)) for p in pieces])
    variants = store.variants(block.start, block.stop) if publish else None
    for index in wanted:
        trait, scale = traits[index], scanner.scales[index]
        name = block_name(trait, block)
        if variants is not None and not trait.sites:
            _publish(space.folder, f"{name}.parquet", trait.name, variants, scores[index], scale)
        space.scan_item(trait, block).write(**vars(scores[index]))


def _publish(
    folder: RunFolder,
    name: str,
    trait: str,
    variants: pa.Table,
    scores: Scores,
    scale: tuple[int, float],
) -> None:
    def write(dataset: str, rows: Flags, **columns: object) -> None:
        count = np.count_nonzero(rows)
        chosen = variants.filter(rows) if 0 < count < len(rows) else variants.slice(0, count)
        columns = {"frequency": scores.frequency[rows], **columns}
        write_dataset(folder / dataset, name, trait, chosen, columns)

    tested = scores.verdict == Verdict.TESTED
    fit = effects(scores.z[tested], scores.information[tested], *scale)
    write(ASSOCIATIONS, tested, beta=fit.beta, se=fit.se, z=fit.z.astype(np.float32), p=fit.p)
    write(EXCLUDED, ~tested, reason=_REASONS.take(scores.verdict[~tested]))


def whole_scan_item(space: Workspace, trait: Trait) -> Item:
    """The published tests of a trait that is not scanned in blocks."""
    return Item(space.folder / ASSOCIATIONS, f"{block_name(trait, range(0))}.parquet")


def write_dataset(
    dataset: Folder, name: str, trait: str, variants: pa.Table, columns: Mapping[str, object]
) -> None:
    labels = pa.array([trait], pa.string())
    label = pa.DictionaryArray.from_arrays(np.zeros(len(variants), np.int8), labels)
    described = dict(zip(variants.column_names, variants.columns, strict=True))
    with dataset.writer(name) as handle:
        pq.write_table(
            pa.table({"trait": label, **described, **columns}),
            handle,
            use_dictionary=_REPEATED_COLUMNS,
            write_statistics=["trait", "p"],
            store_schema=False,
        )
