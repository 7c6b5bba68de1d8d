"""The phenotypes and covariates that a command's settings name."""

from collections.abc import Sequence

from gwfm.config.run import RunSettings
from gwfm.config.study import StudySettings
from gwfm.io.phenotypes import Study, read_study
from gwfm.store.genotype_source import Samples


def read_phenotypes(settings: StudySettings, samples: Samples, traits: Sequence[str]) -> Study:
    """Only `gwfm run` models replicates."""
    run = settings if isinstance(settings, RunSettings) else None
    return read_study(
        samples,
        settings.phenotypes,
        traits=traits,
        covariates=settings.covariates,
        covariate_names=settings.covariate,
        categorical=settings.categorical,
        missing=settings.missing or None,
        replicates=run is not None,
        weights=run.weights if run else None,
        environment=run.environment if run else None,
    )
