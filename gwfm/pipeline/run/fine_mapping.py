"""The fine-mapping stage: loci go to the workers in batches, and each writes its own results."""

import logging
import threading
from collections.abc import Mapping
from functools import partial

from gwfm.config.run import RunSettings
from gwfm.errors import GwfmError
from gwfm.pipeline.batches import filled, grouped
from gwfm.pipeline.run.annotations import load_annotations
from gwfm.pipeline.run.loci import Locus
from gwfm.pipeline.run.whitening import Whitener
from gwfm.pipeline.run.workspace import Workspace
from gwfm.pipeline.stages import Stages
from gwfm.store.results import Results

log = logging.getLogger(__name__)

# A batch has enough work to hide a task's overhead, in variants, and a locus costs at least
# _LOCUS_OVERHEAD. Small runs use smaller batches, so that every worker gets some.
_VARIANTS_PER_TASK = 8000
_LOCUS_OVERHEAD = 200
_MIN_TASKS = 32
# Two threads that import the same libraries can each see the other's half-made modules.
_LOADING = threading.Lock()


def fine_map(
    space: Workspace,
    stages: Stages,
    loci: Mapping[str, Locus],
    annotation_keys: dict[str, str],
    settings: RunSettings,
) -> dict[str, str]:
    """Fine-map the loci, by key, that have no result yet. Returns the error of each that failed."""
    finished = Results(space.folder).finished_keys()
    pending = [(key, locus) for key, locus in loci.items() if key not in finished]
    log.info("Fine-mapping %d loci, of %d", len(pending), len(loci))
    if pending:
        with _LOADING:
            from gwfm.finemapping.compile import compile_kernels, is_compiled

        stages.compile(compile_kernels, cached=is_compiled())
    capacity = min(_VARIANTS_PER_TASK, sum(_cost(locus) for _, locus in pending) / _MIN_TASKS)
    pending.sort(key=lambda item: item[1].trait.samples_key)
    batches = list(filled(pending, lambda item: _cost(item[1]) / capacity))
    batches.sort(key=lambda batch: -max(len(locus.rows) for _, locus in batch))
    # Workers need none of the long lists among the settings.
    brief = settings.model_copy(update={"trait": (), "covariate": (), "genotypes": ()})
    work = partial(_fine_map_batch, space, annotation_keys, brief)
    failures, lost = stages.run_batches("Fine-mapping", work, batches)
    errors = {key: error for batch in failures for key, error in batch.items()}
    return errors | {key: "its worker died, most likely for lack of memory" for key, _ in lost}


def load_kernels() -> None:
    """Only from numba's cache: compiling is a stage of its own, which the user is shown."""
    with _LOADING:
        from gwfm.finemapping.compile import compile_kernels, is_compiled

        if is_compiled():
            compile_kernels()


def _cost(locus: Locus) -> int:
    return _LOCUS_OVERHEAD + len(locus.rows)


def _fine_map_batch(
    space: Workspace,
    annotation_keys: dict[str, str],
    settings: RunSettings,
    batch: list[tuple[str, Locus]],
) -> dict[str, str]:
    from gwfm.pipeline.run.gene_posterior import locus_result

    annotations = load_annotations(space.shelf("annotations"), **annotation_keys)
    errors = {}
    for (trait, search_key), loci in grouped(
        batch, lambda i: (i[1].trait, i[1].search_key)
    ).items():
        whitener = Whitener(space, trait, search_key)
        for key, locus in loci:
            try:
                result = locus_result(locus, whitener.whiten(locus), annotations, settings)
                Results(space.folder).write_locus(key, result)
            except Exception as error:
                # Whatever went wrong, it must not cost the other loci.
                errors[key] = str(error) if isinstance(error, GwfmError) else repr(error)
    return errors
