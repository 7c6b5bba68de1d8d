"""The positions of a chromosome at which founders are inferred and traits are tested."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.haplotypes.chains import NO_CALL, UNKNOWN
from gwfm.haplotypes.hmm import Markers

WIDEST_STEP = 1.0
"""In centimorgans. Probabilities are close to linear over such a step, so they are interpolated."""


@dataclass(frozen=True)
class Grid:
    """`marker` is -1 between markers. `weight` counts the markers that each position stands for."""

    centimorgans: Floats
    position: Ints
    marker: Ints
    weight: Ints


def in_order(positions: Ints) -> Ints:
    """The indices of a longest run of `positions` that never falls."""
    if (np.diff(positions) >= 0).all():
        return np.arange(len(positions))
    ends: list[int] = []
    last: list[int] = []
    previous = np.full(len(positions), -1)
    for index, position in enumerate(positions.tolist()):
        length = bisect_right(ends, position)
        ends[length : length + 1], last[length : length + 1] = [position], [index]
        previous[index] = last[length - 1] if length else -1
    run = [last[-1]]
    while previous[run[-1]] >= 0:
        run.append(int(previous[run[-1]]))
    return np.array(run[::-1])


def choose_grid(centimorgans: Floats, positions: Ints, least_step: float) -> Grid:
    """The markers, thinned to `least_step` centimorgans, with wide gaps filled.

    A marker that the two maps order differently still informs its neighbours, but is no position.
    """
    kept = in_order(positions)
    if least_step:
        cells = centimorgans[kept] // least_step
        is_first = np.diff(cells, prepend=-np.inf) > 0
        # Where the map is flat for long, its two ends give the stretch between them.
        is_last = np.diff(cells, append=np.inf) > 0
        lengths = positions[kept][is_last] - positions[kept][is_first]
        is_last[is_last] = lengths > 4 * np.ptp(positions[kept]) / len(lengths)
        kept = kept[is_first | is_last | (kept == kept[-1])]
    steps = np.maximum(np.ceil(np.diff(centimorgans[kept]) / WIDEST_STEP - 1e-9), 1).astype(int)
    at = np.append(0, np.cumsum(steps))
    everywhere = np.arange(at[-1] + 1)
    marker, weight = np.full(len(everywhere), -1), np.zeros(len(everywhere), int)
    marker[at], weight[at] = kept, np.diff(kept, append=len(positions))
    places = np.interp(everywhere, at, positions[kept]).round().astype(np.int64)
    return Grid(np.interp(everywhere, at, centimorgans[kept]), places, marker, weight)


def with_positions(markers: Markers, centimorgans: Floats) -> tuple[Markers, Ints, Ints]:
    """The markers with ascending positions put among them, and the new rows of each of the two."""
    at = np.searchsorted(markers.centimorgans, centimorgans)
    added = at + np.arange(len(at))
    joined = Markers(
        np.insert(markers.centimorgans, at, centimorgans),
        np.insert(markers.calls, at, NO_CALL, axis=0),
        np.insert(markers.alleles, at, UNKNOWN, axis=0),
        markers.is_x,
    )
    return joined, np.delete(np.arange(len(joined.centimorgans)), added), added


def on_grid(markers: Markers, grid: Grid) -> tuple[Markers, Ints]:
    """The markers with the grid's other positions among them, and the grid's rows."""
    is_added = grid.marker < 0
    joined, old, added = with_positions(markers, grid.centimorgans[is_added])
    rows = old[grid.marker]
    rows[is_added] = added
    return joined, rows
