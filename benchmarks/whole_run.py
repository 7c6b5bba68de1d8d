"""`gwfm run`, from bed file to report, beside jamma's kinship and scan alone."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import DATA, GWFM, Row, Timing, fastest, timed

MICE = (
    DATA / "mouse_hs/hs.bed",
    DATA / "mouse_hs/hs.pheno.tsv",
    DATA / "mouse_hs/genes.GRCm38.bed.gz",
)
PLANTS = tuple(
    DATA / "arabidopsis" / name
    for name in ("atwell.bed", "atwell.pheno.tsv", "genes.TAIR10.bed.gz")
)
# Traits with the same samples go to jamma in one call. A few such calls stand for them all.
JAMMA_CALLS = 4
TURNS = 5
Panel = tuple[Path, ...]


def run_command(panel: Panel, out: Path, *options: object) -> list[object]:
    bed, traits, genes = panel
    inputs = ["--genotypes", bed, "--phenotypes", traits, "--genes", genes]
    return [*GWFM, "run", *inputs, "--out", out, *options]


def simulated(folder: Path, *options: object) -> Panel:
    timed([*GWFM, "simulate", "--seed", 2027, *options, "--out", folder])
    return folder / "genotypes.bed", folder / "phenotypes.tsv", folder / "genes.bed"


def _traits(panel: Panel) -> pd.DataFrame:
    ids = pd.read_csv(panel[0].with_suffix(".fam"), sep=r"\s+", header=None)[1]
    return pd.read_csv(panel[1], sep="\t", index_col=0).reindex(ids)


def _jamma_command(panel: Panel, traits: pd.DataFrame, scratch: Path) -> list[object]:
    traits.to_csv(scratch / "y.txt", sep=" ", index=False, header=False, na_rep="NA")
    files = ["-bfile", panel[0].with_suffix(""), "-p", scratch / "y.txt"]
    return ["jamma", "--no-telemetry", *files, "-outdir", scratch / "jamma"]


def _jamma(panel: Panel, trait: str, scratch: Path, loco: bool = False) -> Timing:
    jamma, out = _jamma_command(panel, _traits(panel)[[trait]], scratch), scratch / "jamma"
    if loco:
        return fastest(1, out, [*jamma, "-lmm", 1, "-loco"])
    return fastest(1, out, [*jamma, "-gk", 1], [*jamma, "-lmm", 1, "-k", out / "result.cXX.npy"])


def _jamma_for_all(panel: Panel, scratch: Path) -> tuple[Timing, int]:
    """The time and the calls, for one kinship and one call for each set of samples.

    A call decomposes the kinship once for all its traits. Traits that lack different samples
    cannot share a call, as jamma would keep only the samples that they all have.
    """
    traits, out = _traits(panel), scratch / "jamma"
    groups: dict[bytes, list[str]] = {}
    for name in traits:
        groups.setdefault(traits[name].isna().to_numpy().tobytes(), []).append(name)
    everyone = pd.DataFrame({"any": np.arange(len(traits))})
    kinship = fastest(1, out, [*_jamma_command(panel, everyone, scratch), "-gk", 1])
    by_size = sorted(groups.values(), key=len)
    chosen = [by_size[round(at)] for at in np.linspace(0, len(by_size) - 1, JAMMA_CALLS)]
    seconds = []
    for names in chosen:
        columns = ",".join(str(number + 1) for number in range(len(names)))
        scan = ["-lmm", 1, "-k", out / "result.cXX.npy", "-n", columns]
        timing = timed([*_jamma_command(panel, traits[names], scratch), *scan])
        seconds.append((timing.wall, timing.cpu))
    # A call costs so much to start, and so much a trait.
    design = [(1, len(names)) for names in chosen]
    costs = np.linalg.lstsq(design, seconds)[0]
    wall, cpu = np.array([len(groups), traits.shape[1]]) @ costs
    return Timing(kinship.wall + wall, kinship.cpu + cpu, np.nan), len(groups)


def _row(case: str, ours: Timing, other: str, theirs: Timing) -> Row:
    return {
        "case": case,
        "gwfm s": ours.wall,
        "gwfm CPU s": ours.cpu,
        "beside": other,
        "its s": theirs.wall,
        "its CPU s": theirs.cpu,
        "its time / ours": theirs.wall / ours.wall,
    }


def _median(timings: Sequence[Timing]) -> Timing:
    return sorted(timings, key=lambda timing: timing.wall)[len(timings) // 2]


@contextmanager
def _scratch() -> Iterator[tuple[Path, Path]]:
    if shutil.which("jamma") is None:
        raise SystemExit("jamma is not on PATH. Install it in an environment of its own.")
    with tempfile.TemporaryDirectory() as name:
        yield Path(name), Path(name) / "out"


def one_trait_rows() -> Iterator[Row]:
    with _scratch() as (scratch, out):
        many = simulated(
            scratch / "many", "--genotypes", MICE[0], "--genes", MICE[2], "--traits", 300
        )
        # These take turns, so that a slow minute of the machine cannot favour either side.
        turns = [
            (
                fastest(1, out, run_command(MICE, out, "--trait", "HDL")),
                _jamma(MICE, "HDL", scratch),
                fastest(1, out, run_command((MICE[0], many[1], MICE[2]), out)),
            )
            for _ in range(TURNS)
        ]
        one, theirs, ours = map(_median, zip(*turns, strict=True))
        yield _row("Mice, HDL", one, "jamma", theirs)
        yield _row("Mice, 300 traits with a locus each", ours, "gwfm, HDL", one)


def many_trait_rows() -> Iterator[Row]:
    with _scratch() as (scratch, out):
        for label, panel in (("Mice", MICE), ("Arabidopsis", PLANTS)):
            theirs, calls = _jamma_for_all(panel, scratch)
            ours = fastest(1, out, run_command(panel, out))
            case = f"{label}, {_traits(panel).shape[1]} traits"
            yield _row(case, ours, f"jamma, one kinship and {calls} calls", theirs)


def large_rows() -> Iterator[Row]:
    with _scratch() as (scratch, out):
        large = simulated(scratch / "large", "--samples", 3500, "--variants", 60_000, "--traits", 1)
        trait = _traits(large).columns[0]
        ours = fastest(1, out, run_command(large, out))
        yield _row("3,500 x 60,000", ours, "jamma", _jamma(large, trait, scratch))
        ours = fastest(1, out, run_command(large, out, "--loco"))
        yield _row("3,500 x 60,000, LOCO", ours, "jamma", _jamma(large, trait, scratch, loco=True))
