"""`gwfm run`: from genotypes to the genome-wide table of causal genes."""

import logging
from dataclasses import asdict
from typing import Unpack

from gwfm.config.keywords import RunKeywords
from gwfm.config.load import ConfigPath, load_settings
from gwfm.config.run import RunSettings
from gwfm.pipeline.core.annotations import save_annotations
from gwfm.pipeline.core.execution import Execution, execute
from gwfm.pipeline.core.losses import announce_losses
from gwfm.pipeline.core.stages import Progress
from gwfm.pipeline.core.study import provide_store
from gwfm.pipeline.core.work import content_key
from gwfm.pipeline.crosses.mapping import map_cross
from gwfm.pipeline.crosses.positions import open_positions
from gwfm.pipeline.expression.mapping import map_in_cis
from gwfm.pipeline.run.choices import announce_choices, large_study_choice
from gwfm.pipeline.run.designs import store_designs
from gwfm.pipeline.run.ending import Found, conclude
from gwfm.pipeline.run.inputs import Inputs, place_inputs, read_inputs, require_a_trait
from gwfm.pipeline.run.mapping import map_genotypes
from gwfm.pipeline.run.models import decompose_kinships, fit_models
from gwfm.pipeline.run.plan import Plan, make_plan
from gwfm.pipeline.run.result import RunResult
from gwfm.pipeline.run.scan import remove_other_scans
from gwfm.pipeline.run.tables import OUTPUTS, SUMMARIES, is_published
from gwfm.pipeline.run.workspace import forget_bases
from gwfm.pipeline.statistics.api import plan_statistics, run_statistics
from gwfm.store.runs.folder import WORK, RunFolder
from gwfm.store.runs.results import INDEX
from gwfm.version import __version__

log = logging.getLogger(__name__)

# Rough costs of the work that holds the GIL, which decide between threads and processes.
_PYTHON_SECONDS_A_TRAIT = 0.03
_PYTHON_SECONDS_A_TEST = 2e-7


def run(
    config: ConfigPath | RunSettings | None = None,
    *,
    progress: Progress | None = None,
    **settings: Unpack[RunKeywords],
) -> RunResult:
    """Scan the genome, find loci and fine-map them to genes, writing the results to `out`.

    Keywords are named as the flags are, and override `config`, a TOML file or a `RunSettings`.
    Repeating a call does only the work that is missing. Raises `InputError` for unusable input,
    and `GwfmError` if any locus is left without a result.
    """
    checked = load_settings(RunSettings, "run", config, settings)
    with execute("run", checked.out, OUTPUTS, checked.cluster, progress) as execution:
        if checked.statistics is not None:
            run_statistics(execution, checked)
            return RunResult(checked.out)
        inputs = read_inputs(checked)
        execution.stages.tasks_at_once = make_plan(checked, inputs).tasks_at_once
        execution.begin(checked.model_dump(mode="json"), inputs.fingerprints)
        try:
            _run_stages(execution, checked, inputs)
        finally:
            forget_bases()
            open_positions.cache_clear()
    return RunResult(checked.out)


def plan(config: ConfigPath | RunSettings | None = None, **settings: Unpack[RunKeywords]) -> Plan:
    """Check the inputs of `run` and say what it would do, writing nothing."""
    checked = load_settings(RunSettings, "run", config, settings)
    RunFolder(checked.out).earlier_record("run", OUTPUTS)
    if checked.statistics is not None:
        return plan_statistics(checked)
    return make_plan(checked, read_inputs(checked))


def _run_stages(execution: Execution, settings: RunSettings, inputs: Inputs) -> None:
    folder, stages = execution.folder, execution.stages
    store = provide_store(execution, settings, inputs.genotypes)
    annotations, regions = place_inputs(settings, inputs, store)
    n_tests = store.n_variants if inputs.places is None else 0
    seconds_a_trait = _PYTHON_SECONDS_A_TRAIT + _PYTHON_SECONDS_A_TEST * n_tests
    stages.expect(len(inputs.designs) * seconds_a_trait)
    mapping = (map_cross if inputs.is_cross else map_genotypes)(execution, settings, inputs, store)
    designs = inputs.designs
    if inputs.places is not None:
        mapping = map_in_cis(mapping, stages, settings, inputs.places, annotations.genes)
        designs = {name: own for name, own in designs.items() if name in (mapping.scopes or ())}
    space = mapping.space
    stages.expect(len(inputs.designs) * _PYTHON_SECONDS_A_TRAIT * (len(space.segments()) - 1))
    annotation_keys = save_annotations(space.shelf("annotations"), annotations)
    shared = stages.items_in_use if mapping.fits_as_it_scans else None
    traits, unusable = store_designs(space, designs, mapping.direction, mapping.scopes, shared)
    unusable = inputs.unusable | unusable
    require_a_trait(len(traits), unusable)
    choices = [*mapping.choices, *large_study_choice(space, traits)]
    decisions = announce_choices(space.survey, traits, unusable, choices)
    decisions["kinship_summary"] = space.rank if any(map(space.has_excess, traits)) else None
    decisions["has_genetic_margin"] = any(map(space.has_margin, traits))
    decisions["losses"] = announce_losses(inputs.counts, store, annotations)
    execution.record |= {"survey": space.survey_key, **decisions, **mapping.facts}
    identity = {
        "version": __version__,
        "genotypes": store.digest,
        "kinship": space.kinship_key,
        **annotation_keys,
        **settings.affecting("loci"),
        "loco": space.loco,
        "unit": store.unit,
        **mapping.identity,
    }
    keys = [trait.key for trait in traits]
    results_key = content_key(identity, list(map(asdict, traits)), repr(regions), decisions)
    if inputs.places is not None:
        results_key = content_key(results_key, inputs.places.to_csv())
    if not is_published(execution, results_key, settings.report):
        execution.discard([*SUMMARIES, f"{WORK}/{INDEX}"])
    remove_other_scans(folder, keys)
    prepare = decompose_kinships if mapping.fits_as_it_scans else fit_models
    prepare(space, stages, traits, settings.kinship_file)
    searches = mapping.search(traits)
    execution.record["counts"] = inputs.counts
    found = Found(space, searches, regions, mapping.source, identity, annotation_keys)
    in_use = [space.kinship_key, *(trait.design_name for trait in traits)]
    conclude(execution, settings, found, results_key, in_use)
