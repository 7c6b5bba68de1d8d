"""`gwfm run`, from bed file to report, beside jamma's kinship and scan alone."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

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
# jamma takes about as long for any trait of a panel, so a few stand for them all.
JAMMA_TRAITS = 4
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


def _jamma(panel: Panel, trait: str, scratch: Path, loco: bool = False) -> Timing:
    out = scratch / "jamma"
    _traits(panel)[trait].to_csv(scratch / "y.txt", index=False, header=False, na_rep="NA")
    jamma = ["jamma", "--no-telemetry", "-bfile", panel[0].with_suffix(""), "-outdir", out]
    jamma += ["-p", scratch / "y.txt"]
    if loco:
        return fastest(1, out, [*jamma, "-lmm", 1, "-loco"])
    return fastest(1, out, [*jamma, "-gk", 1], [*jamma, "-lmm", 1, "-k", out / "result.cXX.npy"])


def _row(case: str, ours: Timing, other: str, seconds: float) -> Row:
    return {
        "case": case,
        "gwfm s": ours.wall,
        "gwfm CPU s": ours.cpu,
        "beside": other,
        "its s": seconds,
        "its time / ours": seconds / ours.wall,
    }


def _median(timings: Sequence[Timing]) -> Timing:
    return sorted(timings, key=lambda timing: timing.wall)[len(timings) // 2]


def rows() -> Iterator[Row]:
    if shutil.which("jamma") is None:
        raise SystemExit("jamma is not on PATH. Install it in an environment of its own.")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        out = scratch / "out"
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
        yield _row("Mice, HDL", one, "jamma", theirs.wall)
        yield _row("Mice, 300 traits with a locus each", ours, "gwfm, HDL", one.wall)
        for label, panel in (("Mice", MICE), ("Arabidopsis", PLANTS)):
            names = _traits(panel).columns
            timed_names = names[:: len(names) // JAMMA_TRAITS][:JAMMA_TRAITS]
            each = sum(_jamma(panel, trait, scratch).wall for trait in timed_names) / JAMMA_TRAITS
            ours = fastest(1, out, run_command(panel, out))
            yield _row(
                f"{label}, {len(names)} traits", ours, "jamma, once a trait", each * len(names)
            )
        large = simulated(scratch / "large", "--samples", 3500, "--variants", 60_000, "--traits", 1)
        trait = _traits(large).columns[0]
        ours = fastest(1, out, run_command(large, out))
        yield _row("3,500 x 60,000", ours, "jamma", _jamma(large, trait, scratch).wall)
        ours = fastest(1, out, run_command(large, out, "--loco"))
        yield _row(
            "3,500 x 60,000, LOCO", ours, "jamma", _jamma(large, trait, scratch, loco=True).wall
        )
