"""A sheet as PNG or PDF, drawn by matplotlib. That is slow to load, so import this late."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import matplotlib
import matplotlib.text
import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from gwfm.reporting.figures.font import FAMILY
from gwfm.reporting.figures.marks import Lines, Points, Shape, Text
from gwfm.reporting.figures.sheet import WIDTH, Sheet

_STYLE = {"font.sans-serif": [FAMILY], "pdf.fonttype": 42}
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "png": {}}
_STYLE_LOCK = RLock()


def printed_bytes(sheet: Sheet, file_format: str, dpi: int) -> bytes:
    content = io.BytesIO()
    with house_style():
        figure = as_figure(sheet)
        figure.savefig(content, format=file_format, dpi=dpi, metadata=_UNDATED[file_format])
    return content.getvalue()


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this. It sets the user's matplotlibrc aside, and restores it after."""
    with _STYLE_LOCK, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        # A letter that the font lacks is drawn as a box, which needs no warning to be noticed.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def as_figure(sheet: Sheet) -> Figure:
    figure = Figure(figsize=(WIDTH, sheet.height))
    inches = Affine2D().scale(1, -1).translate(0, sheet.height) + figure.dpi_scale_trans
    for artist in (*map(_shape, sheet.shapes), *map(_text, sheet.texts)):
        artist.set_transform(inches)
        artist.set_zorder(0)
        figure.add_artist(artist)
    return figure


def _text(mark: Text) -> Artist:
    return matplotlib.text.Text(
        mark.x,
        mark.y,
        mark.text,
        size=mark.size,
        color=mark.colour,
        horizontalalignment=mark.align,
        weight="bold" if mark.bold else "normal",
        style="italic" if mark.italic else "normal",
        rotation=90 * mark.upright,
        rotation_mode="anchor",
        parse_math=False,
    )


def _shape(mark: Shape) -> Artist:
    if isinstance(mark, Points):
        return Line2D(
            mark.centres[:, 0],
            mark.centres[:, 1],
            color=mark.colour,
            linestyle="none",
            marker=mark.marker,
            markersize=mark.size,
            markeredgewidth=0,
            rasterized=mark.is_cloud,
        )
    if isinstance(mark, Lines):
        gaps = np.full((len(mark.vertices), 1, 2), np.nan)
        x, y = np.concatenate([mark.vertices, gaps], axis=1).reshape(-1, 2)[:-1].T
        return Line2D(
            x,
            y,
            color=mark.colour,
            linewidth=mark.width,
            linestyle=(0, mark.dashes) if mark.dashes else "solid",
            solid_capstyle="butt",
        )
    path = Path.make_compound_path_from_polys(mark.vertices)
    return PathPatch(path, facecolor=mark.colour, linewidth=0)
