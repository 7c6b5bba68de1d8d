"""What a run decided from the data, in sentences for the log, the summary and the report."""

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gwfm.pipeline.run.survey import Survey
from gwfm.pipeline.run.workspace import Trait, Workspace
from gwfm.store.runs.folder import Record

log = logging.getLogger(__name__)

_KINSHIP = {
    "loco": "Each chromosome is inherited nearly whole, as in a cross of two parents, so each is "
    "modelled with the kinship of the others (--loco). A locus means that its chromosome has a "
    "QTL.",
    "none": "The genotypes cover one chromosome at most and show no relatedness, so the samples "
    "are taken as unrelated (--kinship none). If they are not, give the whole genome or --kinship.",
    "region": "The genotypes cover one chromosome at most, and samples that are alike at one end "
    "are alike at the other. So their kinship is used, with its weight fitted beside each signal. "
    "If they are relatives, a locus can still be false: give the whole genome, or --kinship.",
}


def kinship_choice(survey: Survey) -> list[str]:
    """For a run that left the kinship to gwfm."""
    return [_KINSHIP[survey.kinship]] if survey.kinship in _KINSHIP else []


def large_study_choice(space: Workspace, traits: Sequence[Trait]) -> list[str]:
    if not any(map(space.has_margin, traits)):
        return []
    if not any(map(space.has_excess, traits)):
        return [
            "The study is large, so its tests allow for markers that tag many small effects, if "
            "there are more than three samples for each marker."
        ]
    return [
        f"The study is large, so its kinship is summarised by {space.rank:,} components of the "
        "markers. The genetic variance that those leave out is measured, and counted as noise."
    ]


def announce_choices(
    survey: Survey, traits: Sequence[Trait], unusable: Mapping[str, str], others: list[str]
) -> Record:
    """Log them, and return their part of run.json."""
    choices = [*others, *_sex(survey), *_replicates(traits), *_kinds_of_site(traits)]
    for choice in choices:
        is_doubtful = choice in _KINSHIP.values() and survey.structure.is_regional
        log.log(logging.WARNING if is_doubtful else logging.INFO, "%s", choice)
    for name, reason in unusable.items():
        log.warning("%s is not analysed. %s", name, reason)
    return {
        "choices": choices,
        "unusable_traits": unusable,
        "adjusts_for_sex": survey.has_both_sexes,
    }


def _sex(survey: Survey) -> Iterator[str]:
    source = "the calls" if survey.is_sex_inferred else "the sex in the files"
    for chrom, single in survey.single.items():
        count = np.count_nonzero(single.samples)
        yield f"By {source}, {count:,} samples have one copy of chromosome {chrom}, coded 0 or 2."
    if survey.has_both_sexes:
        yield "Sex is a covariate of every trait."


def _replicates(traits: Sequence[Trait]) -> Iterator[str]:
    if pooled := [trait for trait in traits if trait.n_lines < trait.counts[1] and not trait.sites]:
        most = max(pooled, key=lambda trait: trait.counts[1] - trait.n_lines)
        others = f". In all, {len(pooled):,} traits have replicates" if pooled[1:] else ""
        yield (
            f"Records of one genotype are replicates: {most.name} has {most.counts[1]:,} records "
            f"of {most.n_lines:,} genotypes{others}."
        )


def _kinds_of_site(traits: Sequence[Trait]) -> Iterator[str]:
    if any(trait.sites for trait in traits):
        yield (
            "The trial is analysed over all its sites, and again within the kinds of site between "
            "which lines change rank most. Each locus comes from where it is strongest."
        )
