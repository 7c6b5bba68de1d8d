"""How often the check of z against LD names one flipped allele, beside susieR's kriging_rss.

python -m benchmarks.flips PANEL.bed ...      (needs Rscript with susieR)
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed

from gwfm.finemapping.consistency import check_agreement

VARIANTS = 100
# susieR's own rule for an allele switch: logLR > 2 and |z| > 2.
KRIGING = """
folder <- commandArgs(TRUE)[1]
for (name in list.files(folder, "[.]in$", full.names = TRUE)) {
  x <- unname(as.matrix(read.table(name)))
  named <- sapply(1:2, function(i) {
    d <- susieR::kriging_rss(x[, i], x[, -(1:2)])$conditional_dist
    paste(which(d$logLR > 2 & abs(d$z) > 2) - 1, collapse = " ")
  })
  writeLines(named, sub("in$", "out", name))
}
"""


def draw_locus(rng, panel):
    """One to three causal variants, of which the first is left out of a third of the loci."""
    start = rng.integers(panel.sid_count - 2 * VARIANTS)
    calls = panel.read(np.s_[:, start : start + 2 * VARIANTS], dtype=float)
    calls = np.nan_to_num(calls - np.nanmean(calls, axis=0))
    rows = calls[:, calls.std(axis=0) > 0.2].T[:VARIANTS]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    causal = rng.choice(len(rows), rng.integers(1, 4), replace=False)
    effects = rng.uniform(4, 12, len(causal)) * rng.choice([-1, 1], len(causal))
    z = rows @ (rng.normal(size=rows.shape[1]) + effects @ rows[causal])
    listed = np.setdiff1d(np.arange(len(rows)), causal[: int(rng.random() < 1 / 3)])
    return z[listed], (rows[listed] @ rows[listed].T).round(6)


def named_by_gwfm(z, ld):
    conflict = check_agreement(z, ld).conflict
    return [] if conflict is None else conflict.variants.tolist()


def measure(panel, loci, rng, folder):
    rows = []
    while len(rows) < loci:
        z, ld = draw_locus(rng, panel)
        if len(strong := np.flatnonzero(np.abs(z) > 2)):
            flipped = rng.choice(strong)
            faulty = np.where(np.arange(len(z)) == flipped, -z, z)
            np.savetxt(folder / f"{len(rows)}.in", np.column_stack([z, faulty, ld]), "%.6f")
            rows.append((flipped, named_by_gwfm(z, ld), named_by_gwfm(faulty, ld)))
    subprocess.run(
        ["Rscript", "-", folder], input=KRIGING.encode(), check=True, capture_output=True
    )
    for index, (flipped, sound, faulty) in enumerate(rows):
        theirs = (folder / f"{index}.out").read_text().splitlines()
        yield {
            "gwfm names the flip": flipped in faulty,
            "kriging_rss names it": str(flipped) in theirs[1].split(),
            "gwfm false alarm": bool(sound),
            "kriging_rss false alarm": bool(theirs[0]),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panels", nargs="+", type=Path, help="PLINK .bed files")
    parser.add_argument("--loci", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng, shares = np.random.default_rng(arguments.seed), {}
    for path in arguments.panels:
        with tempfile.TemporaryDirectory() as folder, open_bed(path) as panel:
            outcomes = pd.DataFrame(measure(panel, arguments.loci, rng, Path(folder)))
        shares[path.stem] = outcomes.mean()
    print((100 * pd.DataFrame(shares)).round(1).to_string())


if __name__ == "__main__":
    main()
