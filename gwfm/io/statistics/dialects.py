"""Programs whose column names mean something else than they do elsewhere."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gwfm.io.text.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dialect:
    """A file with all of the columns in `marks` has its columns renamed, or hidden with ''."""

    program: str
    marks: tuple[str, ...]
    names: Mapping[str, str]
    is_wald: bool = False


_PLAIN = Dialect("", (), {}, is_wald=True)
_DIALECTS = (
    Dialect("regenie --htp", ("lcieffect", "aaf"), {"name": "variant", "alt": "effect_allele"}),
    # Tstat is the score before it is divided by its standard deviation.
    Dialect("SAIGE", ("allele2", "tstat"), {"allele2": "effect_allele", "tstat": ""}),
    Dialect(
        "GCTA-COJO, by its conditional effects",
        ("bc", "bcse"),
        {"b": "", "se": "", "p": "", "bc": "bC", "bcse": "bC_se", "refa": "effect_allele"},
    ),
    # GCTA holds the variances at their null estimates, which makes b / se a score statistic.
    Dialect("GCTA", ("b", "se"), {"refa": "effect_allele"}),
    # N counts studies.
    Dialect("plink --meta-analysis", ("n", "pr", "q"), {"n": ""}),
    Dialect(
        "METAL",
        ("markername", "direction"),
        {"allele1": "effect_allele", "weight": "n", "freq1": "eaf"},
    ),
    # n_miss counts the samples without a call, where PLINK's NMISS counts those with one.
    Dialect("GEMMA", ("ps", "nmiss"), {"nmiss": "", "allele1": "effect_allele"}, is_wald=True),
    # FINEMAP's allele1 may be either allele, but beside allele0 it is the counted one.
    Dialect("regenie or BOLT-LMM", ("allele0", "allele1"), {"allele1": "effect_allele"}, True),
)


def in_plain_names(table: Table) -> tuple[Table, bool]:
    """The table under the usual names, and whether its beta / se is a Wald statistic."""
    dialect = next((d for d in _DIALECTS if set(d.marks) <= set(table.keys)), _PLAIN)
    if dialect is not _PLAIN:
        log.info("%s: read as the output of %s", table.url, dialect.program)
    names = dict(dialect.names)
    # For a binary trait, which has controls, regenie's Effect is an odds ratio.
    controls = table.find(["numcontrols"]) if "lcieffect" in table.keys else None
    if controls is not None and np.isfinite(table.numbers(controls)).any():
        names["effect"] = "odds_ratio"
    header = [
        names.get(key, name) for key, name in zip(table.keys, table.header or (), strict=True)
    ]
    return replace(table, header=header), dialect.is_wald
