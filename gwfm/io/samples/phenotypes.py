"""Traits and covariates, joined to the genotyped samples."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import Problems, some
from gwfm.io.samples.columns import (
    SEX_NAMES,
    MissingCodes,
    decode_case_control,
    numeric_column,
    trait_from_labels,
    typed_column,
)
from gwfm.io.samples.covariates import Covariates, check_covariates
from gwfm.io.samples.expression import ExpressionBed
from gwfm.io.samples.study_tables import StudyTables, find_column
from gwfm.io.samples.table import SampleTable, read_sample_table
from gwfm.io.text.layout import name_key
from gwfm.io.text.table import Sheet
from gwfm.store.genotypes.source import Samples

log = logging.getLogger(__name__)

FEWEST_SAMPLES = 10
_USUAL_COVARIATES = frozenset({"age", "agedays", "ageweeks", "batch", "cage", "plate", "pc1"})


@dataclass(frozen=True)
class Study:
    """Columns with a row for each record, and NaN where missing.

    The genotyped samples come first, in order, and then their further records, if any have several.
    """

    traits: pd.DataFrame
    covariates: pd.DataFrame
    """Columns of floats or categories."""
    counts: dict[str, int]
    samples: Ints
    """The sample of each record."""
    weights: Floats | None = None
    environment: str | None = None
    """The covariate that names each record's site."""
    male: Floats | None = None
    places: pd.DataFrame | None = None
    """Those of an expression BED's traits."""

    @cached_property
    def covariate_values(self) -> Covariates:
        return Covariates.from_frame(self.covariates)


def read_study(
    samples: Samples,
    phenotypes: str | Sheet | ExpressionBed,
    *,
    traits: Sequence[str] = (),
    covariates: str | None = None,
    covariate_names: Sequence[str] = (),
    categorical: Sequence[str] = (),
    missing: str | Sequence[str] | None = None,
    replicates: bool = False,
    weights: str | None = None,
    environment: str | None = None,
    spare: Sheet | None = None,
) -> Study:
    """Read both tables, and raise one `InputError` that lists every problem in them.

    `traits` defaults to every numeric column of `phenotypes` but ids, sex and covariates.
    `covariate_names` may come from either file, and default to every column of `covariates`.
    Those in `categorical` are covariates whose values are labels, even if they look like numbers.
    `missing` adds codes for a missing value; "none" says that no number is one.
    With `replicates` a sample may have several rows. `weights` and `environment` name columns.
    Named columns are also looked for in `spare`.
    """
    codes, problems = MissingCodes.parse(missing), Problems()
    trait_table = covariate_table = values = places = None
    with problems.collect():
        if isinstance(phenotypes, ExpressionBed):
            trait_table, values = _join_expression(phenotypes, samples)
            places = phenotypes.places
        else:
            trait_table = read_sample_table(phenotypes, samples, "PHENO", replicates)
    with problems.collect():
        if covariates:
            covariate_table = read_sample_table(covariates, samples, "COVAR", replicates)
    if trait_table is None or (covariates and covariate_table is None):
        raise problems.error()
    is_named = bool(covariate_names or categorical or weights or environment)
    spare_table = (
        read_sample_table(spare, samples, "COVAR", replicates) if spare and is_named else None
    )
    tables = StudyTables(trait_table, covariate_table, codes, spare_table)
    precisions = None
    with problems.collect():
        weights, precisions = tables.weights(weights) if weights else (None, None)
    with problems.collect():
        environment = environment and find_column(tables.sources, environment, "column")[1]
        categorical = [*categorical, environment] if environment else categorical
    columns = _read_covariates(tables, covariate_names, categorical, weights, problems)
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(trait_table.owners)))
    if constant := [str(name) for name, column in frame.items() if column.nunique() == 1]:
        log.warning("Covariates left out, as they have only one value: %s", some(constant))
        frame = frame.drop(columns=constant)
    encoded = Covariates.from_frame(frame)
    with problems.collect():
        check_covariates(encoded)
    if values is None and traits:
        values = _named_traits(trait_table, traits, codes, problems)
    elif values is None:
        usable = encoded.complete | (not encoded.complete.any())
        taken = {name.casefold() for name in (*columns, *covariate_names, weights or "")}
        taken |= {name.casefold() for name, kind in trait_table.kinds.items() if kind != "data"}
        values = _default_traits(trait_table, taken, usable, codes, problems)
    problems.raise_if_any()
    trait_frame = pd.DataFrame(np.array(list(values.values())).T, columns=list(values))
    counts = _count(trait_table, covariate_table, trait_frame, encoded)
    return Study(
        trait_frame,
        frame,
        counts,
        trait_table.owners,
        precisions,
        environment,
        tables.male(),
        places,
    )


def _join_expression(bed: ExpressionBed, samples: Samples) -> tuple[SampleTable, dict[str, Floats]]:
    """Its header is joined as a table of ids would be, and the values follow."""
    lines = ["IID\tcolumn", *(f"{name}\tc{index}" for index, name in enumerate(bed.samples))]
    joined = read_sample_table(Sheet(bed.url, lines), samples, "PHENO", replicates=True)
    columns = [int(cell[1:]) for cell in joined.table.texts(joined.columns["column"])]
    values = np.full((len(bed.values), len(joined.owners)), np.nan)
    values[:, joined.records] = bed.values[:, columns]
    return replace(joined, columns={}), dict(zip(bed.places.index, values, strict=True))


def read_columns(
    samples: Samples,
    url: str,
    names: Sequence[str],
    *,
    categorical: Sequence[str] = (),
    missing: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """The named columns, as floats or categories, with one row for each genotyped sample."""
    source = read_sample_table(url, samples, "PHENO")
    codes, problems = MissingCodes.parse(missing), Problems()
    columns = {}
    for name in names:
        with problems.collect():
            found = find_column([source], name, "column")[1]
            columns[name] = typed_column(source, found, codes, name in categorical)
    problems.raise_if_any()
    return pd.DataFrame(columns, index=pd.RangeIndex(samples.count))


def _read_covariates(
    tables: StudyTables,
    names: Sequence[str],
    categorical: Sequence[str],
    weights: str | None,
    problems: Problems,
) -> dict[str, Floats | pd.Categorical]:
    own_table = tables.own
    wanted: Sequence[str] = [
        name for name in (own_table.columns if own_table else ()) if name != weights
    ]
    declared = [name for name, kind in tables.traits.kinds.items() if kind != "data"]
    wanted = names or [*wanted, *(name for name in declared if name != weights)]
    if own_table and not own_table.columns:
        problems.add(f"{own_table.table.url} has ids but no covariates.")
    labels = {name.casefold() for name in categorical}
    columns: dict[str, Floats | pd.Categorical] = {}
    for name in (*wanted, *categorical):
        with problems.collect():
            source, found = find_column(tables.sources, name, "covariate")
            values = typed_column(source, found, tables.codes, found.casefold() in labels)
            if not _is_intercept(source, found, values):
                columns[found] = tables.aligned(source, values)
    return columns


def _is_intercept(source: SampleTable, name: str, values: Floats | pd.Categorical) -> bool:
    """GEMMA's manual asks for a column of ones; the model here has its own."""
    expected = not source.has_header or name_key(name) in ("intercept", "const", "constant")
    return expected and isinstance(values, np.ndarray) and bool((values[source.records] == 1).all())


def _trait_values(source: SampleTable, name: str, codes: MissingCodes) -> Floats | None:
    values = numeric_column(source, name, codes)
    return None if values is None else decode_case_control(source, name, values, codes)


def _named_traits(
    source: SampleTable, names: Sequence[str], codes: MissingCodes, problems: Problems
) -> dict[str, Floats]:
    traits = {}
    for name in names:
        with problems.collect():
            found = find_column([source], name, "trait")[1]
            values = _trait_values(source, found, codes)
            traits[found] = trait_from_labels(source, found, codes) if values is None else values
    return traits


def _default_traits(
    source: SampleTable,
    covariates: Collection[str],
    usable: Flags,
    codes: MissingCodes,
    problems: Problems,
) -> dict[str, Floats]:
    traits: dict[str, Floats] = {}
    skipped: dict[str, list[str]] = {}
    faults = Problems()
    for name in source.columns:
        if name.casefold() in covariates:
            continue
        with faults.collect():
            is_sex = name_key(name) in (*SEX_NAMES, "pgm")
            values = None if is_sex else _trait_values(source, name, codes)
            reason = "usually a covariate" if is_sex else _unfit(values, usable)
            if reason:
                skipped.setdefault(reason, []).append(name)
            elif values is not None:
                traits[name] = values
    _pass_on(faults, problems, source.table.url)
    reasons = "; ".join(f"{some(names, 10)} ({reason})" for reason, names in skipped.items())
    if not traits and not faults.messages:
        problems.add(
            f"{source.table.url} has no trait to analyse among its {len(source.table):,} rows of "
            f"genotyped samples: {reasons or 'every column is an id or a covariate'}."
        )
    elif skipped:
        log.warning("%s: not analysed as traits: %s", source.table.url, reasons)
    if suspects := [name for name in traits if name_key(name) in _USUAL_COVARIATES]:
        log.warning("Analysed as traits: %s. Name any covariate with --covariate", some(suspects))
    return traits


def _unfit(values: Floats | None, usable: Flags) -> str | None:
    if values is None:
        return "text"
    known = values[np.isfinite(values) & usable]
    if len(known) < FEWEST_SAMPLES:
        return f"fewer than {FEWEST_SAMPLES} samples"
    return "constant" if known.min() == known.max() else None


def _pass_on(faults: Problems, problems: Problems, url: str, limit: int = 10) -> None:
    """One fault can recur in thousands of columns, and the first few say it all."""
    for message in faults.messages[:limit]:
        problems.add(message)
    if len(faults.messages) > limit:
        problems.add(f"{url} has faults in {len(faults.messages) - limit:,} more columns.")


def _count(
    phenotypes: SampleTable, own: SampleTable | None, traits: pd.DataFrame, covariates: Covariates
) -> dict[str, int]:
    counts = {"genotyped samples": phenotypes.n_samples}
    for kind, source in (("phenotype", phenotypes), ("covariate", own)):
        if source is not None:
            counts[f"{kind} rows"] = source.n_rows_in_file
            counts[f"{kind} rows with genotypes"] = shared = source.n_matched_rows
            total = source.n_rows_in_file
            log.info(
                "%s: %d of its %d rows match a genotyped sample", source.table.url, shared, total
            )
    measured = np.isfinite(traits.to_numpy()).any(axis=1)
    for kind, rows in (("", measured), (" and every covariate", measured & covariates.complete)):
        counts[f"samples with a trait{kind}"] = len(np.unique(phenotypes.owners[rows]))
    counts["traits"] = traits.shape[1]
    log.info(
        "Traits: %d. Covariates: %s. Samples with a trait: %d, of which %d have every covariate",
        counts["traits"],
        some(map(covariates.describe, covariates.names), 20) or "none",
        counts["samples with a trait"],
        counts["samples with a trait and every covariate"],
    )
    return counts
