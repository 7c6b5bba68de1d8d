"""`gwfm demo`: simulate a structured population, analyse it and score the result."""

import os

from gwfm.config.base import resolve_location
from gwfm.errors import InputError
from gwfm.pipeline.core.stages import Progress
from gwfm.pipeline.run.api import run
from gwfm.pipeline.run.tables import OUTPUTS
from gwfm.pipeline.simulate.api import simulate
from gwfm.pipeline.simulate.folder import RECORD, TRUTH
from gwfm.pipeline.simulate.score import Score, score
from gwfm.store.runs.folder import RunFolder

INPUTS = "simulated"


def demo(
    out: str | os.PathLike[str],
    *,
    seed: int = 1,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Score:
    """Write simulated inputs to `out`/simulated, and an ordinary run on them to `out`."""
    folder = RunFolder(resolve_location(out))
    inputs = folder / INPUTS
    if folder.earlier_record("run", OUTPUTS) is not None and not inputs.exists(RECORD):
        raise InputError(
            f"--out {folder.url} holds a run that the demo would replace. Choose another folder."
        )
    simulation = simulate(out=inputs.url, seed=seed, traits=4, causal=(1, 2), min_ncp=8, max_ncp=11)
    run(simulation.config, out=folder.url, seed=seed, workers=workers, progress=progress)
    return score(folder.url, inputs.locate(TRUTH))
