"""A run on genotypes or a cross, narrowed to each trait's own window."""

from dataclasses import replace
from functools import partial

import pandas as pd

from gwfm.config.run import RunSettings
from gwfm.errors import InputError, some
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import content_key
from gwfm.pipeline.crosses.workspace import CrossWorkspace
from gwfm.pipeline.expression.founders import scan_founders
from gwfm.pipeline.expression.search import CisRules, ScanStretch, search_windows
from gwfm.pipeline.expression.variants import scan_variants
from gwfm.pipeline.expression.windows import measured_genes, place_windows
from gwfm.pipeline.run.mapping import TraitMapping

_DEFAULT_WINDOW = 1_000_000


def window_of(settings: RunSettings) -> int:
    return _DEFAULT_WINDOW if settings.cis_window is None else settings.cis_window


def map_in_cis(
    whole: TraitMapping,
    stages: Stages,
    settings: RunSettings,
    places: pd.DataFrame,
    genes: pd.DataFrame,
) -> TraitMapping:
    space, url = whole.space, str(settings.phenotypes)
    if space.store.unit != "bp":
        raise InputError(
            f"{url} places its traits in bases, and the markers have only centimorgans. Give their "
            "physical map with --positions."
        )
    reach = window_of(settings)
    windows = place_windows(places, reach, space.sites, url)
    measured = measured_genes(places, genes)
    choices = [
        f"The traits have positions, so each is tested within {reach:,} bases of its own, and "
        f"fine-mapped if its q-value is at most {settings.alpha:g}."
    ]
    if len(lost := places.drop(index=list(windows))):
        choices.append(
            f"{len(lost):,} of {len(places):,} traits have no variant there, and are left out: "
            f"{some(lost.index, 3)} (on {some(lost['chrom'].unique())})."
        )
    if len(genes) and (unknown := sum(not measured[name]["gene_annotated"] for name in windows)):
        choices.append(
            f"{unknown:,} of {len(windows):,} traits measure no gene that --genes has and "
            "--gene-type keeps. They are mapped, but their own genes cannot be ranked."
        )
    scan: ScanStretch = partial(scan_variants, space)
    if isinstance(space, CrossWorkspace):
        scan = partial(scan_founders, space)
    rules = CisRules(settings.alpha, settings.seed, settings.associations)
    return replace(
        whole,
        search=partial(search_windows, space, stages, scan, windows, measured, rules),
        choices=[*choices, *whole.choices],
        identity={**whole.identity, "cis_window": reach},
        facts={**whole.facts, "cis_window": reach},
        scopes={name: content_key(w.chrom, w.start, w.end) for name, w in windows.items()},
        fits_as_it_scans=not isinstance(space, CrossWorkspace),
    )
