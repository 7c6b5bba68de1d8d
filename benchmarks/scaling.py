"""Two workers against one on a run of many traits, and the scheduler's load for 100,000 loci.

python -m benchmarks.scaling
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from threading import Event, Thread

import numpy as np
import psutil

import gwfm
from benchmarks.timing import GWFM, Row, fastest, print_table
from gwfm.config.run import RunSettings
from gwfm.io.annotation.regions import Region
from gwfm.lmm.filters import Filters
from gwfm.pipeline.core.execution import execute
from gwfm.pipeline.core.work import content_key
from gwfm.pipeline.run import fine_mapping
from gwfm.pipeline.run.genotype_loci import GenotypeLoci
from gwfm.pipeline.run.loci import Locus
from gwfm.pipeline.run.workspace import WHOLE_GENOME, Trait, Workspace
from tests.cluster.programs import Programs, wait_for

_LOCI_PER_TRAIT = 5


def speedup_rows(traits: int = 2000, repeats: int = 2) -> Iterator[Row]:
    """Whole commands, from their start to their tables, on 500 samples and 10,000 variants."""
    with tempfile.TemporaryDirectory() as scratch:
        study = gwfm.simulate(out=f"{scratch}/study", samples=500, variants=10_000, traits=traits)
        out = Path(scratch) / "out"
        command = [*GWFM, "run", "--config", study.config, "--out", out, "--no-report"]
        # This fills numba's cache.
        fastest(1, out, [*command, "--trait", "trait1"])
        one, two = (fastest(repeats, out, [*command, "--workers", n]) for n in (1, 2))
        for workers, timing in enumerate((one, two), 1):
            yield {
                "traits": traits,
                "workers": workers,
                "wall s": timing.wall,
                "CPU s": timing.cpu,
                "peak GB": timing.peak_gb,
                "speed-up": one.wall / timing.wall,
            }


def scheduler_rows(n_loci: int = 100_000) -> Iterator[Row]:
    """The fine-mapping stage on `dask scheduler`, with two workers that skip the arithmetic."""
    loci = _loci(n_loci)
    with tempfile.TemporaryDirectory() as scratch, closing(Programs(Path(scratch))) as programs:
        scheduler = programs.scheduler()
        options = ("--no-nanny", "--preload=benchmarks.scaling")
        workers = [programs.worker(scheduler, *options) for _ in range(2)]
        wait_for(lambda: all("Registered to" in worker.output() for worker in workers))
        process, ended = psutil.Process(scheduler.pid), Event()
        sizes = [process.memory_info().rss]

        def watch() -> None:
            while not ended.wait(0.05):
                sizes.append(process.memory_info().rss)

        Thread(target=watch, daemon=True).start()
        started = time.perf_counter(), time.process_time(), sum(process.cpu_times()[:2])
        n_tasks = _dispatch(loci, f"{scratch}/out", scheduler.address)
        ended.set()
        yield {
            "loci": n_loci,
            "tasks": n_tasks,
            "wall s": time.perf_counter() - started[0],
            "client CPU s": time.process_time() - started[1],
            "scheduler CPU s": sum(process.cpu_times()[:2]) - started[2],
            "scheduler MB, idle": round(sizes[0] / 1e6),
            "scheduler MB, peak": round(max(sizes) / 1e6),
        }


def dask_setup(worker: object) -> None:
    """Dask calls this in each worker of `scheduler_rows`."""
    fine_mapping._fine_map_batch = lambda *_: {}


def _loci(count: int) -> dict[str, Locus]:
    """Of 120 variants at the median, and a few of thousands."""
    sizes = np.random.default_rng(1).lognormal(np.log(120), 1, count).astype(int) + 1
    loci = {}
    for number, size in enumerate(sizes.tolist()):
        name, start = f"trait{number // _LOCI_PER_TRAIT}", number % _LOCI_PER_TRAIT * 100_000
        trait = Trait(
            name, content_key(name), content_key("samples"), 2000, 2000, 1, (2000, 2000, 1)
        )
        region, rows = Region("1", start + 1, start + size), range(start, start + size)
        signal = {"lead": start, "first": start, "last": start + size, "log_p": -30.0, "rivals": {}}
        others = list(range(_LOCI_PER_TRAIT - 1))
        search, model = content_key(name, "search"), (WHOLE_GENOME, 0.5, 5e-8)
        locus = Locus(trait, search, 10**6, region, rows, [signal], others, *model, "bp")
        loci[content_key(locus.id)] = locus
    return loci


def _dispatch(loci: dict[str, Locus], out: str, scheduler: str) -> int:
    files = dict.fromkeys(("genotypes", "phenotypes", "genes", "out"), out)
    settings = RunSettings.model_validate({**files, "cluster": {"scheduler": scheduler}})
    with execute("run", out, [], settings.cluster) as execution:
        execution.begin({}, {})
        filters = Filters(settings.min_maf, settings.min_carriers, settings.max_missing)
        space = Workspace(execution.folder, out, content_key("kinship"), filters, False, "")
        fine_mapping.fine_map(
            space.folder, execution.stages, GenotypeLoci(space), loci, {}, settings
        )
        execution.finish()
    return int(execution.record["stages"]["Fine-mapping"][1])


if __name__ == "__main__":
    print_table(speedup_rows())
    print_table(scheduler_rows())
