"""The cis scan of a cross: the founders' effects at the positions of each trait's window."""

import math

import numpy as np

from gwfm.arrays import Floats
from gwfm.haplotypes.null import shuffled_traits
from gwfm.haplotypes.scan import best_of_each, scan_positions
from gwfm.lmm.filters import Verdict
from gwfm.pipeline.crosses.search import NORMAL_DF, normal_scores, publish_profile
from gwfm.pipeline.crosses.workspace import CrossWorkspace
from gwfm.pipeline.expression.search import SHORT_OF_THE_RATE, CisRules, CisTrait
from gwfm.pipeline.run.designs import read_design
from gwfm.pipeline.run.near_misses import peak_row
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
    rows = space.rotated_effects(stretch, basis)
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
    draws, by_position = noise, profile.log_p
    if normality(model.sample_residuals) <= 0.5:
        draws = shuffled_traits(model, NULL_DRAWS, np.random.default_rng(rules.seed))
    null = WindowNull(np.sort(-best_of_each(rows, model, draws)), len(rows))
    verdict = np.where(profile.rank > 0, Verdict.TESTED, Verdict.COLLINEAR)
    cis_p = null.p(log_p) if profile.rank.any() else math.nan
    scores, values = normal_scores(by_position), read_design(space, trait)["values"]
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
        publish_profile(space, trait, window.rows, profile, by_position)
    peak, passes = peak_row(sites, own.start + best, log_p, SHORT_OF_THE_RATE), cis_p <= rules.alpha
    content = {
        "row": row | {"lead_variant": peak["variant"]},
        "signals": [signal] if passes else [],
        "h": {segment.name: fit["h"]},
        "near_misses": [peak] if passes else [],
    }
    each.store(space, content, cis_p)
