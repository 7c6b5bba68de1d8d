"""A sheet as SVG, written straight from its marks."""

import math
from html import escape
from itertools import pairwise

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.reporting.figures.font import FAMILY
from gwfm.reporting.figures.marks import POINTS_PER_INCH, Lines, Marker, Points, Shape, Text
from gwfm.reporting.figures.sheet import WIDTH, Sheet

# Shapes lie on a grid too fine to see, since whole numbers are short and quick to write.
_UNITS_PER_POINT = 10
_UNITS_PER_INCH = _UNITS_PER_POINT * POINTS_PER_INCH
# A browser takes much longer to fill one path of many overlapping strokes than several of a few.
_STROKES_IN_A_PATH = 200
_ANCHORS = {"left": "", "center": ' text-anchor="middle"', "right": ' text-anchor="end"'}


def _fourfold(*corners: complex) -> list[complex]:
    return [corner * 1j**turn for turn in range(4) for corner in corners]


# The corners of a marker of size 1, as x + iy with y downwards.
_OUTLINES: dict[Marker, list[complex]] = {
    "s": _fourfold(0.5 + 0.5j),
    "D": _fourfold(math.sqrt(0.5)),
    "^": [-0.5j, 0.5 + 0.5j, -0.5 + 0.5j],
    "v": [0.5j, -0.5 - 0.5j, 0.5 - 0.5j],
    "P": _fourfold((3 - 1j) / 6, (3 + 1j) / 6, (1 + 1j) / 6),
    "X": _fourfold(0.25, 0.5 + 0.25j, 0.25 + 0.5j),
}


def svg_bytes(sheet: Sheet, dpi: int) -> bytes:
    """`dpi` is the resolution of clouds of points."""
    width, height = (f"{inches * POINTS_PER_INCH:g}" for inches in (WIDTH, sheet.height))
    # A browser that lacks our font takes a narrower one, so labels still fit.
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
        f'viewBox="0 0 {width} {height}" font-family="\'{FAMILY}\', Arial, sans-serif">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<g transform="scale({1 / _UNITS_PER_POINT})" fill="none" stroke-linejoin="round">',
        *(_shape(shape, dpi) for shape in sheet.shapes),
        "</g>",
        *map(_text, sheet.texts),
        "</svg>\n",
    ]
    return "\n".join(elements).encode()


def _text(mark: Text) -> str:
    x, y = f"{mark.x * POINTS_PER_INCH:.1f}", f"{mark.y * POINTS_PER_INCH:.1f}"
    style = (
        _ANCHORS[mark.align]
        + ' font-weight="bold"' * mark.bold
        + ' font-style="italic"' * mark.italic
        + f' transform="rotate(-90 {x} {y})"' * mark.upright
    )
    return (
        f'<text x="{x}" y="{y}" font-size="{mark.size:g}" fill="{mark.colour}"{style}>'
        f"{escape(mark.text, quote=False)}</text>"
    )


def _shape(mark: Shape, dpi: int) -> str:
    if isinstance(mark, Points):
        return _points(mark, dpi if mark.is_cloud else _UNITS_PER_INCH)
    vertices = _on_grid(mark.vertices, _UNITS_PER_INCH)
    path = _filled_in("M" + " ".join(["%d %d"] * vertices.shape[1]), vertices)
    if not isinstance(mark, Lines):
        return f'<path fill="{mark.colour}" d="{path}"/>'
    width = mark.width * _UNITS_PER_POINT
    lengths = " ".join(f"{length * width:g}" for length in mark.dashes)
    dashes = f' stroke-dasharray="{lengths}"' * bool(lengths)
    return f'<path stroke="{mark.colour}" stroke-width="{width:g}"{dashes} d="{path}"/>'


def _points(mark: Points, dpi: int) -> str:
    cells, size = _occupied_cells(mark.centres, dpi), mark.size * dpi / POINTS_PER_INCH
    scale = f' transform="scale({_UNITS_PER_INCH / dpi:.8g})"' * (dpi != _UNITS_PER_INCH)
    if mark.marker == "o":
        style = f'stroke="{mark.colour}" stroke-width="{size:g}" stroke-linecap="round"'
        return f"<g {style}{scale}>{_dots(cells, size)}</g>"
    corners = [0, *(size * corner for corner in _OUTLINES[mark.marker])]
    steps = [f"{(b - a).real:.3g} {(b - a).imag:.3g}" for a, b in pairwise(corners)]
    path = _filled_in(f"M%d %dm{' '.join(steps)}z", cells)
    return f'<path fill="{mark.colour}"{scale} d="{path}"/>'


def _occupied_cells(centres: Floats, dpi: int) -> Ints:
    """Each once, column by column and from the top."""
    cells = _on_grid(centres, dpi)
    corner = cells.min(axis=0)
    x, y = (cells - corner).T
    depth = y.max() + 1
    keys = np.sort(x * depth + y)
    distinct = keys[np.diff(keys, prepend=-1) > 0]
    return np.asarray(np.column_stack(np.divmod(distinct, depth)) + corner)


def _dots(cells: Ints, diameter: float) -> str:
    """A dot is a stroke of no length with round ends, and close dots in a column are one stroke."""
    # The notch between two dots this far apart is half a cell deep.
    widest_gap = math.sqrt(2 * diameter)
    x, y = cells.T
    breaks = np.flatnonzero((np.diff(x) > 0) | (np.diff(y) > widest_gap))
    tops, bottoms = cells[np.append(0, breaks + 1)], cells[np.append(breaks, -1)]
    # Each move starts where the last stroke ended, or in a new path at the origin.
    pen = np.roll(bottoms, 1, axis=0)
    pen[::_STROKES_IN_A_PATH] = 0
    strokes = np.column_stack([tops - pen, bottoms[:, 1] - tops[:, 1]])
    return "".join(
        f'<path d="{_filled_in("m%d %dv%d", strokes[start : start + _STROKES_IN_A_PATH])}"/>'
        for start in range(0, len(strokes), _STROKES_IN_A_PATH)
    ).replace(" -", "-")


def _on_grid(inches: Floats, dpi: int) -> Ints:
    return np.rint(inches * dpi).astype(np.int64)


def _filled_in(pattern: str, rows: Ints) -> str:
    """The pattern once for each row, in one call because there can be many thousands."""
    return (pattern * len(rows)) % tuple(rows.ravel().tolist())
