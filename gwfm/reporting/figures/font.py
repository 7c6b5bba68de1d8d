"""How wide text is in the figures' font."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import ImageFont

from gwfm.reporting.figures.marks import POINTS_PER_INCH
from gwfm.reporting.wording import shortened

FAMILY = "DejaVu Sans"
_MOST_LETTERS = 250
# At the size of the font's own grid, hinting changes no width.
_UNITS_PER_EM = 2048
_NO_LETTER = "\uffff"
# Another font supplies a letter that ours lacks. This is room for the widest, in ems.
_FOREIGN_ADVANCE = 1.2


def text_width(text: str, size: float, bold: bool = False) -> float:
    """In inches."""
    return sum(_advance(letter, bold) for letter in text) * size / POINTS_PER_INCH


def fitted(text: str, room: float, size: float, bold: bool = False) -> str:
    """The text, shortened until it is at most `room` inches wide."""
    letters = min(len(text), _MOST_LETTERS)
    while letters > 1 and text_width(shortened(text, letters), size, bold) > room:
        letters -= 1
    return shortened(text, letters)


@cache
def _advance(letter: str, bold: bool) -> float:
    font = _font(bold)
    # Pillow cannot say whether a font has a letter, but all that it lacks get the same box.
    if font.getbbox(letter) == font.getbbox(_NO_LETTER):
        return _FOREIGN_ADVANCE
    return font.getlength(letter) / _UNITS_PER_EM


@cache
def _font(bold: bool) -> ImageFont.FreeTypeFont:
    file = _matplotlib_data() / "fonts" / "ttf" / f"DejaVuSans{'-Bold' * bold}.ttf"
    return ImageFont.truetype(file, _UNITS_PER_EM, layout_engine=ImageFont.Layout.BASIC)


def _matplotlib_data() -> Path:
    """matplotlib is slow to import, so it is asked only if a distribution has moved its data."""
    spec = find_spec("matplotlib")
    if spec and spec.origin and (beside := Path(spec.origin).with_name("mpl-data")).is_dir():
        return beside
    from matplotlib import get_data_path

    return Path(get_data_path())
