"""Put a locus's statistics on the model's scale, and raise if they contradict its LD."""

from dataclasses import replace

import numpy as np

from gwfm.arrays import Floats
from gwfm.config.locus import LocusSettings
from gwfm.errors import InputError, some
from gwfm.finemapping.consistency import (
    Agreement,
    Conflict,
    Spectra,
    check_agreement,
    is_harmful,
    reconcile,
    resolution,
    score_statistics,
)
from gwfm.finemapping.prior import default_prior_variance
from gwfm.pipeline.locus.inputs import LocusData
from gwfm.store.folder import Folder

_NAMED = 8
_LISTED = 40
# A lead variant that explains this share of the trait makes the sample size matter.
_LARGE_EFFECT = 0.05
_CAUSES = {
    "flipped": "alleles are flipped between the two. Make the LD count the allele that each sign "
    "refers to: with PLINK 1.9, give --keep-allele-order to both commands or to neither.",
    "squared": "the matrix holds r-squared or |r|, as no entry is negative. Give signed r "
    "(plink --r square).",
    "wald": "the LD comes from another panel, or z holds Wald statistics of a very large effect. "
    "For those, give the sample size with --samples.",
    "panel": "the LD comes from another panel, or lists the variants in another order. Compute it "
    "from the samples that gave the z-scores, in their order.",
}


class ContradictionError(InputError):
    """With `has_remedy`, the user can mend the input, which beats any model of its error."""

    has_remedy = False


def likeliest_scores(data: LocusData, settings: LocusSettings) -> Floats:
    return _readings(data, settings)[0]


def make_consistent(data: LocusData, settings: LocusSettings) -> LocusData:
    """Score statistics if the sample size is given, with an LD matrix that they agree with."""
    readings = _readings(data, settings)
    data = replace(data, resolution=resolution(readings[0], data.ld))
    z, agreement = _best_reading(readings, data.ld, settings)
    if agreement.conflict is not None:
        error = ContradictionError(_describe(agreement.conflict, data))
        error.has_remedy = agreement.conflict.cause != "panel"
        raise error
    if not settings.ld_check:
        return replace(data, z=readings[0])
    if settings.samples is not None and agreement.explained >= settings.samples - 1:
        raise InputError(
            f"With --samples {settings.samples}, the variants of {data.z_source} would explain "
            "more than all of the trait. Check that number and --statistic, or leave them out."
        )
    ld, notes = data.ld, [*data.notes, *_sample_size_notes(data, settings)]
    prior_variance = settings.prior_variance or default_prior_variance(z)
    if agreement.noise > data.resolution and is_harmful(agreement.noise, prior_variance):
        z, ld = reconcile(z, ld, agreement.noise)
        notes.append(
            f"z and LD agree only to a variance of {agreement.noise:.1g}, as with "
            "partly different samples; the probabilities allow for that"
        )
        return replace(data, z=z, ld=ld, notes=tuple(notes), resolution=0.0)
    return replace(
        data, z=z, notes=tuple(notes), resolution=max(data.resolution, 2 * agreement.noise)
    )


def _readings(data: LocusData, settings: LocusSettings) -> list[Floats]:
    """What the score statistics may be, likeliest first. Most programs give Wald statistics."""
    if settings.samples is None:
        return [data.z]
    df = settings.samples - 1
    could_be_score = np.max(data.z**2) < df
    if settings.statistic == "score" and not could_be_score:
        raise InputError(
            f"{data.z_source} has |z| = {np.abs(data.z).max():.1f}, which no score statistic of "
            f"{settings.samples} samples reaches. Check --samples, or use --statistic wald."
        )
    converted = score_statistics(data.z, df)
    if settings.statistic == "wald" or not could_be_score:
        return [converted]
    if settings.statistic == "score" or _is_exported(data.z_source):
        return [data.z]
    return [converted] if data.is_wald else [converted, data.z]


def _is_exported(source: str) -> bool:
    parent, _, name = source.rpartition("/")
    marker = name.removesuffix(".z") + ".export.json"
    return name.endswith(".z") and Folder(parent or "/").exists(marker)


def _best_reading(
    readings: list[Floats], ld: Floats, settings: LocusSettings
) -> tuple[Floats, Agreement]:
    could_be_wald = settings.samples is None and settings.statistic != "score"
    checked = []
    spectra: Spectra = {}
    for z in readings:
        agreement = check_agreement(z, ld, could_be_wald=could_be_wald, spectra=spectra)
        if agreement.conflict is None and not agreement.noise:
            return z, agreement
        checked.append((z, agreement))
    return min(checked, key=lambda pair: (pair[1].conflict is not None, pair[1].noise))


def _sample_size_notes(data: LocusData, settings: LocusSettings) -> list[str]:
    size = data.file_samples
    if settings.samples is None and size and np.max(data.z**2) > _LARGE_EFFECT * size:
        return [f"the effect is large, so --samples {size} would be more accurate"]
    return []


def _describe(conflict: Conflict, data: LocusData) -> str:
    lines = [
        f"  {data.variants[variant]}: z = {data.z[variant]:.2f}, where the others and the LD "
        f"predict {predicted:.2f}"
        for variant, predicted in zip(conflict.variants[:_NAMED], conflict.predicted, strict=False)
    ]
    if len(conflict.variants) > _NAMED:
        others = (data.variants[variant] for variant in conflict.variants[_NAMED:])
        lines.append(f"  and {some(others, _LISTED)}")
    return "\n".join(
        [
            f"The z-scores in {data.z_source} contradict the LD in {data.ld_source}, so the "
            "locus was not fine-mapped. At fault:",
            *lines,
            f"Likely cause: {_CAUSES[conflict.cause]}",
            "If the LD is the best that you have, --no-ld-check goes on and allows for its error.",
        ]
    )
