"""`gwfm graph`: what depends directly on what, among outcomes, covariates and variants."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

from gwfm.cluster.memory import available_memory
from gwfm.config.graph import GraphSettings
from gwfm.config.keywords import GraphKeywords
from gwfm.config.load import ConfigPath, load_settings
from gwfm.errors import InputError
from gwfm.graphical.averaged.averaged_stages import MOST_CANDIDATES
from gwfm.graphical.compile import compile_kernels
from gwfm.pipeline.core.annotations import (
    Annotations,
    annotate_store,
    require_genotyped,
    save_annotations,
)
from gwfm.pipeline.core.execution import Execution, execute
from gwfm.pipeline.core.losses import announce_losses
from gwfm.pipeline.core.stages import Progress
from gwfm.pipeline.core.study import provide_store
from gwfm.pipeline.core.work import Item, content_key
from gwfm.pipeline.graph import phasing as graph_phasing, tables as graph_tables
from gwfm.pipeline.graph.conclusion import conclude
from gwfm.pipeline.graph.inputs import GraphInputs, read_inputs
from gwfm.pipeline.graph.phasing import HAPLOTYPES, Chromosome
from gwfm.pipeline.graph.pruning import prune_chromosomes
from gwfm.pipeline.graph.result import GraphResult
from gwfm.pipeline.graph.study import make_study
from gwfm.pipeline.graph.work import Work, load_study, save_study
from gwfm.pipeline.report.stage import GRAPH_FIGURE, write_report
from gwfm.reporting.graph_page import graph_source
from gwfm.store.folder import Folder
from gwfm.store.genotypes.reader import GenotypeStore
from gwfm.store.runs.folder import REPORT, RunFolder

log = logging.getLogger(__name__)

OUTPUTS = (*graph_tables.OUTPUTS, HAPLOTYPES, REPORT, GRAPH_FIGURE)
_INFLATION_WORTH_A_WARNING = 1.3
_TASK_BYTES, _BYTES_PER_CALL, _BYTES_PER_CANDIDATE = 2e8, 2, 32


def graph(
    config: ConfigPath | GraphSettings | None = None,
    *,
    progress: Progress | None = None,
    **settings: Unpack[GraphKeywords],
) -> GraphResult:
    """Fit a graphical model of outcomes, covariates and variants, writing the results to `out`.

    Keywords are named as the flags are, and override `config`, a TOML file or a `GraphSettings`.
    Repeating a call does only the work that is missing. Raises `InputError` for unusable input.
    """
    checked = load_settings(GraphSettings, "graph", config, settings)
    with execute("graph", checked.out, OUTPUTS, checked.cluster, progress) as execution:
        inputs = _read(checked)
        execution.begin(checked.model_dump(mode="json"), inputs.fingerprints)
        try:
            _run_stages(execution, checked, inputs)
        finally:
            load_study.cache_clear()
    return GraphResult(checked.out)


def plan(
    config: ConfigPath | GraphSettings | None = None, **settings: Unpack[GraphKeywords]
) -> str:
    """Check the inputs of `graph` and say what it would do, writing nothing."""
    checked = load_settings(GraphSettings, "graph", config, settings)
    RunFolder(checked.out).earlier_record("graph", OUTPUTS)
    inputs = _read(checked)
    genotypes, phenotypes = inputs.genotypes, inputs.phenotypes
    variants = "counted on import" if genotypes.n_variants is None else f"{genotypes.n_variants:,}"
    outcomes = (f"{o.name} ({'binary' if o.binary else 'continuous'})" for o in phenotypes.outcomes)
    lines = {
        "People": f"{genotypes.samples.count:,} genotyped",
        "Variants": variants + (f"; {len(inputs.variants):,} listed" if inputs.variants else ""),
        "Outcomes": ", ".join(outcomes),
        "Covariates": ", ".join(each.name for each in phenotypes.covariates) or "none",
        "Population": checked.population or "inferred from the genotypes",
        "Phase": "as given" if checked.phased else "inferred",
        "Scoring": checked.scoring,
    }
    return "\n".join(f"{name:<12}{text}" for name, text in lines.items())


def _read(settings: GraphSettings) -> GraphInputs:
    if settings.cache is not None and Folder(settings.cache).is_file():
        raise InputError(f"--cache {settings.cache} is a file. Give a folder.")
    return read_inputs(settings)


def _run_stages(execution: Execution, settings: GraphSettings, inputs: GraphInputs) -> None:
    folder, stages = execution.folder, execution.stages
    store = provide_store(execution, settings, inputs.genotypes)
    annotations = _place(settings, inputs, store)
    execution.record["losses"] = announce_losses(inputs.phenotypes.counts, store, annotations)
    own = folder.work / "graph"
    work = Work(settings, store.url, Folder(settings.cache) if settings.cache else own, own)
    stages.tasks_at_once = _tasks_that_fit(store) if settings.cluster.is_local else None
    stages.compile(compile_kernels)
    ancestry = graph_phasing.find_ancestry(work, stages, inputs.phenotypes.population)
    phased = graph_phasing.phase(work, stages, ancestry, inputs.variants, inputs.genotypes.files)
    chromosomes, counts = _count_loci(settings, store, phased)
    linkages: Sequence[Item | None] = [None] * len(chromosomes)
    if settings.scoring == "averaged":
        linkages = graph_phasing.fit_linkages(work, stages, chromosomes, ancestry)
    study = save_study(
        own, make_study(work, inputs.phenotypes, ancestry.read(), annotations, chromosomes)
    )
    prunings = prune_chromosomes(work, stages, study, chromosomes, linkages)
    genes_key = save_annotations(own, annotations)["genes"]
    rules = settings.affecting("conclusion")
    key = content_key([each.refined.name for each in prunings], genes_key, rules)
    facts = _published_facts(execution, settings, key)
    if facts is None:
        execution.discard(OUTPUTS)
        task = partial(conclude, work, study, genes_key, prunings, Folder(folder.url))
        facts = stages.run("Stage 4, the whole genome", [task])[0]
        if settings.write_vcf:
            write = partial(graph_phasing.write_vcf, work, Folder(folder.url), chromosomes)
            stages.run("Writing haplotypes", [write])
    facts["counts"] = {**inputs.phenotypes.counts, **counts, **facts["counts"]}
    _log_findings(facts)
    execution.record |= facts
    if settings.report:
        write_report(execution, graph_source)
    execution.keep_only([study.name, genes_key])
    execution.finish(results_key=key)


def _tasks_that_fit(store: GenotypeStore) -> int:
    longest = max(map(len, store.chromosomes.values()))
    per_person = _BYTES_PER_CALL * longest + _BYTES_PER_CANDIDATE * min(longest, MOST_CANDIDATES)
    return max(int(available_memory() // (_TASK_BYTES + per_person * store.n_samples)), 1)


def _place(settings: GraphSettings, inputs: GraphInputs, store: GenotypeStore) -> Annotations:
    if inputs.variants is not None:
        require_genotyped(inputs.variants, str(settings.variants), store)
    pathway = None if inputs.pathway is None else (inputs.pathway, str(settings.pathway_genes))
    return annotate_store(store, inputs.annotation, candidates=pathway)


def _count_loci(
    settings: GraphSettings, store: GenotypeStore, phased: Sequence[Chromosome]
) -> tuple[list[Chromosome], dict[str, int]]:
    """The chromosomes that have a locus, and the counts so far."""
    stored = [chromosome.phased.read() for chromosome in phased]
    chromosomes = [each for each, own in zip(phased, stored, strict=True) if len(own["loci"])]
    if not chromosomes:
        raise InputError(
            f"{settings.variants or settings.genotypes[0]}: no variant both has a position and "
            "differs between people. Check the genotypes and any --variants list."
        )
    counts = {
        "variants": store.n_variants,
        "variants analysed": sum(len(own["loci"]) for own in stored),
        "calls doubted in phasing": sum(int(own["doubted_calls"]) for own in stored),
    }
    return chromosomes, counts


def _published_facts(
    execution: Execution, settings: GraphSettings, key: str
) -> dict[str, Any] | None:
    """What an earlier command recorded, if it left these very results, whole."""
    names = [*graph_tables.OUTPUTS, *([HAPLOTYPES] if settings.write_vcf else [])]
    if execution.earlier is None or not execution.has_published(key, names):
        return None
    return {name: execution.earlier[name] for name in ("outcomes", "expected_causal", "counts")}


def _log_findings(facts: dict[str, Any]) -> None:
    log.info("Counts: %s", ", ".join(f"{count} {name}" for name, count in facts["counts"].items()))
    if facts["expected_causal"] is not None:
        log.info(
            "The prior expects %.3g causal variants for each outcome", facts["expected_causal"]
        )
    for outcome in facts["outcomes"]:
        log.info("%(name)s: %(selected)d variants selected, in %(people)d people", outcome)
        if outcome["crowded"]:
            log.warning(
                "%(name)s has more variants with evidence than one model can weigh, so the weakest "
                "were left out. Analyse fewer at a time with --variants",
                outcome,
            )
        if (outcome["inflation"] or 0) > _INFLATION_WORTH_A_WARNING:
            log.warning(
                "%(name)s: common variants' statistics are inflated by %(inflation).2f, through "
                "many true effects, long LD or relatedness. For related samples use `gwfm run`",
                outcome,
            )
