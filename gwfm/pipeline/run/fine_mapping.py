"""The fine-mapping stage: loci go to the workers in batches, and each writes its own results."""

import logging
from collections.abc import Mapping
from functools import partial

from gwfm.config.run import RunSettings
from gwfm.errors import GwfmError
from gwfm.finemapping.compile import compile_kernels
from gwfm.pipeline.core.annotations import load_annotations
from gwfm.pipeline.core.batches import filled
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, missing
from gwfm.pipeline.run import gene_posterior
from gwfm.pipeline.run.loci import Locus
from gwfm.pipeline.run.locus_source import LocusSource
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import Results

log = logging.getLogger(__name__)

# A batch has enough work to hide a task's overhead, in variants, and a locus costs at least
# _LOCUS_OVERHEAD. Small runs use smaller batches, so that every worker gets some.
_VARIANTS_PER_TASK = 8000
_LOCUS_OVERHEAD = 200
_MIN_TASKS = 32


def fine_map(
    folder: RunFolder,
    stages: Stages,
    source: LocusSource,
    loci: Mapping[str, Locus],
    annotation_keys: dict[str, str],
    settings: RunSettings,
) -> dict[str, str]:
    """Fine-map the loci, by key, that have no result yet. Returns the error of each that failed."""
    shelf = Results(folder).loci
    pending = missing(loci.items(), lambda item: [Item(shelf, f"{item[0]}.json")])
    log.info("Fine-mapping %d loci, of %d", len(pending), len(loci))
    if pending:
        stages.compile(compile_kernels)
    capacity = min(_VARIANTS_PER_TASK, sum(_cost(locus) for _, locus in pending) / _MIN_TASKS)
    pending.sort(key=lambda item: item[1].trait.samples_key)
    batches = list(filled(pending, lambda item: _cost(item[1]) / capacity))
    batches.sort(key=lambda batch: -max(len(locus.rows) for _, locus in batch))
    # Workers need none of the long lists among the settings.
    brief = settings.model_copy(update={"trait": (), "covariate": (), "genotypes": ()})
    work = partial(_fine_map_batch, folder, source, annotation_keys, brief)
    failures, lost = stages.run_batches("Fine-mapping", work, batches)
    errors = {key: error for batch in failures for key, error in batch.items()}
    return errors | {key: "its worker died, most likely for lack of memory" for key, _ in lost}


def _cost(locus: Locus) -> int:
    return _LOCUS_OVERHEAD + len(locus.rows)


def _fine_map_batch(
    folder: RunFolder,
    source: LocusSource,
    annotation_keys: dict[str, str],
    settings: RunSettings,
    batch: list[tuple[str, Locus]],
) -> dict[str, str]:
    annotations = load_annotations(folder.work / "annotations", **annotation_keys)
    errors = {}
    for key, locus in sorted(batch, key=lambda item: item[1].search_key):
        try:
            whitened = source.whiten(locus, annotations, settings)
            result = gene_posterior.locus_result(locus, whitened, annotations, settings)
            Results(folder).write_locus(key, result)
        except Exception as error:
            # Whatever went wrong, it must not cost the other loci.
            errors[key] = str(error) if isinstance(error, GwfmError) else repr(error)
    return errors
