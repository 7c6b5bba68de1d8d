"""SVG from matplotlib, with each text measured once for all figures, and made small for a page."""

# matplotlib's backends have no types.
# mypy: allow-untyped-calls

import io
import re
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex, to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Transform

POINTS_AN_INCH = 72
_NO_METADATA = dict.fromkeys(["Date", "Creator", "Format", "Type"])
_PLACES = re.compile(rb' (?:d|x|y|transform)="[^"<>]*"(?=[^<>]*>)')
_FINE_DIGITS = re.compile(rb"(?<=\.\d\d)\d+|\s+(?=[A-Zz])")
_INDENT = re.compile(rb">\n *<")


@lru_cache(maxsize=8192)
def text_size(text: str, font: FontProperties, is_math: bool = False) -> tuple[float, float, float]:
    """Its width, height and descent in points."""
    return text_to_path.get_text_width_height_descent(text, font, is_math)


class _Renderer(RendererSVG):
    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: object
    ) -> tuple[float, float, float]:
        return text_size(s, prop.copy(), ismath)

    def draw_markers(
        self,
        gc: GraphicsContextBase,
        marker_path: Path,
        marker_trans: Transform,
        path: Path,
        trans: Transform,
        rgbFace: Any = None,
    ) -> None:
        """Plain dots are the round ends of one path, in a fifth of the bytes of an element each."""
        is_clipped = gc.get_clip_rectangle() is not None
        if marker_path is not Path.unit_circle() or gc.get_linewidth() or is_clipped or not rgbFace:
            super().draw_markers(gc, marker_path, marker_trans, path, trans, rgbFace)
            return
        places = trans.transform(path.vertices)
        places = places[np.isfinite(places).all(axis=1)].tolist()
        size = 2 * marker_trans.get_matrix()[0, 0]
        self.writer.element(
            "path",
            d="".join(f"M{x:.2f} {self.height - y:.2f}h.01" for x, y in places),
            style=f"stroke: {to_hex(rgbFace)}; stroke-opacity: {to_rgba(rgbFace)[3]:g}; "
            f"stroke-width: {size:g}; stroke-linecap: round",
        )


def as_svg(figure: Figure, dpi: int) -> bytes:
    """`dpi` is for the parts that are images."""
    content, (width, height), own_dpi = io.StringIO(), figure.get_size_inches(), figure.dpi
    size = width * POINTS_AN_INCH, height * POINTS_AN_INCH
    figure.dpi = POINTS_AN_INCH
    try:
        vectors = _Renderer(*size, content, image_dpi=dpi, metadata=_NO_METADATA)
        mixed: Any = MixedModeRenderer(figure, width, height, dpi, vectors)
        figure.draw(mixed)
        vectors.finalize()
    finally:
        figure.dpi = own_dpi
    return content.getvalue().encode()


def compact(svg: bytes) -> bytes:
    """Without indents, and with places to a hundredth of a point. Texts are not touched."""
    return _PLACES.sub(lambda place: _FINE_DIGITS.sub(b"", place[0]), _INDENT.sub(b"><", svg))
