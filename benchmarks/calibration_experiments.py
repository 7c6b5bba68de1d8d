"""Simulate traits on each panel and analyse them with `gwfm run`, as a user would."""

import shutil
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import pandas as pd

from gwfm.pipeline.core.importing import import_genotypes
from gwfm.pipeline.run.api import run
from gwfm.pipeline.simulate.api import simulate
from gwfm.pipeline.simulate.folder import TRUTH
from gwfm.pipeline.simulate.score import Score, score
from gwfm.store.runs.folder import WORK

Options = dict[str, Any]

REAL_PANELS = {
    "mouse": ("mouse_hs/hs.bed", "mouse_hs/genes.GRCm38.bed.gz"),
    "Arabidopsis": ("arabidopsis/atwell.bed", "arabidopsis/genes.TAIR10.bed.gz"),
    "human sequence": ("human_1kg/chr20_1-4Mb.EUR.phased.vcf.gz", "human_1kg/genes.GRCh37.bed.gz"),
}
PANEL_OPTIONS: dict[str, Options] = {
    "mouse": {"window": 40},
    "Arabidopsis": {"window": 200},
    "human sequence": {"window": 400, "heritability": 0},
    "F2": {"design": "f2", "window": 80},
}
# Hiding takes markers out of a real panel, so each copy of it serves only this many traits.
TRAITS_PER_COPY = {"mouse": 255, "human sequence": 255}


@dataclass(frozen=True)
class Experiment:
    """`traits` for each number in `causal`; `options` go to `simulate`.

    A run keeps its working files only if other methods are to be `compared` on its loci.
    """

    panel: str
    regime: str
    assignment: str
    causal: tuple[int, ...]
    traits: int
    options: Options = field(default_factory=dict)
    compared: bool = False

    @property
    def name(self) -> str:
        return f"{self.panel} {self.regime} {self.assignment}".replace(",", "").replace(" ", "-")


def experiments() -> list[Experiment]:
    hidden = {"hide": True}
    weak = {"min_ncp": 5, "max_ncp": 8, "max_ld": 0.95}
    rare = {"min_maf": 0.02, "max_maf": 0.1}
    # Cutting a trait in two costs a third or more of its non-centrality.
    binary = {"distribution": "binary", "case_share": 0.3, "min_ncp": 9, "max_ncp": 13}
    listed = []
    for panel in ("mouse", "Arabidopsis"):
        listed += [
            Experiment(panel, "genotyped", "spread", (1, 2, 3), 80),
            Experiment(panel, "hidden", "spread", (1, 2, 3), 80, hidden),
            Experiment(panel, "genotyped, weak", "spread", (3,), 60, weak),
            Experiment(panel, "hidden, rare", "spread", (1,), 60, rare | hidden),
            Experiment(panel, "hidden, binary trait", "spread", (1,), 60, binary | hidden),
            Experiment(panel, "genotyped", "nearest", (1, 3), 50),
            Experiment(panel, "hidden", "nearest", (1,), 50, hidden),
        ]
    listed += [
        Experiment("human sequence", "genotyped", "spread", (2,), 40),
        Experiment("human sequence", "hidden", "spread", (2,), 40, hidden),
        Experiment("F2", "hidden", "spread", (1,), 40, hidden),
    ]
    return [replace(each, compared=True) for each in listed]


@dataclass(frozen=True)
class Bench:
    """Where the real data are and the runs go. A finished run is not repeated."""

    data: Path
    out: Path
    seed: int
    scale: float
    workers: int | None

    def inputs(self, panel: str) -> Options:
        if panel not in REAL_PANELS:
            return {}
        genotypes, genes = (self.data / name for name in REAL_PANELS[panel])
        return {"genotypes": _store(genotypes, self.out), "genes": genes}

    def folders(self, experiment: Experiment) -> list[Path]:
        """Run the experiment. Each folder has a simulation, with its run in results/."""
        total = max(round(experiment.traits * self.scale), 1) * len(experiment.causal)
        hidden = experiment.options.get("hide")
        step = TRAITS_PER_COPY.get(experiment.panel, total) if hidden else total
        folders = []
        for start in range(0, total, step):
            folder = self.out / f"{experiment.name}.{self.seed}.{total}.{start}"
            if not (folder / "results" / "genes.tsv").exists():
                self._run(experiment, folder, min(step, total - start), start)
            folders.append(folder)
        return folders

    def score(self, experiment: Experiment) -> Score:
        parts = [score(f / "results", f / TRUTH) for f in self.folders(experiment)]
        tables = ([getattr(part, name) for part in parts] for name in ("causal", "traits", "genes"))
        return Score(*(pd.concat(table, ignore_index=True) for table in tables))

    def _run(self, experiment: Experiment, folder: Path, traits: int, start: int) -> None:
        options = self.inputs(experiment.panel) | PANEL_OPTIONS[experiment.panel]
        simulation = simulate(
            out=folder,
            traits=traits,
            causal=experiment.causal,
            seed=crc32(f"{experiment.name} {self.seed} {start}".encode()),
            **options | experiment.options,
        )
        run(
            simulation.config,
            out=folder / "results",
            assignment=experiment.assignment,
            workers=self.workers,
            associations=False,
            report=False,
        )
        if not experiment.compared:
            shutil.rmtree(folder / "results" / WORK)


@cache
def _store(genotypes: Path, out: Path) -> str:
    return import_genotypes(genotypes, out / f"{genotypes.stem}.zarr").url
