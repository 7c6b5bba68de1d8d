"""The share of polygenic traits with no locus that get one from `gwfm run`.

python -m benchmarks.null_traits --out /tmp/loci [--gwfm PROGRAM] [PANEL ...]
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.locus_panels import Panel
from benchmarks.timing import Row
from benchmarks.true_loci import Runner, print_cells, table_of
from gwfm.arrays import Floats

SHAPES = {
    "normal": lambda values: values,
    "log-normal": np.exp,
    "0/1, 10% cases": lambda values: (values > np.quantile(values, 0.9, axis=0)) * 1.0,
    "0/1, 30% cases": lambda values: (values > np.quantile(values, 0.7, axis=0)) * 1.0,
}
# A share near 5% must be told from both 3.5% and 6%, which takes more traits than the other cells.
NORMAL_MULTIPLE = 10
MOST_LINES = 200
SEX_DIFFERENCE = 2.0


def cells(name: str, panel: Panel, runner: Runner, only: str = "") -> Iterator[Row]:
    def draw(case: str) -> Floats:
        rng = runner.rng(name, case)
        count = runner.traits * (NORMAL_MULTIPLE if case == "normal" else 1)
        return np.column_stack([panel.background.draw(rng) for _ in range(count)])

    def measure(case: str, inputs: list[object], ids: list[str], values: Floats) -> Iterator[Row]:
        if only in case:
            table = pd.DataFrame(values, pd.Index(ids, name="id")).add_prefix("t").reset_index()
            label = "".join(letter if letter.isalnum() else "-" for letter in f"{name} {case}")
            loci = table_of(runner.run(label, table, *inputs), "loci")
            share = loci["trait"].nunique() / values.shape[1]
            yield {"panel": name, "case": case, "traits": values.shape[1], "with a locus": share}

    inputs = panel.write(runner.out / f"{name}-genotyped")
    for case, shape in SHAPES.items():
        yield from measure(case, inputs, panel.ids, shape(draw(case)))

    rng = runner.rng(name, "replicates")
    lines = rng.permutation(len(panel.ids))[:MOST_LINES]
    owners = np.repeat(lines, rng.integers(1, 6, len(lines)))
    errors = rng.standard_normal((len(owners), runner.traits))
    ids = [panel.ids[owner] for owner in owners]
    yield from measure("1 to 5 rows a line", inputs, ids, draw("rows")[owners] + errors)
    ids = [f"s{number}" for number in range(len(owners))]
    clones = replace(panel, dosages=panel.dosages[:, owners], ids=ids)
    inputs = clones.write(runner.out / f"{name}-clones")
    yield from measure("1 to 5 samples a line", inputs, ids, draw("clones")[owners] + errors / 2)
    yield from measure("a value copied to them", inputs, ids, draw("copies")[owners])

    if panel.male is not None:
        values = draw("sex") + SEX_DIFFERENCE * panel.male[:, None]
        inputs = panel.write(runner.out / f"{name}-genotyped")
        yield from measure("differs by sex, which is not given", inputs, panel.ids, values)
        halved, on_x = panel.dosages.copy(), (panel.variants["chrom"] == "X").to_numpy()
        halved[np.ix_(on_x, panel.male)] //= 2
        inputs = replace(panel, dosages=halved).write(runner.out / f"{name}-halved")
        yield from measure("the same, with a male's X as 0 or 1", inputs, panel.ids, values)


if __name__ == "__main__":
    print_cells(__doc__, cells)
