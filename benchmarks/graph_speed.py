"""Time and memory of `gwfm graph` on one replicate of the GAW17 replica, from nothing.

python -m benchmarks.graph_speed [--samples N] [--variants N] [--workers N]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.graph_replica import COVARIATES, OUTCOMES
from benchmarks.timing import GWFM, Row, print_table, timed
from gwfm.graphical.compile import compile_kernels
from gwfm.pipeline.simulate.replica import write_replica

PAPER_CONFIG = Path(__file__).resolve().parents[1] / "configs" / "paper.toml"
CASES = {"default": [], "configs/paper.toml": ["--config", str(PAPER_CONFIG)]}


def speed_rows(
    samples: int | None = None, variants: int | None = None, workers: int = 2
) -> Iterator[Row]:
    """Each run includes the import, all four stages and the report, but not compilation."""
    compile_kernels()
    with tempfile.TemporaryDirectory() as folder:
        write_replica(folder, seed=101, samples=samples, variants=variants)
        command = [
            *(*GWFM, "graph", f"--genotypes={folder}/genotypes.bed"),
            *(f"--phenotypes={folder}/phenotypes.tsv", f"--genes={folder}/genes.bed"),
            *(f"--outcome={name}" for name in OUTCOMES),
            *(f"--covariate={name}" for name in COVARIATES),
            *("--population=population", f"--workers={workers}"),
        ]
        for number, (case, options) in enumerate(CASES.items()):
            timing = timed([*command, *options, f"--out={folder}/run{number}"])
            yield {
                "settings": case,
                "wall s": timing.wall,
                "CPU s": timing.cpu,
                "GB": timing.peak_gb,
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int)
    parser.add_argument("--variants", type=int)
    parser.add_argument("--workers", type=int, default=2)
    print_table(speed_rows(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
