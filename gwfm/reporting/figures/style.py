"""How every figure looks, and how it becomes a file.

Ordered colours differ in lightness. Unordered ones are Okabe and Ito's, and also differ in shape,
so that readers with any common colour blindness can tell them apart.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from gwfm.reporting.figures.svg import as_svg

INK = "#1d2733"
MUTED = "#5b6775"
GREY = "#aab3bd"
GRID = "#e6eaee"
ACCENT = "#0a6c74"
ACCENT_LIGHT = "#dcefef"
BLUE = "#0072b2"
VERMILION = "#d55e00"
LD_CLASSES = ("#b9c0c8", "#fdc060", "#f1704b", "#b0307a", "#4a1079")
CHROMOSOMES = ("#55657a", "#a3b0bf")
SIGNALS = (
    (BLUE, "o"),
    ("#e69f00", "s"),
    ("#cc79a7", "^"),
    ("#009e73", "v"),
    ("#56b4e9", "P"),
    (VERMILION, "X"),
)
SMALL, NORMAL, LARGE = 8.5, 9.5, 12.5

_SETTINGS: dict[str, Any] = {
    # A browser that lacks the first font takes a narrower one, so labels still fit.
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "font.size": SMALL,
    "text.color": INK,
    # Users' names stay text.
    "text.parse_math": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID,
    "lines.solid_capstyle": "butt",
    "lines.markeredgewidth": 0,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "gwfm",
}
_UNDATED = {"pdf": ["CreationDate"], "png": []}
# matplotlib's settings and fonts are shared by all threads.
_LOCK = RLock()


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this. It sets the user's matplotlibrc aside, and restores it after."""
    with _LOCK, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS)  # type: ignore[arg-type]
        # A letter that the font lacks is drawn as a box, which needs no warning to be noticed.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class ReportFigure(Figure):
    def as_bytes(self, file_format: str, dpi: int) -> bytes:
        """The same figure always gives the same bytes."""
        with house_style():
            if file_format == "svg":
                return as_svg(self, dpi)
            content, metadata = io.BytesIO(), dict.fromkeys(_UNDATED[file_format])
            self.savefig(content, format=file_format, dpi=dpi, metadata=metadata)
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        """A notebook shows it even if pyplot has never been used there."""
        return self.as_bytes("png", 100)
