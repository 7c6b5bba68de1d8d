"""What a figure is made of. Places are inches from its top left corner, and sizes are points."""

from dataclasses import dataclass
from typing import Literal

from gwfm.arrays import Floats

POINTS_PER_INCH = 72
_MOST_SEPARATE_POINTS = 600

Align = Literal["left", "center", "right"]
Marker = Literal["o", "s", "D", "^", "v", "P", "X"]
"""A circle, square, diamond, triangle up or down, plus or cross, as matplotlib names them."""


@dataclass(frozen=True)
class Text:
    """One printable line, whose baseline passes through (x, y). If upright, it reads upwards."""

    x: float
    y: float
    text: str
    size: float
    colour: str
    align: Align
    bold: bool
    italic: bool
    upright: bool


@dataclass(frozen=True)
class Lines:
    """`vertices` is lines x vertices x 2. `dashes` are lengths on and off, in widths."""

    vertices: Floats
    colour: str
    width: float
    dashes: tuple[float, ...]


@dataclass(frozen=True)
class Polygons:
    """`vertices` is polygons x vertices x 2. They are filled, and have no outline."""

    vertices: Floats
    colour: str


@dataclass(frozen=True)
class Points:
    """`centres` is points x 2."""

    centres: Floats
    colour: str
    size: float
    marker: Marker

    @property
    def is_cloud(self) -> bool:
        """A cloud is stored at a limited resolution, which keeps SVG and PDF small and quick."""
        return len(self.centres) > _MOST_SEPARATE_POINTS


Shape = Lines | Polygons | Points
