"""The phenotypes and covariates that a command's settings name."""

from collections.abc import Sequence

from gwfm.config.study import StudySettings
from gwfm.io.phenotypes import Study, read_study
from gwfm.store.genotype_source import Samples


def read_phenotypes(settings: StudySettings, samples: Samples, traits: Sequence[str]) -> Study:
    return read_study(
        samples,
        settings.phenotypes,
        traits=traits,
        covariates=settings.covariates,
        covariate_names=settings.covariate,
        categorical=settings.categorical,
        missing=settings.missing or None,
    )
