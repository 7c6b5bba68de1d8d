"""Colours that readers with any common colour blindness can tell apart.

Ordered classes differ in lightness. Unordered ones are Okabe and Ito's, and also differ in shape.
"""

from gwfm.reporting.figures.marks import Marker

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
SIGNALS: tuple[tuple[str, Marker], ...] = (
    (BLUE, "o"),
    ("#e69f00", "s"),
    ("#cc79a7", "^"),
    ("#009e73", "v"),
    ("#56b4e9", "P"),
    (VERMILION, "X"),
)
