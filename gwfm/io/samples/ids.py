"""Matching a file's sample ids to the genotypes', despite letter case and spreadsheets."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gwfm.arrays import Ints
from gwfm.errors import InputError, some
from gwfm.store.genotypes.source import Samples

log = logging.getLogger(__name__)

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CONVERTED = re.compile(
    rf"\d\d?[-. ]+{_MONTH}(?:-\d+)?|{_MONTH}[- ]\d\d|\d{{4}}-\d\d-\d\d"
    r"|\d\d?[/.]\d\d?[/.](?:19|20)\d\d|\d(?:[.,]\d+)?[Ee]\+\d+"
)


def match_ids(ids: list[str], families: list[str], samples: Samples, url: str, column: str) -> Ints:
    """The genotyped sample that each of a file's ids names, or -1. `families` may be empty."""
    theirs, ours = _join_keys(ids, families, samples)
    if repeated := {key for key, count in Counter(ours).items() if count > 1}.intersection(theirs):
        raise InputError(
            f"The genotypes have several samples named {some(sorted(repeated))}, so {url} "
            "cannot be joined to them. Give it FID and IID columns, or make the ids unique."
        )
    theirs = _match_letter_case(_match_r_names(theirs, ours, url), ours, url)
    _check_converted(theirs, ours, url)
    _check_respelled(theirs, ours, url)
    position = {key: index for index, key in enumerate(ours)}
    if position.keys().isdisjoint(theirs):
        raise InputError(
            f"No sample in {url} is among the genotyped samples. Its ids ({column}) are "
            f"{some(theirs)}; the genotypes have {some(ours)}. Use the same ids in both."
        )
    return np.array([position.get(key, -1) for key in theirs])


def _join_keys(
    theirs: list[str], families: list[str], samples: Samples
) -> tuple[list[str], list[str]]:
    """The file's and the genotypes' ids, with the family's in front where it is needed."""
    ours = samples.ids or []
    if (
        families
        and samples.family_ids
        and (len(set(ours)) < len(ours) or len(set(theirs)) < len(theirs))
    ):
        pairs = _paired(families, theirs, " "), _paired(samples.family_ids, ours, " ")
        if not set(pairs[0]).isdisjoint(pairs[1]):
            return pairs
    # PLINK writes FID_IID as the sample's name in a VCF.
    known = set(ours)
    if known.isdisjoint(theirs):
        for prefixes in filter(None, (families, theirs, ["0"] * len(theirs))):
            if not known.isdisjoint(joined := _paired(prefixes, theirs, "_")):
                return joined, ours
    return theirs, ours


def _paired(families: Sequence[str], ids: Sequence[str], glue: str) -> list[str]:
    return [family + glue + name for family, name in zip(families, ids, strict=True)]


def _unmatched(ids: Sequence[str], others: Sequence[str]) -> list[str]:
    known = set(others)
    return [name for name in dict.fromkeys(ids) if name not in known]


def _match_letter_case(theirs: list[str], ours: Sequence[str], url: str) -> list[str]:
    """Respell ids that differ from exactly one otherwise unmatched sample in letter case alone."""
    counts = Counter(name.casefold() for name in ours)
    spare = {name.casefold(): name for name in _unmatched(ours, theirs)}
    respelled = {
        name: spare[name.casefold()]
        for name in _unmatched(theirs, ours)
        if name.casefold() in spare and counts[name.casefold()] == 1
    }
    if respelled:
        pairs = some(f"{name} as {sample}" for name, sample in respelled.items())
        log.warning("%s: read ids in another letter case: %s", url, pairs)
    return [respelled.get(name, name) for name in theirs]


def _as_r_name(name: str) -> str:
    """What R's make.names, and so read.csv, makes of a column's name."""
    return re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}")


def _match_r_names(theirs: list[str], ours: Sequence[str], url: str) -> list[str]:
    """Undo R's respelling on either side, if every id there shows it and it has one reading."""
    for respelled, plain in ((theirs, ours), (ours, theirs)):
        if not _unmatched(respelled, plain) or any(n != _as_r_name(n) for n in respelled if n):
            continue
        readings, known = Counter(map(_as_r_name, set(plain))), set(respelled)
        pairs = {name: _as_r_name(name) for name in _unmatched(plain, respelled)}
        pairs = {name: r for name, r in pairs.items() if r in known and readings[r] == 1}
        if pairs:
            pairs = {r: name for name, r in pairs.items()} if respelled is theirs else pairs
            examples = some(map(" as ".join, pairs.items()), 3)
            log.warning("%s: matched %d ids that R had respelled: %s", url, len(pairs), examples)
            return [pairs.get(name, name) for name in theirs]
    return theirs


def _check_converted(theirs: Sequence[str], ours: Sequence[str], url: str) -> None:
    """A spreadsheet turns 1-1 into a date and rounds long numbers, and neither can be undone."""
    left_over = _unmatched(theirs, ours), _unmatched(ours, theirs)
    for where, own, others in ((url, *left_over), ("The genotypes", *left_over[::-1])):
        converted = [name for name in own if _CONVERTED.fullmatch(name)]
        if converted and not all(map(_CONVERTED.fullmatch, others)):
            raise InputError(
                f"{where}: the ids {some(converted, 3)} match no sample, and look like dates or "
                f"numbers that a spreadsheet made of ids such as {some(others, 3)}. Restore them "
                "from the original, in a column that is formatted as text."
            )


def _skeleton(name: str) -> str:
    """What is left of an id after a spreadsheet or R has had its way with it."""
    if number := re.fullmatch(r"X?0*(\d+)(?:[.,]0+)?", name):
        return number[1]
    return re.sub(r"[\W_]", ".", re.sub(r"^X(?=[\d.])", "", name).casefold())


def _check_respelled(theirs: Sequence[str], ours: Sequence[str], url: str) -> None:
    """Stop at 7 for 007 and the like, which would lose those samples without a word."""
    spare = {_skeleton(name): name for name in _unmatched(ours, theirs)}
    pairs = [
        f"{name} and {spare[_skeleton(name)]}"
        for name in (_unmatched(theirs, ours) if spare else ())
        if _skeleton(name) in spare
    ]
    if pairs:
        raise InputError(
            f"{url} spells some sample ids differently from the genotypes: {some(pairs, 3)}. Ids "
            "are compared as text, so make them the same. (Spreadsheets drop leading zeros unless "
            "the column is formatted as text.)"
        )
