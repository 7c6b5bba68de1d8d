"""Choose the enumerator and the cap on causal variants for a locus."""

from gwfm.config.finemap import MOST_CAUSAL, FinemapSettings
from gwfm.errors import InputError
from gwfm.finemapping.enumeration import Enumeration
from gwfm.finemapping.exact.tasks import count_configurations, enumerate_exactly
from gwfm.finemapping.ld import LD, RowCache
from gwfm.finemapping.model import Model
from gwfm.finemapping.sampled.schedule import sample_configurations

DEFAULT_CAP = 6
PILED_AT_CAP = 0.05
# Numbers of configurations. The first takes no longer than sampling; the last, an hour on a core.
_ALWAYS_EXACT = 1_000_000
_EXACT_AFTER_RAISING = 2_000_000_000
MOST_EXACT = 2_000_000_000_000
_KEPT = 4_000
_KEPT_ON_REQUEST = 40_000


def search(model: Model, ld: LD, settings: FinemapSettings, threads: int) -> Enumeration:
    """The posterior at the user's cap, or at the first default cap that the mass does not reach."""
    cap = min(settings.max_causal or DEFAULT_CAP, model.n_variants)
    if settings.exact:
        _refuse_if_endless(model, cap)
    seed = settings.seed % 2**61
    cache = None

    def outgrown(result: Enumeration) -> bool:
        return is_piled(result, model) and _next_cap(model, cap, settings) > cap

    while True:
        if settings.exact or count_configurations(model.n_classes, cap) <= _ALWAYS_EXACT:
            keep = _KEPT_ON_REQUEST if settings.exact else _KEPT
            result = enumerate_exactly(model, ld, cap, keep=keep, seed=seed, threads=threads)
        else:
            cache = cache or RowCache(ld, model.variants)
            result = sample_configurations(model, cache, cap, seed, outgrown)
        if not outgrown(result):
            return result
        cap = _next_cap(model, cap, settings)


def is_piled(result: Enumeration, model: Model) -> bool:
    """Whether enough mass lies at the cap that more probably lies beyond it."""
    at_cap = result.signal_probability * result.counts[-1]
    return len(result.counts) < model.n_variants and bool(at_cap > PILED_AT_CAP)


def _next_cap(model: Model, cap: int, settings: FinemapSettings) -> int:
    if settings.max_causal is not None:
        return cap
    raised = min(cap * 3 // 2, MOST_CAUSAL, model.n_variants)
    while settings.exact and raised > cap:
        if count_configurations(model.n_classes, raised) <= _EXACT_AFTER_RAISING:
            break
        raised -= 1
    return raised


def _refuse_if_endless(model: Model, cap: int) -> None:
    count = count_configurations(model.n_classes, cap)
    if count <= MOST_EXACT:
        return
    feasible = max(k for k in range(cap) if count_configurations(model.n_classes, k) <= MOST_EXACT)
    raise InputError(
        f"--exact would visit {count:.1e} configurations of up to {cap} among {model.n_classes:,} "
        f"distinct variants, and the limit is {MOST_EXACT:.0e}. Leave out --exact, which samples "
        f"them and reports its error, or set --max-causal {feasible}."
    )
