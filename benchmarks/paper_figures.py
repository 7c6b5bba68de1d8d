"""The figures of docs/paper.md."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MOST_GENES_CHOSEN = 30


def draw_times(times: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(5, 3.2), layout="constrained")
    axis = figure.subplots()
    for colour, (method, rows) in zip(COLOURS, times.groupby("method", sort=False), strict=False):
        axis.loglog(rows["variants"], rows["seconds"], "o-", color=colour, label=method)
    axis.set(xlabel="Variants in the locus", ylabel="Seconds")
    axis.legend(frameon=False, fontsize="small")
    _save(figure, path)


def draw_rankings(outcomes: pd.DataFrame, path: Path) -> None:
    """`outcomes` has the number of top genes `needed` to hold every causal one."""
    panels, counts = outcomes["panel"].unique(), sorted(outcomes["causal"].unique())
    figure = Figure(figsize=(9, 2.2 * len(panels) + 0.4), layout="constrained")
    axes = figure.subplots(len(panels), len(counts), sharex=True, sharey=True, squeeze=False)
    chosen = np.arange(1, MOST_GENES_CHOSEN + 1)
    for (panel, causal), cell in outcomes.groupby(["panel", "causal"]):
        axis = axes[list(panels).index(panel), counts.index(causal)]
        for colour, (name, rows) in zip(COLOURS, cell.groupby("method", sort=False), strict=False):
            recall = (rows["needed"].to_numpy()[:, None] <= chosen).mean(axis=0)
            axis.semilogx(chosen, recall, color=colour, label=name, zorder=2 + (name == "gwfm"))
        axis.set(title=f"{panel}, {causal} causal", xticks=[1, 2, 5, 10, 20])
        axis.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    figure.supxlabel("Genes chosen")
    figure.supylabel("Recall")
    axes[0, 0].legend(frameon=False, fontsize="small")
    _save(figure, path)


def draw_ld_errors(errors: dict[str, np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axis = figure.subplots()
    axis.axhline(0, color="0.8")
    labels = [label.replace(", ", ",\n") for label in errors]
    axis.boxplot(list(errors.values()), tick_labels=labels, whis=(1, 99), showfliers=False)
    axis.set_ylabel("Correlation of statistics minus LD")
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    for axis in figure.axes:
        axis.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=90)
