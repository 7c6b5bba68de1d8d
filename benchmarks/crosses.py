"""Power, recall and set size on simulated crosses, through `gwfm simulate`, `run` and `score`.

python -m benchmarks.crosses --out /tmp/crosses           # --peer adds R/qtl2's Bayes interval
"""

import io
import string
import tomllib
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import gwfm
from benchmarks.rqtl2 import bayes_intervals
from benchmarks.timing import Row, print_table, timed
from benchmarks.true_loci import Runner, runner_from, runner_parser, table_of
from gwfm.io.annotation.genes import read_genes
from gwfm.io.genotypes.bed import write_bed
from gwfm.simulation.crosses import draw_splits

BASES_PER_VARIANT = 2000
NULLS_PER_TRAIT = 3
ONE_QTL = ("--share", 0.10, "--share", 0.15)
TWO_QTLS = ("--causal", 2, "--share", 0.08, "--share", 0.12)
SERIES = (*ONE_QTL, "--alleles", "series")
NULL = ("--causal", 0)
PEER_CELLS = ("two alleles", "allelic series")


@dataclass(frozen=True)
class Cell:
    """`simulate` and `run` are options. With `has_wrong_map` the run assumes an even one."""

    cross: str
    traits: str
    simulate: tuple[object, ...]
    analysis: str = "default"
    run: tuple[object, ...] = ()
    has_wrong_map: bool = False


def _mouse_genes(data: Path) -> pd.DataFrame:
    return read_genes(str(data / "mouse_hs/genes.GRCm38.bed.gz")).genes


def catalogue(data: Path, name: str, runner: Runner, without: Sequence[int] = ()) -> Path:
    """Variants of eight founders, spread evenly over the mouse's autosomes."""
    path, rng = runner.out / f"{name}-{runner.seed}-{len(without)}.bed", runner.rng(name)
    if not path.exists():
        ends = _mouse_genes(data).groupby("chrom")["end"].max().filter(regex=r"^\d+$")
        places = [np.unique(rng.integers(1, end, end // BASES_PER_VARIANT)) for end in ends]
        chrom, position = np.repeat(ends.index, list(map(len, places))), np.concatenate(places)
        variants = pd.DataFrame({"chrom": chrom, "position": position})
        variants = variants.assign(variant=variants.index, effect_allele="A", other_allele="G")
        dosages = 2 * draw_splits(len(variants), 8, rng)
        kept, founders = ~variants["position"].isin(without), list(string.ascii_uppercase[:8])
        write_bed(path.with_suffix(""), dosages[kept], variants[kept], founders)
    return path


def cells(data: Path, runner: Runner) -> Iterator[Cell]:
    mouse = ("--genes", data / "mouse_hs/genes.GRCm38.bed.gz")
    recla = ("--genotypes", data / "crosses/recla.zip", *mouse)
    true = ("--founder-variants", catalogue(data, "catalogue", runner))
    unrelated = ("--founder-variants", catalogue(data, "unrelated", runner))
    bred = (*recla, "--samples", 750)
    for name, cross in (("DO 750", bred), ("Recla", recla)):
        yield Cell(name, "no QTL", (*cross, *NULL))
        for traits, options in (("two alleles", ONE_QTL), ("allelic series", SERIES)):
            yield Cell(name, traits, (*cross, *options, *true))
            if cross is bred:
                yield Cell(name, traits, (*cross, *options, *true), "catalogue", true)
    one = (*bred, *ONE_QTL, *true)
    truth = table_of(_simulated(Cell("DO 750", "two alleles", one), runner), "truth")
    lacking = ("--founder-variants", catalogue(data, "catalogue", runner, list(truth["position"])))
    yield Cell("DO 750", "two alleles", one, "catalogue that lacks the QTL", lacking)
    yield Cell("DO 750", "two alleles", one, "unrelated catalogue", unrelated)
    yield Cell("DO 750", "two linked", (*bred, *TWO_QTLS, *true))
    noisy = (*bred, *ONE_QTL, *true, "--genotype-error", 0.02)
    yield Cell("DO 750", "two alleles, 2% of calls wrong", noisy, "even map", has_wrong_map=True)
    yield Cell("Recla", "no QTL, log-normal", (*recla, *NULL, "--distribution", "lognormal"))
    plants = ("--genes", data / "arabidopsis/genes.TAIR10.bed.gz")
    for name, cross in (
        ("MAGIC", ("--genotypes", data / "crosses/arabmagic_tair9.zip", *plants)),
        ("F2 300", ("--design", "intercross")),
        ("BXD", ("--genotypes", data / "crosses/bxd.zip", *mouse)),
    ):
        yield Cell(name, "no QTL", (*cross, *NULL))
        yield Cell(name, "two alleles", (*cross, *ONE_QTL))
    yield Cell("F2 120", "no QTL", ("--design", "intercross", "--samples", 120, *NULL))


def _with_even_map(cross: Path) -> Path:
    changed = cross.with_name("even-map.zip")
    with zipfile.ZipFile(cross) as old, zipfile.ZipFile(changed, "w") as new:
        physical = pd.read_csv(io.BytesIO(old.read("pmap.csv")), index_col=[0, 1])
        for name in old.namelist():
            new.writestr(name, (physical / 2).to_csv() if name == "gmap.csv" else old.read(name))
    return changed


def _simulated(cell: Cell, runner: Runner) -> Path:
    name = "-".join(f"{cell.cross} {cell.traits}".replace(",", "").split())
    folder = runner.out / f"{name}.{runner.seed}.{runner.traits}"
    if not (folder / "run.toml").exists():
        count = runner.traits * (NULLS_PER_TRAIT if cell.traits.startswith("no QTL") else 1)
        options = ("--seed", runner.seed, "--traits", count, "--out", folder)
        timed([*runner.program, "simulate", *cell.simulate, *options])
    return folder


def measure(cell: Cell, runner: Runner) -> Row:
    folder = _simulated(cell, runner)
    inputs = tomllib.loads((folder / "run.toml").read_text())
    cross = Path(inputs["genotypes"][0])
    cross = _with_even_map(cross) if cell.has_wrong_map else cross
    options = ("--genotypes", cross, "--genes", inputs["genes"], *cell.run)
    name = f"{folder.name}-{cell.analysis}".replace(" ", "-")
    run = runner.run(name, table_of(folder, "phenotypes"), *options)
    traits = gwfm.score(run, folder / "truth.tsv").traits
    return {
        "cross": cell.cross,
        "traits": cell.traits,
        "analysis": cell.analysis,
        "found": float(traits["in_locus"].sum() / max(traits["causal"].sum(), 1)),
        "recall": float(traits["covered"].mean()),
        "median set": float(traits["set_size"].median()),
        "false locus": float((traits["other_loci"] > 0).mean()),
    }


def peer_rows(chosen: list[Cell], data: Path, runner: Runner) -> Iterator[Row]:
    """The genes that overlap the interval on the QTL's chromosome. Both cells share one cross."""
    folders = {
        cell.traits: _simulated(cell, runner)
        for cell in chosen
        if cell.cross == "DO 750" and cell.traits in PEER_CELLS
    }
    values, truths = [], []
    for kind, folder in folders.items():
        prefix = kind.replace(" ", "_")
        values.append(table_of(folder, "phenotypes").set_index("IID").add_prefix(prefix))
        truth = table_of(folder, "truth")
        truths.append(truth.assign(kind=kind).set_index(prefix + truth["trait"]))
    (cross,) = {(folder / "cross.zip").read_bytes(): folder for folder in folders.values()}.values()
    truth, genes = pd.concat(truths), _mouse_genes(data)
    ends = bayes_intervals(
        cross / "cross.zip", pd.concat(values, axis=1), truth["chrom"], cross / "rqtl2"
    )
    for (kind, kinship), own in truth.join(ends).groupby(["kind", "kinship"]):
        sizes = [
            (
                (genes["chrom"] == x.chrom) & (genes["end"] >= x.start) & (genes["start"] < x.end)
            ).sum()
            for x in own.itertuples()
        ]
        yield {
            "R/qtl2's Bayes interval, DO 750": kind,
            "kinship": kinship,
            "holds the QTL": float(own["position"].between(own["start"], own["end"]).mean()),
            "median genes": float(np.median(sizes)),
        }


def main() -> None:
    parser = runner_parser(__doc__)
    parser.add_argument("--only", default="", help="text in the names of the cells to run")
    parser.add_argument("--peer", action="store_true")
    arguments = parser.parse_args()
    runner = runner_from(arguments)
    chosen = [
        cell
        for cell in cells(arguments.data, runner)
        if arguments.only in f"{cell.cross} {cell.traits} {cell.analysis}"
    ]
    print_table(measure(cell, runner) for cell in chosen)
    if arguments.peer:
        print_table(peer_rows(chosen, arguments.data, runner))


if __name__ == "__main__":
    main()
