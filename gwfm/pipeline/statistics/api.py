"""The stages of a run on summary statistics."""

import logging
from collections.abc import Iterator
from dataclasses import asdict

from gwfm.cluster.memory import available_memory
from gwfm.config.run import RunSettings
from gwfm.errors import InputError
from gwfm.lmm.filters import Filters
from gwfm.pipeline.core.annotations import Annotations, require_known_variants, save_annotations
from gwfm.pipeline.core.execution import Execution
from gwfm.pipeline.core.study import provide_store
from gwfm.pipeline.core.work import content_key, file_key
from gwfm.pipeline.run.ending import Found, conclude
from gwfm.pipeline.run.inputs import place_inputs
from gwfm.pipeline.run.plan import Plan
from gwfm.pipeline.run.scan import remove_other_scans
from gwfm.pipeline.run.search import Search
from gwfm.pipeline.run.tables import SUMMARIES, is_published
from gwfm.pipeline.run.workspace import Trait
from gwfm.pipeline.statistics.matching import Matcher, describe_matches, require_overlap
from gwfm.pipeline.statistics.panel_loci import PanelLoci
from gwfm.pipeline.statistics.placing import study_size
from gwfm.pipeline.statistics.preparing import list_statistics, match_statistics, sort_statistics
from gwfm.pipeline.statistics.searching import search_statistics
from gwfm.pipeline.statistics.sites import SHELF, MatchedSites, StatisticsWorkspace, read_block
from gwfm.pipeline.statistics.study import SummaryStudy, read_summary_study
from gwfm.store.runs.folder import WORK
from gwfm.store.runs.results import INDEX
from gwfm.version import __version__

log = logging.getLogger(__name__)

# A task holds a block of statistics, or copies of a locus's genotypes in double precision.
_TASK_BYTES, _BYTES_A_SAMPLE = 500_000_000, 250_000
_SIZEABLE = 0.2
_PYTHON_SECONDS_A_SIGNAL = 0.1


class StatisticsPlan(Plan):
    """Its genotyped samples and its variants are the panel's."""

    def __str__(self) -> str:
        changed = {
            "Samples": f"{self.n_samples:,} in the study, {self.n_genotyped:,} in the panel",
        }
        if self.n_variants is not None:
            changed["Variants"] = f"{self.n_variants:,} in the panel"
        lines = (line.split(maxsplit=1) for line in super().__str__().splitlines())
        return "\n".join(f"{name:<10}{changed.get(name, text)}" for name, text in lines)


def plan_statistics(settings: RunSettings) -> Plan:
    return _plan(settings, read_summary_study(settings))


def _plan(settings: RunSettings, study: SummaryStudy) -> Plan:
    inputs, size = study.inputs, study.inputs.genotypes.samples.count
    plan = StatisticsPlan(
        n_genotyped=size,
        n_samples=study.n_samples,
        n_variants=inputs.genotypes.n_variants,
        n_genes=len(inputs.annotation.genes) if inputs.annotation else 0,
        n_regions=None if inputs.regions is None else len(inputs.regions),
        samples_by_trait={study.trait: study.n_samples},
        task_bytes=_TASK_BYTES + _BYTES_A_SAMPLE * size,
        available_bytes=available_memory() if settings.cluster.is_local else None,
    )
    if plan.tasks_at_once is not None and plan.tasks_at_once < 1:
        raise InputError(
            f"{settings.reference[0]}: a panel of {size:,} needs about {plan.task_bytes / 1e9:.1f} "
            "GB, which this machine does not allow. Use fewer of its samples, or more memory."
        )
    return plan


def run_statistics(execution: Execution, settings: RunSettings) -> None:
    study = read_summary_study(settings)
    folder, stages, shelf = execution.folder, execution.stages, execution.folder.work / SHELF
    stages.tasks_at_once = _plan(settings, study).tasks_at_once
    execution.begin(settings.model_dump(mode="json"), study.inputs.fingerprints)
    # Lists of variants are checked below, as they name them as the statistics do.
    of_panel = {"genotypes": settings.reference, "gene_map": None, "priors": None}
    as_genotypes = settings.model_copy(update=of_panel)
    store = provide_store(execution, as_genotypes, study.inputs.genotypes)
    annotations, regions = place_inputs(as_genotypes, study.inputs, store)

    sorted_key = content_key(file_key(study.url), store.digest)
    blocks, file_size = sort_statistics(stages, shelf, sorted_key, study.url, store)
    size = study_size(settings.samples, file_size, study.url)
    filters = Filters(settings.min_maf, settings.min_carriers, settings.max_missing)
    key = content_key(study.trait, sorted_key, size, asdict(filters))
    sites = MatchedSites(shelf, key, tuple(store.chromosomes), blocks)
    matcher = Matcher(study.url, store, size, file_size, filters)
    counts = match_statistics(stages, sites, sorted_key, matcher)
    require_overlap(counts, study.url, settings.reference[0])
    _require_listed_variants(settings, annotations, sites)

    space = StatisticsWorkspace(folder, store.url, "none", filters, False, None, sites)
    annotation_keys = save_annotations(space.shelf("annotations"), annotations)
    identity = {
        "version": __version__,
        "genotypes": store.digest,
        "kinship": "none",
        "statistics": True,
        **annotation_keys,
        **settings.affecting("loci"),
        "loco": False,
        "unit": store.unit,
    }
    results_key = content_key(identity, key, repr(regions))
    if not is_published(execution, results_key, settings.report):
        execution.discard([*SUMMARIES, f"{WORK}/{INDEX}"])
    remove_other_scans(folder, [key])
    if settings.associations:
        list_statistics(stages, folder, sites, study.trait)
    trait = Trait(study.trait, key, key, size, store.n_samples, 1, (size, size, 1))
    search = search_statistics(space, stages, trait, settings.alpha, matcher.may_be_own, counts)
    choices = [f"{study.trait}: {describe_matches(counts)}", *_trust(search)]
    losses = list(_losses(study, search))
    for level, sentences in ((logging.INFO, choices), (logging.WARNING, losses)):
        for sentence in sentences:
            log.log(level, "%s", sentence)
    execution.record |= {"counts": study.inputs.counts, "choices": choices, "losses": losses}
    stages.expect(_PYTHON_SECONDS_A_SIGNAL * len(regions or search.signals))
    source = PanelLoci(space, search.row["panel_error"], matcher.may_be_own)
    found = Found(space, [search], regions, source, identity, annotation_keys)
    conclude(execution, settings, found, results_key, [sorted_key, key])


def _require_listed_variants(
    settings: RunSettings, annotations: Annotations, sites: MatchedSites
) -> None:
    lists = ((settings.gene_map, annotations.links), (settings.priors, annotations.priors))
    for source, table in lists:
        if source is not None and table is not None:
            ids = (read_block(sites.item(block), ["variant"])["variant"] for block in sites.blocks)
            require_known_variants(table["variant"].tolist(), source, ids, str(settings.statistics))


def _trust(search: Search) -> Iterator[str]:
    row = search.row
    subject = f"{row['trait']}: The panel of {row['panel_samples']:,}"
    if search.signals and not row["panel_error"]:
        yield f"{subject} fits the statistics as the study's own genotypes would."
    elif search.signals:
        yield (
            f"{subject} fits the statistics as well as {row['effective_panel_samples']:,} samples "
            "of the study's own population would, and the sets allow for that."
        )


def _losses(study: SummaryStudy, search: Search) -> Iterator[str]:
    row = search.row
    if not study.has_alleles:
        yield (
            f"{study.trait}: The statistics name no alleles, so each sign is taken to be that of "
            "the panel's effect allele."
        )
    usable = row["n_tested"] + row["n_unplaced"]
    if (lost := usable - row["n_with_ld"]) > _SIZEABLE * usable:
        yield f"{study.trait}: {lost:,} of the {usable:,} variants have no LD in the panel."
