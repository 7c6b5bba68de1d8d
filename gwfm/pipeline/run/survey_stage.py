"""The survey stage: what a sample of the variants says about the samples and the genome."""

from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.cluster.tasks import in_parallel, spare_cores
from gwfm.io.annotation.chromosomes import chromosome_key
from gwfm.lmm.filters import Filters, Verdict, count_alleles, judge, shows_modes
from gwfm.lmm.genotypes import centred, fill_missing, heterozygosity, of_samples, row_squares
from gwfm.panel.ancestry import Ancestry
from gwfm.panel.clones import find_lines
from gwfm.panel.sex import Hemizygosity, find_hemizygosity
from gwfm.panel.structure import Structure, find_structure
from gwfm.pipeline.core.batches import evenly, light_reads
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, content_key, run_missing
from gwfm.pipeline.run.survey import Kinship, Survey, load_survey
from gwfm.signals.modes import mode_weights
from gwfm.signals.threshold import Threshold, independent_tests
from gwfm.store.folder import Folder
from gwfm.store.genotypes.reader import GenotypeStore

_VARIANTS_KEPT, _KEPT_GENOTYPES, _READ_FOR_ONE_KEPT = (256, 1024), 2**26, 3
_LEAST_MAF, _MOST_MISSING = 0.05, 0.5
_VARIANTS_FOR_SEX = 256
# PLINK numbers X, Y, their shared part and the mitochondrion after the autosomes.
_NUMBERS_AFTER_AUTOSOMES = 4
_FEWEST_CHROMOSOMES_FOR_CLONES = 5
_STRETCHES = 32
_STRETCH_VARIANTS = (96, 512)
_STRETCHES_IN_GENOME = 200
_SAMPLES_FOR_LD, _SAMPLES_FOR_AXES = 512, 8192


@dataclass(frozen=True)
class Request:
    """`kinship` is None unless the user chose it. `male` is each sample's sex in the files."""

    store: GenotypeStore
    filters: Filters
    kinship: Kinship | None
    male: Floats

    @property
    def key(self) -> str:
        return content_key(self.store.digest, asdict(self.filters), self.kinship, self.male)


def survey_panel(shelf: Folder, stages: Stages, request: Request) -> Survey:
    item = Item(shelf, f"{request.key}.npz")
    is_large = request.store.n_samples > _SAMPLES_FOR_AXES
    run_missing(stages, "Survey", [(item, partial(_survey, request, item))], is_large)
    return load_survey(shelf, request.key)


@spare_cores()
def _survey(request: Request, result: Item) -> None:
    store = request.store
    single, male = _find_sex(store, request.male)
    chromosome, frequency, deviations, call_rates = _sample_genome(store, list(single))
    structure = find_structure(_standardised(deviations), chromosome, frequency, _bases(store))
    lines: Ints = np.arange(store.n_samples)
    # Different samples often share a region, or the few long stretches of a small cross.
    is_small = structure.is_cross and len(store.chromosomes) < _FEWEST_CHROMOSOMES_FOR_CLONES
    if not (structure.is_regional or is_small):
        lines = find_lines(deviations, call_rates)
    kinship = request.kinship or _choose_kinship(structure)
    distinct = _standardised(of_samples(deviations, np.unique(lines)))
    # In a cross or a region, the axes of relatedness would be the variants themselves.
    related, unrelated = Ancestry.of(distinct, lines), Ancestry.of(distinct[:0], lines)
    ancestry = unrelated if structure.is_one_locus_much else related
    is_raw = kinship in ("loco", "none") or structure.is_short
    whitening = unrelated if is_raw else related
    if len(related.samples) > _SAMPLES_FOR_AXES:
        some = evenly(len(related.samples), _SAMPLES_FOR_AXES)
        whitening = Ancestry.of(distinct[: 0 if is_raw else None, some], related.samples[some])
    weights = mode_weights(structure.is_cross, kinship == "region")
    is_declared = np.isfinite(request.male)
    result.write(
        structure=list(asdict(structure).values()),
        kinship=kinship,
        lines=lines,
        sex_chromosomes=np.array(list(single), str),
        single=[each.samples for each in single.values()],
        is_halved=[each.is_halved for each in single.values()],
        **({} if male is None else {"male": male}),
        is_sex_inferred=bool(single) and is_declared.mean() < 0.5,
        axes=ancestry.axes,
        values=ancestry.values,
        independence=_independence(store, request.filters, whitening, weights, structure.is_cross),
    )


def _choose_kinship(structure: Structure) -> Kinship:
    if structure.is_regional:
        return "region" if structure.shows_relatedness else "none"
    return "loco" if structure.is_cross else "genome"


def _bases(store: GenotypeStore) -> int:
    chrom, rows = max(store.chromosomes.items(), key=lambda item: len(item[1]))
    first = store.variants(rows.start, rows.start + 1)["position"][0].as_py()
    return int(store.last_positions[chrom] - first)


def _find_sex(
    store: GenotypeStore, declared: Floats
) -> tuple[dict[str, Hemizygosity], Floats | None]:
    """The sex chromosomes, and each sample's sex with the gaps filled from them."""
    keys = {chrom: chromosome_key(chrom) for chrom in store.chromosomes}
    numbered = [chrom for chrom, key in keys.items() if key.isdecimal()]
    # A worm's X is its sixth chromosome, but in Roman numerals X can be the tenth.
    named = [c for c, key in keys.items() if key in ("X", "Z") and "IX" not in keys.values()]

    def read(chrom: str) -> Floats:
        rows = store.chromosomes[chrom]
        return store.dosages_at(rows.start + evenly(len(rows), _VARIANTS_FOR_SEX))

    others = [chrom for chrom in keys if chrom not in named]
    elsewhere = read(others[0]) if others else store.dosages(0, 0)
    single, male = {}, declared
    for chrom in named or numbered[1:][-_NUMBERS_AFTER_AUTOSOMES:]:
        suspects = 1 - declared if keys[chrom] == "Z" else declared
        found = find_hemizygosity(read(chrom), elsewhere, suspects, chrom in named)
        if found is not None and found.samples.any():
            single[chrom] = found
            agrees = np.sum(declared[found.samples] == 1) - np.sum(declared[found.samples] == 0)
            is_male = agrees > 0 or (agrees == 0 and keys[chrom] != "Z")
            male = np.where(np.isnan(male), found.samples == is_male, male)
    can_matter = bool(single) or not {"X", "Y", "Z", "W"}.isdisjoint(keys.values())
    return single, male if can_matter else None


def _sample_genome(
    store: GenotypeStore, sex_chromosomes: list[str]
) -> tuple[Ints, Floats, Floats, Floats]:
    """Common variants' chromosomes, frequencies and centred dosages, and samples' call rates."""
    kept = [rows for chrom, rows in store.chromosomes.items() if chrom not in sex_chromosomes]
    kept = kept or list(store.chromosomes.values())
    stops = np.cumsum([len(rows) for rows in kept])
    n_kept = int(np.clip(_KEPT_GENOTYPES // store.n_samples, *_VARIANTS_KEPT))
    chosen = evenly(int(stops[-1]), _READ_FOR_ONE_KEPT * n_kept)
    chromosome = np.searchsorted(stops, chosen, side="right")
    rows = chosen + (np.array([r.stop for r in kept]) - stops)[chromosome]
    pieces = light_reads(range(len(rows)), store.n_samples)
    flags = in_parallel(lambda p: _is_usable(store.dosages_at(rows[p.start : p.stop])), pieces)
    usable = np.flatnonzero(np.concatenate(flags))
    usable = usable[evenly(len(usable), n_kept)]
    parts = np.array_split(rows[usable], len(pieces))
    dosages = np.vstack(in_parallel(store.dosages_at, parts))
    call_rates = np.count_nonzero(np.isfinite(dosages), axis=0) / max(len(usable), 1)
    deviations = fill_missing(dosages)[0]
    frequency = deviations.mean(axis=1) / 2
    deviations -= 2 * frequency[:, None]
    return chromosome[usable], frequency, deviations, call_rates


def _is_usable(dosages: Floats) -> Flags:
    filled, missing = fill_missing(dosages)
    is_common = np.abs(filled.mean(axis=1) / 2 - 0.5) < 0.5 - _LEAST_MAF
    return np.asarray(is_common & (np.ptp(filled, axis=1) > 0) & (missing < _MOST_MISSING))


def standardised_markers(store: GenotypeStore, sex_chromosomes: list[str], samples: Ints) -> Floats:
    """The survey's common variants, among some samples."""
    return _standardised(of_samples(_sample_genome(store, sex_chromosomes)[2], samples))


def _standardised(dosages: Floats) -> Floats:
    deviations = dosages - dosages.mean(axis=1, keepdims=True)
    deviations /= np.maximum(np.sqrt(row_squares(deviations) / dosages.shape[1]), 1e-6)[:, None]
    return np.asarray(deviations)


def _independence(
    store: GenotypeStore, filters: Filters, whitening: Ancestry, weights: Floats, is_cross: bool
) -> float:
    """From evenly spaced stretches. LD beyond one goes unseen, which errs on the safe side."""
    placed, samples = store.unplaced.start, whitening.samples
    rng = np.random.default_rng(0)
    # The estimate hardly depends on the threshold, so a rough one serves.
    threshold = Threshold.of(0.05, 0.5, weights, min(placed, 1000) if is_cross else placed, 0)
    width = int(np.clip(placed // (4 if is_cross else _STRETCHES_IN_GENOME), *_STRETCH_VARIANTS))
    count = min(_STRETCHES, 1 + 4 * placed // width)
    chosen, everyone = evenly(len(samples), _SAMPLES_FOR_LD), np.arange(len(samples))
    tests = np.zeros((count, 2))
    for index, centre in enumerate(((np.arange(count) + 0.5) * placed / count).astype(int)):
        own = next(rows for rows in store.chromosomes.values() if centre in rows)
        start, stop = max(centre - width // 2, own.start), min(centre + width // 2, own.stop)
        dosages = of_samples(store.dosages(start, stop), samples)
        counts = count_alleles(dosages, np.ones((1, len(samples)), np.float32))
        tested = judge(counts, np.array([len(samples)]), filters)[0] == Verdict.TESTED
        modes = shows_modes(counts.carriers, counts.homozygotes, len(samples), filters.min_carriers)
        additive, heterozygous = (
            whitening.whiten(centred(codes, everyone), chosen)
            for codes in (dosages[tested], heterozygosity(dosages[tested]))
        )
        reach = min(width // 4, 1 + placed // count // 2)
        central = np.searchsorted(start + np.flatnonzero(tested), [centre - reach, centre + reach])
        tests[index] = independent_tests(
            additive, heterozygous, modes[0, tested], slice(*central), threshold, rng
        )
    return float(np.average(tests[:, 1], weights=tests[:, 0])) if tests[:, 0].any() else 1.0
