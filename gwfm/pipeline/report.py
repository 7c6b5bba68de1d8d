"""`gwfm report`, and the report that each run ends with."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

from gwfm.config.base import resolve_location
from gwfm.config.keywords import PathLike
from gwfm.errors import GwfmError, InputError, some
from gwfm.store.folder import Folder
from gwfm.store.run_folder import REPORT, Record, RunFolder

if TYPE_CHECKING:
    from gwfm.pipeline.execution import Execution
    from gwfm.pipeline.stages import Progress

log = logging.getLogger(__name__)

Format = Literal["html", "png", "svg", "pdf"]

GRAPH_FIGURE = "graph.png"
FIGURES = "figures"
_DPI_RANGE = range(30, 1201)


def report(
    run: PathLike,
    out: PathLike | None = None,
    *,
    format: Format = "html",
    trait: str | Sequence[str] = (),
    locus: str | Sequence[str] = (),
    max_figures: int | None = None,
    dpi: int = 200,
    overwrite: bool = False,
    progress: "Progress | None" = None,
) -> list[str]:
    """Rebuild a run's page, or write its figures as files. Returns the paths written.

    `out` is a folder: by default the run's own for the page, and its `figures/` for files. `trait`
    and `locus` choose the figures; the page then has those first, and still covers the whole run.
    A file that exists is an `InputError` without `overwrite`, unless it is the run's own page.
    """
    from gwfm.reporting.gallery import file_stems
    from gwfm.reporting.source import open_source

    _check_options(format, max_figures, dpi)
    folder = RunFolder(resolve_location(run))
    source = open_source(folder, folder.record())
    asked = source.choose(_as_list(trait), _as_list(locus))
    default = folder if format == "html" else folder / FIGURES
    target = Folder(default.url if out is None else resolve_location(out))
    if format == "html":
        _check_free(target, [REPORT], overwrite or target.url == folder.url)
        target.write_bytes(REPORT, source.page(max_figures, asked))
        return [target.locate(REPORT)]
    stems = file_stems(source.drawings)
    drawings = [each for each in source.drawings if not asked or each.key in asked][:max_figures]
    names = [f"{stems[drawing.key]}.{format}" for drawing in drawings]
    if not names:
        raise InputError(f"{folder.url}: there is nothing to draw. {REPORT} says why.")
    _check_free(target, names, overwrite)
    tell = progress or (lambda stage, done, total: None)
    tell("Figures", 0, len(names))
    for done, (name, drawing) in enumerate(zip(names, drawings, strict=True), 1):
        target.write_bytes(name, drawing.render(format, dpi))
        tell("Figures", done, len(names))
    return [target.locate(name) for name in names]


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check_options(file_format: str, max_figures: int | None, dpi: int) -> None:
    if file_format not in get_args(Format):
        raise InputError(f"--format {file_format} is unknown. Give {some(get_args(Format))}.")
    least = int(file_format != "html")
    if max_figures is not None and max_figures < least:
        raise InputError(f"--max-figures {max_figures} is too few. Give {least} or more.")
    if dpi not in _DPI_RANGE:
        raise InputError(f"--dpi {dpi} is out of range. Give {_DPI_RANGE[0]} to {_DPI_RANGE[-1]}.")


def _check_free(target: Folder, names: Sequence[str], overwrite: bool) -> None:
    if target.is_file() or target.url.lower().endswith(tuple(f".{f}" for f in get_args(Format))):
        raise InputError(f"--out {target.url} names a file. Give a folder, and --format.")
    taken = sorted(set(names).intersection(target.names()))
    if taken and not overwrite:
        raise InputError(
            f"{target.url} already holds {some(taken, 3)}. Give --overwrite, or another --out."
        )


def write_report(execution: "Execution") -> None:
    """Call it once the tables are written and the record is filled in, just before `finish`."""
    record = {**execution.record, "state": "complete"}
    try:
        execution.stages.run_here("Report", partial(_write_own, execution.folder, record))
    except (GwfmError, OSError):
        raise
    except Exception as error:
        # The tables may have taken hours, and they stand without the page.
        log.warning("The tables are written, but the report could not be made: %r", error)


def _write_own(folder: RunFolder, record: Record) -> None:
    from gwfm.reporting.source import open_source

    source = open_source(folder, record)
    folder.write_bytes(REPORT, source.page(source.affordable_figures, set()))
    if record["command"] == "graph":
        folder.write_bytes(GRAPH_FIGURE, source.drawings[0].render("png", 150))
