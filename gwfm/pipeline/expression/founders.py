"""The cis scan of a cross: the founders' effects at the positions of each trait's window."""

import math

import numpy as np

from gwfm.arrays import Floats
from gwfm.haplotypes.scan import best_of_each, scan_positions
from gwfm.lmm.filters import Verdict
from gwfm.lmm.model import TraitModel
from gwfm.lmm.wald import p_value
from gwfm.pipeline.crosses.search import NORMAL_DF, normal_scores
from gwfm.pipeline.crosses.workspace import CrossWorkspace
from gwfm.pipeline.expression.search import SHORT_OF_THE_RATE, CisRules, CisTrait
from gwfm.pipeline.run.designs import read_design
from gwfm.pipeline.run.near_misses import peak_row
from gwfm.pipeline.run.scan import write_dataset
from gwfm.pipeline.run.trait_summary import describe_trait, write_overview
from gwfm.pipeline.run.workspace import Segment
from gwfm.signals.tail import normality
from gwfm.signals.windows import NULL_DRAWS, WindowNull


def scan_founders(
    space: CrossWorkspace, segment: Segment, traits: list[CisTrait], rules: CisRules
) -> None:
    """`traits` come in the order of their windows."""
    basis = space.basis(traits[0].trait, segment)
    stretch = range(traits[0].window.rows.start, max(each.window.rows.stop for each in traits))
    pieces = (space.effects(piece, basis.samples) for piece in space.pieces(stretch))
    rows = np.vstack([basis.rotate(p.reshape(-1, p.shape[2])).reshape(p.shape) for p in pieces])
    noise = np.random.default_rng(rules.seed).standard_normal((NULL_DRAWS, len(basis.samples)))
    for each in traits:
        start, stop = each.window.rows.start - stretch.start, each.window.rows.stop - stretch.start
        _scan(space, segment, each, rows[start:stop], noise.astype(np.float32), rules)


def _scan(
    space: CrossWorkspace,
    segment: Segment,
    each: CisTrait,
    rows: Floats,
    noise: Floats,
    rules: CisRules,
) -> None:
    trait, window, sites = each.trait, each.window, space.sites
    own, fit = slice(window.rows.start, window.rows.stop), space.fit(trait, segment)
    model = space.model(trait, segment)
    profile = scan_positions(rows, model)
    best, log_p = profile.best()
    draws = noise if normality(model.sample_residuals) > 0.5 else _shuffled(model, rules.seed)
    null = WindowNull(np.sort(-best_of_each(rows, model, draws)), len(rows))
    verdict = np.where(profile.rank > 0, Verdict.TESTED, Verdict.COLLINEAR)
    cis_p = null.p(log_p) if profile.rank.any() else math.nan
    scores, values = normal_scores(profile.log_p), read_design(space, trait)["values"]
    write_overview(space, trait, scores, NORMAL_DF, verdict, sites.position[own], own.start)
    row = describe_trait(space, trait, fit, values, verdict, null.threshold(rules.alpha), [])
    signal = {
        "lead": own.start + best,
        "first": own.start,
        "last": own.stop - 1,
        "chrom": window.chrom,
        "start": min(window.start, int(sites.position[own][best])),
        "end": max(window.end, int(sites.position[own][best])),
        "log_p": log_p,
        "needs_loco": space.loco,
        "explained": float(profile.fit[best] / model.df),
        "rivals": {},
    }
    if rules.publish:
        columns = {
            "centimorgans": sites.centimorgans[own],
            "lod": profile.lod(trait.n_lines).astype(np.float32),
            "df": profile.rank.astype(np.int8),
            "p": p_value(profile.log_p),
        }
        item, places = each.associations(space), sites.variants(own.start, own.stop)
        write_dataset(item.folder, item.name, trait.name, places, columns)
    peak, passes = peak_row(sites, own.start + best, log_p, SHORT_OF_THE_RATE), cis_p <= rules.alpha
    content = {
        "row": row | {"lead_variant": peak["variant"]},
        "signals": [signal] if passes else [],
        "h": {segment.name: fit["h"]},
        "near_misses": [peak] if passes else [],
    }
    each.store(space, content, cis_p)


def _shuffled(model: TraitModel, seed: int) -> Floats:
    """Null traits with the shape of this one, whose decorrelated values change places."""
    basis, present = model.basis, model.present
    scales = np.sqrt(basis.unrotate(basis.rotate(np.ones(len(present)))))
    values = np.tile((basis.unrotate(model.residual) / scales)[present], (NULL_DRAWS, 1))
    shuffled = np.zeros((NULL_DRAWS, len(present)), np.float32)
    shuffled[:, present] = np.random.default_rng(seed).permuted(values, axis=1)
    return basis.rotate(shuffled / scales)
