"""Chromosomes are labels. This matches one file's to the genotypes', where that is unambiguous."""

import logging
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

from gwfm.errors import InputError, some

log = logging.getLogger(__name__)

_ROMAN = [
    tens + units
    for tens in ("", "X", "XX")
    for units in ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X")
]
_HUMAN_X = 23


def _refseq(first: int, names: Iterable[object]) -> dict[str, str]:
    return {f"NC_{first + offset:06d}": str(name) for offset, name in enumerate(names)}


# Human, mouse and Arabidopsis. A GFF3 file from NCBI names the chromosomes of any other species.
_ACCESSIONS = (
    _refseq(1, [*range(1, 23), "X", "Y"])
    | _refseq(67, [*range(1, 20), "X", "Y"])
    | _refseq(3070, [1, 2])
    | _refseq(3074, [3, 4, 5])
    | {"NC_012920": "MT", "NC_005089": "MT"}
)


def chromosome_key(label: str) -> str:
    """What chr1, Chr01, 1 and NC_000067.6 have in common."""
    key = unicodedata.normalize("NFKC", label).strip().upper()
    key = _ACCESSIONS.get(key.partition(".")[0], key)
    key = re.sub(r"^(?:CHROMOSOME|CHROM|CHR|CH(?=\d))[ _.-]?(?=.)", "", key)
    key = re.sub(r"^0*(\d+?)(?:\.0)?$", r"\1", key)
    return "MT" if key in ("M", "MITO") else key


def _numbers(keys: Collection[str]) -> set[int]:
    return {int(key) for key in keys if key.isdecimal()}


def _number_of_x(named: Collection[str], numbered: Collection[str]) -> int | None:
    """X's number on the side that has no X: 23 as in humans, or the one after the autosomes."""
    autosomes, theirs = _numbers(named), _numbers(numbered)
    last = max(autosomes, default=0)
    if last == _HUMAN_X - 1:
        return _HUMAN_X if max(theirs, default=0) <= _HUMAN_X + 3 else None
    whole_genome = last > 2 and autosomes == set(range(1, last + 1))
    if whole_genome and last + 1 in theirs and max(theirs) <= last + 4:
        return last + 1
    # PLINK writes 23 for the X of any species unless it is told the species.
    if last < _HUMAN_X and _HUMAN_X in theirs and max(theirs) <= _HUMAN_X + 3:
        if last + 1 not in theirs:
            return _HUMAN_X
        if {21, 22} <= theirs:
            return None if {24, 25, 26} <= theirs else _HUMAN_X  # Sheep have 26 autosomes.
    return last + 1 if whole_genome and max(theirs, default=0) <= last + 4 else None


def _numbered_as(named: Collection[str], numbered: Collection[str]) -> dict[str, str]:
    """The numbers that one side uses for the other's Roman numerals or sex chromosomes."""
    numbers = {}
    if "II" in named and not _numbers(named) and "II" not in numbered:
        numerals = _ROMAN if "IX" in named else _ROMAN[:8]
        numbers = {numeral: str(index + 1) for index, numeral in enumerate(numerals)}
        named = [numbers.get(key, key) for key in named]
    for large, small in (("X", "Y"), ("Z", "W")):
        if large in named and large not in numbered and (x := _number_of_x(named, numbered)):
            return numbers | {large: str(x), small: str(x + 1), "MT": str(x + 3)}
    return numbers


def match_chromosomes(
    labels: Iterable[str],
    genotype_labels: Iterable[str],
    source: str,
    aliases: Mapping[str, Collection[str]] | None = None,
) -> dict[str, str]:
    """Map the labels of `source` to the genotypes'. Those without a match are left out.

    `aliases` holds other names that the source itself gives to its labels.
    """
    labels, ours = list(dict.fromkeys(labels)), list(genotype_labels)
    by_key: dict[str, list[str]] = {}
    for label in ours:
        by_key.setdefault(chromosome_key(label), []).append(label)
    keys = {
        label: [*map(chromosome_key, (label, *(aliases or {}).get(label, ())))] for label in labels
    }
    theirs = {key for options in keys.values() for key in options}
    renamed = _numbered_as(theirs, by_key)
    renamed |= {number: name for name, number in _numbered_as(by_key, theirs).items()}
    exact, matches = set(ours), {}
    for label, options in keys.items():
        options += [renamed[key] for key in options if key in renamed]
        found = next((by_key[key] for key in options if key in by_key), [])
        if len(found) > 1 and label not in exact:
            raise InputError(
                f"Chromosome {label} in {source} could be {' or '.join(found)} in the genotypes. "
                "Give each chromosome one label there."
            )
        if found:
            matches[label] = label if label in exact else found[0]
    if not matches:
        raise InputError(
            f"No chromosome in {source} matches the genotypes. It has {some(labels, 8)}; the "
            f"genotypes have {some(ours, 8)}. Use the same labels in both."
        )
    if inferred := [
        f"{a} as {b}" for a, b in matches.items() if chromosome_key(a) != chromosome_key(b)
    ]:
        log.info("%s: read chromosome %s", source, some(inferred))
    return matches
