"""SVG from matplotlib, with each text measured once for all figures, and made small for a page."""

import io
import re
from functools import lru_cache

from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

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


def as_svg(figure: Figure, dpi: int) -> bytes:
    """`dpi` is for the parts that are images."""
    content, (width, height), own_dpi = io.StringIO(), figure.get_size_inches(), figure.dpi
    size = width * POINTS_AN_INCH, height * POINTS_AN_INCH
    figure.dpi = POINTS_AN_INCH
    try:
        vectors = _Renderer(*size, content, image_dpi=dpi, metadata=_NO_METADATA)
        figure.draw(MixedModeRenderer(figure, width, height, dpi, vectors))
        vectors.finalize()
    finally:
        figure.dpi = own_dpi
    return content.getvalue().encode()


def compact(svg: bytes) -> bytes:
    """Without indents, and with places to a hundredth of a point. Texts are not touched."""
    return _PLACES.sub(lambda place: _FINE_DIGITS.sub(b"", place[0]), _INDENT.sub(b"><", svg))
