"""Every table of docs/speed.md.

    python -m benchmarks.speed [PART...]

It needs the `dev` extra, ../shared/data, an idle machine, and on PATH: jamma, CAVIAR, Rscript with
susieR, plink2, bcftools and chromium. GWFM_RQTL2 names an Rscript that has qtl2, and GWFM_SUSIE
may name the one that has susieR.
"""

import argparse
from functools import partial

from benchmarks import (
    commands,
    cross_speed,
    enumeration,
    graph_speed,
    importing,
    report,
    sampling_error,
    scale,
    scaling,
    whole_run,
)
from benchmarks.timing import print_table
from gwfm.finemapping.compile import compile_kernels

PARTS = {
    "runs": whole_run.one_trait_rows,
    "many-traits": whole_run.many_trait_rows,
    "large-runs": whole_run.large_rows,
    "exact": enumeration.exact_rows,
    "finemap": enumeration.finemap_rows,
    "large-locus": enumeration.large_rows,
    "error": sampling_error.rows,
    "scale": scale.rows,
    "import": importing.speed_rows,
    "crosses": cross_speed.peer_rows,
    "large-crosses": cross_speed.large_rows,
    "workers": scaling.speedup_rows,
    "scheduler": scaling.scheduler_rows,
    "graph": graph_speed.speed_rows,
    "report": report.rows,
    "commands": partial(commands.command_rows, "small"),
    "large-commands": partial(commands.command_rows, "large"),
    "start-up": commands.start_up_rows,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    chosen = parser.parse_args().parts or PARTS
    if unknown := set(chosen) - PARTS.keys():
        parser.error(f"there is no part {', '.join(unknown)}")
    compile_kernels()
    for part in chosen:
        print(f"\n## {part}", flush=True)
        print_table(PARTS[part]())
