"""A stretch of variants is read and rotated once, for all the traits whose windows lie in it."""

import math

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.lmm.filters import AlleleCounts, Verdict, count_alleles, judge
from gwfm.lmm.genotypes import centred, of_samples
from gwfm.lmm.model import TraitModel
from gwfm.lmm.reml import Likelihood, VarianceFit, without_kinship
from gwfm.lmm.wald import effects
from gwfm.pipeline.core.batches import grouped, reads
from gwfm.pipeline.expression.search import SHORT_OF_THE_RATE, CisRules, CisTrait
from gwfm.pipeline.run.designs import read_design, rotate_design
from gwfm.pipeline.run.near_misses import peak_row
from gwfm.pipeline.run.scan import whole_scan_item, write_dataset
from gwfm.pipeline.run.trait_summary import describe_trait, write_overview
from gwfm.pipeline.run.workspace import Segment, Workspace
from gwfm.signals.cis import CisScanner, WindowScan
from gwfm.store.runs.results import Row


def scan_variants(
    space: Workspace, segment: Segment, traits: list[CisTrait], rules: CisRules
) -> None:
    basis = space.basis(traits[0].trait, segment)
    designs = {each.key: read_design(space, each.trait) for each in traits}
    groups = list(grouped(traits, lambda each: designs[each.key]["covariates_key"].item()).values())
    present = np.array([np.isin(basis.samples, designs[g[0].key]["samples"]) for g in groups])
    rows = np.unique(
        np.concatenate([np.arange(e.window.rows.start, e.window.rows.stop) for e in traits])
    )
    rotated, parts = np.empty((len(rows), len(basis.samples)), np.float32), []
    for piece in reads(range(len(rows)), space.store.n_samples):
        dosages = space.dosages_at(rows[piece.start : piece.stop])
        parts.append(count_alleles(of_samples(dosages, basis.samples), present.astype(np.float32)))
        rotated[piece.start : piece.stop] = basis.rotate(centred(dosages, basis.samples))
    counts = AlleleCounts(*map(np.hstack, zip(*(vars(p).values() for p in parts), strict=True)))
    verdicts, squares = judge(counts, present.sum(axis=1), space.filters), np.square(rotated)
    for index, group in enumerate(groups):
        starts = np.searchsorted(rows, [each.window.rows.start for each in group]).tolist()
        windows = [range(s, s + len(e.window.rows)) for s, e in zip(starts, group, strict=True)]
        first = rotate_design(basis, designs[group[0].key])
        tested, shares = verdicts[index] == Verdict.TESTED, _genotype_shares(counts, index)
        scanner = CisScanner(first, rotated, squares, tested, shares, windows, rules.seed)
        shared = Likelihood(first) if space.survey.scans_with_kinship else None
        for each, window in zip(group, windows, strict=True):
            design, own = designs[each.key], slice(window.start, window.stop)
            trait = first.with_values(design["values"], design["covariates"], float(design["unit"]))
            likelihood = shared and shared.with_values(trait.values)
            fit = without_kinship(trait)
            if likelihood is not None:
                fit = VarianceFit.at(likelihood.fit(rotated[:0]), trait)
            model = TraitModel.of(trait, fit.h)
            scan = scanner.scan(window, model, fit.h, likelihood, rules.alpha)
            if rules.publish:
                _publish(space, each, scan, model, counts.frequency[index, own])
            content = _describe(space, each, scan, fit, verdicts[index, own], design["values"])
            each.store(space, content | {"h": {segment.name: scan.h}}, scan.p)


def _genotype_shares(counts: AlleleCounts, group: int) -> Floats:
    """Dosages can all round to one genotype; half a count of each keeps them random."""
    called, carriers = counts.called[group], counts.carriers[group]
    both = counts.homozygotes[group]
    genotypes = np.column_stack([called - carriers, carriers - both, both]).astype(float)
    genotypes += 0.5 * (genotypes.max(axis=1) == called)[:, None]
    return np.asarray(genotypes / genotypes.sum(axis=1, keepdims=True))


def _describe(
    space: Workspace,
    each: CisTrait,
    scan: WindowScan,
    fit: VarianceFit,
    verdict: Ints,
    values: Floats,
) -> Row:
    trait, start = each.trait, each.window.rows.start
    positions = space.store.variants(start, each.window.rows.stop)["position"].to_numpy()
    is_collinear = (verdict == Verdict.TESTED) & (scan.information == 0)
    verdict = np.where(is_collinear, Verdict.COLLINEAR, verdict)
    write_overview(space, trait, scan.z, trait.df, verdict, positions, start)
    row = describe_trait(space, trait, vars(fit), values, verdict, scan.threshold, [])
    signals = [
        {
            "lead": start + signal.lead,
            "first": start + signal.first,
            "last": start + signal.last,
            "chrom": each.window.chrom,
            "start": int(positions[signal.first]),
            "end": int(positions[signal.last]),
            "log_p": signal.log_p,
            "needs_loco": space.loco,
            "explained": signal.explained,
            "effect": {"a": math.copysign(1, scan.z[signal.lead]), "d": 0.0},
            "rivals": {},
            "scan_h": fit.h,
        }
        for signal in scan.signals
    ]
    peak = scan.best and peak_row(
        space.store, start + scan.best.lead, scan.best.log_p, SHORT_OF_THE_RATE
    )
    row |= {"lead_variant": peak["variant"] if peak else ""}
    return {"row": row, "signals": signals, "near_misses": [peak] if signals else []}


def _publish(
    space: Workspace, each: CisTrait, scan: WindowScan, model: TraitModel, frequency: Floats
) -> None:
    tested, rows, item = scan.information > 0, each.window.rows, whole_scan_item(space, each.trait)
    fit = effects(scan.z[tested], scan.information[tested], model.df, model.sigma)
    variants = space.store.variants(rows.start, rows.stop)
    columns = {
        "frequency": frequency[tested],
        "beta": fit.beta,
        "se": fit.se,
        "z": fit.z.astype(np.float32),
        "p": fit.p,
    }
    chosen = variants if tested.all() else variants.filter(tested)
    write_dataset(item.folder, item.name, each.trait.name, chosen, columns)
