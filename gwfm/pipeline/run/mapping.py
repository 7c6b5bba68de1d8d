"""What differs between kinds of study: what is scanned, and where a locus's z and LD come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gwfm.arrays import Floats, Ints
from gwfm.config.run import RunSettings
from gwfm.io.samples.kinship import kinship_files
from gwfm.lmm.filters import Filters
from gwfm.lmm.spaces import Spaces
from gwfm.pipeline.core.execution import Execution
from gwfm.pipeline.core.work import content_key, file_key
from gwfm.pipeline.run.choices import kinship_choice
from gwfm.pipeline.run.genotype_loci import GenotypeLoci
from gwfm.pipeline.run.inputs import Inputs
from gwfm.pipeline.run.locus_source import LocusSource
from gwfm.pipeline.run.scan import scan_genome
from gwfm.pipeline.run.search import Search, search_genome
from gwfm.pipeline.run.survey import SURVEYS, Kinship
from gwfm.pipeline.run.survey_stage import Request, survey_panel
from gwfm.pipeline.run.workspace import Trait, Workspace, block_variants
from gwfm.store.genotypes.reader import GenotypeStore
from gwfm.store.runs.results import Row


@dataclass(frozen=True)
class TraitMapping:
    """`search` runs once the traits' models are fitted. `choices` are sentences for the user.

    `identity` must agree between runs that are merged, and `facts` go into run.json. If there
    are `scopes`, only those traits are analysed, and each has the key of its part of the genome.
    A search that `fits_as_it_scans` needs no REML stage, and stores no fits.
    """

    space: Workspace
    search: Callable[[Sequence[Trait]], list[Search]]
    source: LocusSource
    choices: list[str]
    identity: Row = field(default_factory=dict)
    facts: Row = field(default_factory=dict)
    direction: Ints | None = None
    scopes: Mapping[str, str] | None = None
    fits_as_it_scans: bool = False


def map_genotypes(
    execution: Execution, settings: RunSettings, inputs: Inputs, store: GenotypeStore
) -> TraitMapping:
    kinship, stages = chosen_kinship(settings), execution.stages
    space = surveyed_workspace(execution, settings, store, inputs.male, kinship)
    if allows_marker_space(settings, inputs) and space.survey.kinship != "none":
        rank = Spaces.of(store.n_variants, settings.kinship_rank).rank
        space = replace(space, kinship_key=content_key(space.kinship_key, rank), rank=rank)
    space = replace(space, block_variants=block_variants(store.n_samples))

    def search(traits: Sequence[Trait]) -> list[Search]:
        scan_genome(space, stages, traits, settings.associations)
        return search_genome(space, stages, traits, settings.alpha)

    choices = [] if kinship else kinship_choice(space.survey)
    facts = {"kinship_rank": space.rank, "block_variants": space.block_variants}
    return TraitMapping(space, search, GenotypeLoci(space), choices, facts=facts)


def allows_marker_space(settings: RunSettings, inputs: Inputs) -> bool:
    """A cis run never scans the whole genome, which an excess variance is measured on."""
    return settings.kinship is None and not inputs.is_cross and inputs.places is None


def surveyed_workspace(
    execution: Execution,
    settings: RunSettings,
    store: GenotypeStore,
    male: Floats,
    kinship: Kinship | None,
) -> Workspace:
    folder = execution.folder
    filters = Filters(settings.min_maf, settings.min_carriers, settings.max_missing)
    request = Request(store, filters, kinship, male)
    survey = survey_panel(folder.work / SURVEYS, execution.stages, request)
    files = kinship_files(settings.kinship_file) if settings.kinship_file else []
    source = [file_key(url) for url in files] or (
        survey.kinship == "none",
        survey.scans_with_kinship,
        filters.min_maf,
        filters.max_missing,
    )
    single = {c: [own.is_halved, content_key(own.samples)] for c, own in survey.single.items()}
    kinship_key = content_key(store.digest, source, single, survey.is_sex_inferred)
    return Workspace(folder, store.url, kinship_key, filters, survey.kinship == "loco", request.key)


def chosen_kinship(settings: RunSettings) -> Kinship | None:
    if settings.kinship is not None:
        return "none" if settings.kinship_file is None else "supplied"
    return None if settings.loco is None else "loco" if settings.loco else "genome"
