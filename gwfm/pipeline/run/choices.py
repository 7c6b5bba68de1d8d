"""What a run decided from the data, in sentences for the log, the summary and the report."""

from collections.abc import Iterator, Sequence

import numpy as np

from gwfm.pipeline.run.survey import Survey
from gwfm.pipeline.run.workspace import Trait

_KINSHIP = {
    "loco": "Each chromosome is inherited nearly whole, as in a cross of two parents, so each is "
    "modelled with the kinship of the others (--loco). A locus means that its chromosome has a QTL.",
    "none": "The genotypes cover one chromosome at most and show no relatedness, so the samples are "
    "taken as unrelated (--kinship none). If they are not, give the whole genome or --kinship.",
    "region": "The genotypes cover one chromosome at most, and samples that are alike at one end are "
    "alike at the other. So their kinship is used, with its weight fitted beside each signal. The "
    "whole genome, or its matrix as --kinship, would find more.",
}


def describe_choices(survey: Survey, traits: Sequence[Trait], is_chosen: bool) -> list[str]:
    """`is_chosen` says that the user left the kinship to gwfm."""
    kinship = [_KINSHIP[survey.kinship]] if is_chosen and survey.kinship in _KINSHIP else []
    return [*kinship, *_sex(survey), *_replicates(traits)]


def _sex(survey: Survey) -> Iterator[str]:
    source = "the calls" if survey.is_sex_inferred else "the sex in the files"
    for chrom, single in survey.single.items():
        count = np.count_nonzero(single.samples)
        yield f"By {source}, {count:,} samples have one copy of chromosome {chrom}, coded 0 or 2."
    if survey.male is not None and 0 < np.count_nonzero(survey.male == 1) < len(survey.male):
        yield "Sex is a covariate of every trait."


def _replicates(traits: Sequence[Trait]) -> Iterator[str]:
    if pooled := [trait for trait in traits if trait.n_lines < trait.counts[1]]:
        most = max(pooled, key=lambda trait: trait.counts[1] - trait.n_lines)
        others = f", and likewise for {len(pooled) - 1:,} more traits" if pooled[1:] else ""
        yield (
            f"Records of one genotype are replicates: {most.name} has {most.counts[1]:,} records of "
            f"{most.n_lines:,} genotypes{others}."
        )
