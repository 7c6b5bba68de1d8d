"""Numbers, places and lists as a reader would write them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SMALLEST_P = 1e-300
MISSING = "n/a"


def is_missing(value: float | None) -> bool:
    return value is None or math.isnan(value)


def number(value: float | None, digits: int = 0) -> str:
    return MISSING if is_missing(value) else f"{value:,.{digits}f}"


def count(amount: int, singular: str, plural: str = "") -> str:
    return f"{amount:,} {singular if amount == 1 else plural or singular + 's'}"


def loci(amount: int) -> str:
    return count(amount, "locus", "loci")


def percent(probability: float) -> str:
    """Never 0% or 100%, which a reader would take for certainty."""
    if probability > 0.99:
        return ">99%"
    if probability < 0.001:
        return "<0.1%"
    # Halves go up, as in the page's script. Eight tied genes have exactly 12.5% each.
    if probability < 0.0995:
        return f"{math.floor(1000 * probability + 0.5) / 10:.1f}%"
    return f"{math.floor(100 * probability + 0.5)}%"


def level(rho: float) -> str:
    """A probability that the user chose, with all its digits."""
    return f"{100 * rho:.10g}%"


def p_value(p: float | None) -> str:
    if p is None or math.isnan(p):
        return MISSING
    if p >= 0.001:
        return f"{p:.2g}"
    if p <= _SMALLEST_P * 1.001:
        return "<10⁻³⁰⁰"
    mantissa, exponent = f"{p:.1e}".split("e")
    return f"{mantissa}\u00d710{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def p_relation(p: float) -> str:
    """What follows 'p' in a sentence."""
    text = p_value(p)
    return f"< {text[1:]}" if text.startswith("<") else f"= {text}"


def length(bases: float) -> str:
    for unit, size in (("Mb", 1e6), ("kb", 1e3)):
        if bases >= 0.9995 * size:
            return f"{bases / size:,.{int(bases < 9.95 * size)}f} {unit}"
    return f"{bases:.0f} bp"


def point(position: int, unit: str) -> str:
    """Centimorgans are stored in millionths, as megabases are."""
    return f"{position / 1e6:.2f} {'Mb' if unit == 'bp' else unit}"


def place(locus: Mapping[str, Any]) -> str:
    """From its stored row."""
    extent = stretch(locus["start"], locus["end"], locus.get("unit", "bp"))
    return f"{chromosome(locus['chrom'])}, {extent}"


def stretch(start: int, end: int, unit: str = "bp") -> str:
    """A range, to as many digits as tell its ends apart."""
    if unit != "bp":
        return f"{start / 1e6:.1f}\u2013{end / 1e6:.1f} {unit}"
    if end - start < 2000:
        return f"{start:,}\u2013{end:,} bp"
    digits = max(1, 7 - int(math.log10(end - start + 1)) - (end - start < 1e5))
    return f"{start / 1e6:.{digits}f}\u2013{end / 1e6:.{digits}f} Mb"


def bare_chromosome(label: str) -> str:
    return label[3:] if label[:3].lower() == "chr" and 3 < len(label) <= 7 else label


def chromosome(label: str) -> str:
    """'chromosome 1' for 1 or chr1; a scaffold keeps its own name."""
    bare = bare_chromosome(label)
    return f"chromosome {bare}" if len(bare) <= 4 else shortened(label, 30)


def listed(items: Sequence[str], limit: int = 6) -> str:
    """'A, B and C', or 'A, B and 7 more' beyond the limit."""
    words = [*items[: limit - 1], f"{len(items) - limit + 1:,} more"] if items[limit:] else items
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "."


def shortened(text: str, limit: int) -> str:
    """Cut from the middle, since long names tend to differ at their ends."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}…{text[len(text) - (limit - 1) // 2 :]}"
