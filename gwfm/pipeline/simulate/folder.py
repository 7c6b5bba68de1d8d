"""The folder that a simulation is written to."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import tomli_w

from gwfm.arrays import Ints
from gwfm.config.simulate import SimulateSettings
from gwfm.errors import InputError
from gwfm.io.genotypes.bed import write_bed
from gwfm.io.text.tsv import tsv_bytes
from gwfm.pipeline.simulate.panel import Panel
from gwfm.store.access import restrict
from gwfm.store.folder import Folder, is_remote
from gwfm.version import __version__

logger = logging.getLogger(__name__)

RECORD = "simulation.json"
RECORD_FORMAT = 1
TRUTH = "truth.tsv"
HIDDEN_SHARE_WORTH_A_WARNING = 0.1


@dataclass(frozen=True)
class Simulation:
    """A simulated study. `config` is a TOML file that gives its inputs to gwfm's `command`."""

    out: str
    genotypes: tuple[str, ...]
    phenotypes: str
    genes: str
    command: Literal["run", "graph"]
    config: str
    truth: pd.DataFrame


def _record(settings: SimulateSettings) -> dict[str, Any]:
    content = settings.model_dump(mode="json", exclude={"out"})
    return {"format": RECORD_FORMAT, "gwfm": __version__, "settings": content}


def checked_folder(settings: SimulateSettings) -> Folder:
    """The output folder, if it is empty or holds this very simulation."""
    if is_remote(settings.out):
        raise InputError(f"{settings.out}: simulations are written locally. Give a local --out.")
    folder = Folder(settings.out.removeprefix("file://"))
    if folder.is_file():
        raise InputError(f"{settings.out} is a file. Give a new folder as --out.")
    if folder.names() and not _holds(folder, settings):
        raise InputError(
            f"{settings.out} holds other files, or a simulation with other settings. "
            "Give a new folder as --out."
        )
    return folder


def _holds(folder: Folder, settings: SimulateSettings) -> bool:
    try:
        earlier, now = folder.read_json(RECORD)["settings"], _record(settings)["settings"]
        # Another version may have more settings or fewer.
        return all(earlier[name] == now[name] for name in earlier.keys() & now.keys())
    except FileNotFoundError, ValueError, KeyError, TypeError, AttributeError:
        return False


def claim(folder: Folder, settings: SimulateSettings) -> None:
    folder.write_json(RECORD, _record(settings), indent=2)


def write_study(
    folder: Folder, panel: Panel, phenotypes: pd.DataFrame, hidden: Ints, settings: SimulateSettings
) -> dict[str, Any]:
    """Write the inputs that the user does not already have; return all as settings of a run."""
    inputs = settings.model_dump(include={"genotypes", "positions", "genes", "gene_type"})
    if panel.write is not None:
        inputs |= panel.write(folder)
    elif settings.hide or not settings.genotypes:
        restrict(folder.url, settings.genotypes or ())
        _write_genotypes(Path(folder.locate("genotypes")), panel, hidden)
        inputs |= {"genotypes": (folder.locate("genotypes.bed"),), "positions": None}
    if settings.genes is None:
        bed = panel.genes.assign(start=panel.genes["start"] - 1)[["chrom", "start", "end", "gene"]]
        folder.write_bytes("genes.bed", tsv_bytes(bed, header=False))
        inputs["genes"] = folder.locate("genes.bed")
    folder.write_bytes("phenotypes.tsv", tsv_bytes(phenotypes))
    return inputs | {"phenotypes": folder.locate("phenotypes.tsv")}


def finish(
    folder: Folder, command: Literal["run", "graph"], inputs: dict[str, Any], truth: pd.DataFrame
) -> Simulation:
    config = f"{command}.toml"
    folder.write_bytes(config, tomli_w.dumps({k: v for k, v in inputs.items() if v}).encode())
    genotypes, phenotypes, genes = (inputs[name] for name in ("genotypes", "phenotypes", "genes"))
    return Simulation(
        folder.url, genotypes, phenotypes, genes, command, folder.locate(config), truth
    )


def _write_genotypes(prefix: Path, panel: Panel, hidden: Ints) -> None:
    kept = panel.sites["genotyped"].to_numpy().copy()
    markers = np.count_nonzero(kept)
    kept[hidden] = False
    lost = 1 - np.count_nonzero(kept) / markers
    if lost > HIDDEN_SHARE_WORTH_A_WARNING:
        logger.warning(
            "Hiding the causal variants removes %.0f%% of the panel, so it will seem to resolve "
            "less than it does. Simulate fewer traits at a time, with several seeds.",
            100 * lost,
        )
    blocks = (dosages[kept[rows]] for rows, dosages in panel.blocks())
    write_bed(prefix, blocks, panel.sites[kept], panel.sample_ids)
