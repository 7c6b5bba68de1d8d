"""Fit the constants of gwfm/finemapping/fitted.py again, one at a time, through `gwfm run`.

    python -m benchmarks.refit --out /tmp/refit [--traits N] [CONSTANT ...]

Each is tried at its value and on either side of it, on the same traits, and keeps the best value
while the next is tried. A gene constant maximises the log score of the genes' probabilities. A
margin takes its most generous value that keeps false loci within their limit.
"""

import sys
from dataclasses import replace
from itertools import chain

import numpy as np

from benchmarks import null_traits, true_loci
from benchmarks.calibration_experiments import Bench, Experiment
from benchmarks.locus_panels import load_panel
from benchmarks.timing import Row, print_table
from benchmarks.true_loci import Runner, runner_from, runner_parser
from gwfm.finemapping import fitted

TUNING_SEED = 11
STEP = 1.4
MOST_FALSE = 0.055
# A change must gain this much log score a trait, which is about the noise of 300 traits.
LEAST_GAIN = 0.01
# The values to try, the most generous first, and the benchmark's cells that they must keep honest.
MARGINS = {
    "ALPHA_SPENT": ((1.0, 0.9, 0.8), null_traits.cells, "normal"),
    "MARGIN_IF_NOT_NORMAL": ((0.0, 0.013, 0.026), null_traits.cells, "log-normal"),
    "MOST_CAUTION": ((1.0, 0.85, 0.7), null_traits.cells, "0/1"),
    "LEAK_OF_INFERRED_SEX": ((0.0, 0.02, 0.04), null_traits.cells, "sex"),
    "FURTHER_SHARE": ((1.0, 0.5, 0.25), true_loci.cells, "hidden-additive-0.3"),
    "SHADOW_GAPS": ((1.0, 2.3, 4.0), true_loci.cells, "hidden-additive-0.9"),
}
PANELS = ("mouse", "Arabidopsis")
CONSTANTS = [name for name in vars(fitted) if name.isupper()]


def _label() -> str:
    return "-".join(f"{getattr(fitted, name):.3g}" for name in CONSTANTS)


def log_score(bench: Bench, traits: int) -> Row:
    """The mean over traits of log P(which genes are causal), as if genes were independent."""
    bench = replace(bench, out=bench.out / _label())
    scores = [
        bench.score(Experiment(panel, "hidden", "spread", (1, 2, 3), traits // 3, {"hide": True}))
        for panel in PANELS
    ]
    chances = [
        s.genes["probability"].where(s.genes["causal"], 1 - s.genes["probability"]) for s in scores
    ]
    total = sum(np.log(np.maximum(own, 1e-4)).sum() for own in chances)
    return {
        "score": total / sum(len(score.traits) for score in scores),
        "recall": np.mean([score.traits["covered"].mean() for score in scores]),
        "set size": np.mean([score.traits["set_size"].mean() for score in scores]),
    }


def false_share(name: str, runner: Runner, bench: Bench) -> Row:
    values = {each: getattr(fitted, each) for each in CONSTANTS}
    code = f"from gwfm.finemapping import fitted; vars(fitted).update({values})"
    code += "\nfrom gwfm.cli.app import main; main()"
    runner = replace(runner, out=runner.out / _label(), program=[sys.executable, "-c", code])
    _, cells, only = MARGINS[name]
    rows = chain(*(cells(panel, load_panel(panel, bench.data), runner, only) for panel in PANELS))
    return {"false": np.mean([row.get("with a locus", row.get("any other")) for row in rows])}


def refit(name: str, runner: Runner, bench: Bench) -> list[Row]:
    current, rows = getattr(fitted, name), []
    around = (current, type(current)(current / STEP), type(current)(current * STEP))
    for value in MARGINS[name][0] if name in MARGINS else around:
        setattr(fitted, name, value)
        seen = (
            false_share(name, runner, bench) if name in MARGINS else log_score(bench, runner.traits)
        )
        rows.append({"constant": name, "value": value, **seen})
    if name in MARGINS:
        best = next((row for row in rows if row["false"] <= MOST_FALSE), rows[-1])
    else:
        best = max(rows, key=lambda row: row["score"] + LEAST_GAIN * (row is rows[0]))
    setattr(fitted, name, best["value"])
    return [row | {"chosen": "yes" * (row is best)} for row in rows]


def main() -> None:
    parser = runner_parser(__doc__)
    parser.add_argument("constants", nargs="*", default=CONSTANTS)
    # One worker is a thread of the process that holds the trial values.
    parser.set_defaults(seed=TUNING_SEED, workers=1)
    arguments = parser.parse_args()
    runner = runner_from(arguments)
    bench = Bench(arguments.data, runner.out, runner.seed, 1, 1)
    print_table(chain.from_iterable(refit(name, runner, bench) for name in arguments.constants))


if __name__ == "__main__":
    main()
