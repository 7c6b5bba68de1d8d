"""A run on a cross: its founders are inferred, and then stand where variants would."""

from dataclasses import fields
from functools import partial

import numpy as np

from gwfm.config.run import RunSettings
from gwfm.io.remote import fingerprint
from gwfm.pipeline.core.execution import Execution
from gwfm.pipeline.core.importing import store_of
from gwfm.pipeline.core.work import content_key
from gwfm.pipeline.crosses.founders import infer_founders
from gwfm.pipeline.crosses.loci import FounderLoci
from gwfm.pipeline.crosses.search import Rules, search_cross
from gwfm.pipeline.crosses.study import open_catalogue, open_cross, stated_kind
from gwfm.pipeline.crosses.workspace import CrossWorkspace
from gwfm.pipeline.run.choices import kinship_choice
from gwfm.pipeline.run.inputs import Inputs
from gwfm.pipeline.run.mapping import TraitMapping, chosen_kinship, surveyed_workspace
from gwfm.pipeline.run.survey import Kinship
from gwfm.store.access import restrict
from gwfm.store.folder import Folder
from gwfm.store.genotypes.reader import GenotypeStore

_ONE_CHROMOSOME = (
    "The cross has one chromosome, whose kinship would be little but its QTLs, so none is used."
)


def map_cross(
    execution: Execution, settings: RunSettings, inputs: Inputs, store: GenotypeStore
) -> TraitMapping:
    stages, chosen = execution.stages, chosen_kinship(settings)
    usual: Kinship = "loco" if stated_kind(settings, inputs.genotypes).is_one_family else "genome"
    kinship = chosen or (usual if len(store.chromosomes) > 1 else "none")
    markers = surveyed_workspace(execution, settings, store, inputs.male, kinship)
    shelf = Folder(settings.cache) if settings.cache else markers.shelf("founders")
    restrict(shelf.url, inputs.genotypes.files)
    as_store = partial(_as_store, execution, shelf)
    male = (inputs.male if markers.survey.male is None else markers.survey.male) == 1
    cross, breeding = open_cross(settings, inputs.genotypes, store, as_store, male)
    identity, catalogue = {}, None
    if settings.founder_variants is not None:
        catalogue = open_catalogue(settings.founder_variants, cross, as_store)
        identity["founder_variants"] = content_key(fingerprint(settings.founder_variants))
    layout = infer_founders(shelf, stages, store, cross, breeding, settings.genotype_error)
    shared = {field.name: getattr(markers, field.name) for field in fields(markers)}
    shared["kinship_key"] = content_key(markers.kinship_key, layout.key)
    space, kind = CrossWorkspace(**shared, layout=layout), breeding.kind
    rules = Rules(chosen is None, settings.alpha, settings.seed, settings.associations)
    choices = [
        f"The samples are {kind.description} ({kind.name}), with {breeding.n_founders} founders."
    ]
    if chosen is None:
        choices += [_ONE_CHROMOSOME] if kinship == "none" else kinship_choice(markers.survey)
    has_direction = kind.info == "direction" and bool(cross.x_chromosomes)
    return TraitMapping(
        space,
        partial(search_cross, space, stages, rules=rules),
        FounderLoci(space, catalogue),
        choices,
        identity | {"founders": layout.key},
        {"cross": {"type": kind.name, "description": kind.description, "founders": cross.founders}},
        np.asarray(breeding.info[:, 0] * ~male) if has_direction else None,
    )


def _as_store(execution: Execution, shelf: Folder, url: str) -> GenotypeStore:
    name = f"imported-{content_key(url)}.zarr"
    execution.stages.items_in_use.append(name)
    task = partial(store_of, [url], shelf.locate(name))
    return execution.stages.run_here("Import of the founders", task)
