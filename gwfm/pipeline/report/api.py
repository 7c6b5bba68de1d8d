"""`gwfm report` and `gwfm.figures`: a finished run's page and figures."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Literal, get_args

from matplotlib.figure import Figure

from gwfm.config.base import resolve_location
from gwfm.config.cluster import ClusterSettings
from gwfm.config.keywords import PathLike
from gwfm.errors import InputError, some
from gwfm.pipeline.core.stages import Progress, Stages
from gwfm.pipeline.report.stage import draw_files, draw_for_page
from gwfm.reporting.gallery import Drawing, file_stems
from gwfm.reporting.graph_page import graph_source
from gwfm.reporting.source import Source, run_source
from gwfm.store.folder import Folder
from gwfm.store.runs.checksums import naming_lost_files, require_undamaged, seal_page
from gwfm.store.runs.folder import REPORT, RunFolder

Format = Literal["html", "png", "svg", "pdf"]

FIGURES = "figures"
_DPI_RANGE = range(30, 1201)


@naming_lost_files()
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
    progress: Progress | None = None,
) -> list[str]:
    """Rebuild a run's page, or write its figures as files. Returns the paths written.

    `out` is a folder: by default the run's own for the page, and its `figures/` for files. `trait`
    and `locus` choose the figures; the page then has those first, and still covers the whole run.
    A file that exists is an `InputError` without `overwrite`, unless it is the run's own page.
    """
    _check_options(format, max_figures, dpi)
    folder = RunFolder(resolve_location(run))
    source = open_source(folder)
    asked = source.choose(_as_list(trait), _as_list(locus))
    default = folder if format == "html" else folder / FIGURES
    target = Folder(default.url if out is None else resolve_location(out))
    drawings = {
        f"{stem}.{format}": each for stem, each in _chosen(source, asked, max_figures).items()
    }
    names = [REPORT] if format == "html" else list(drawings)
    if not names:
        raise InputError(f"{folder.url}: there is nothing to draw. {REPORT} says why.")
    _check_free(target, names, overwrite or (format == "html" and target.url == folder.url))
    with ExitStack() as cleanup:
        tell = progress or (lambda stage, done, total: None)
        stages = Stages(ClusterSettings(), folder.url, tell, lambda: None, cleanup)
        if format == "html":
            page = source.page(partial(draw_for_page, stages), max_figures, asked)
            target.write_bytes(REPORT, page)
            if target.url == folder.url:
                seal_page(folder)
        else:
            draw_files(stages, target, drawings, dpi)
    return [target.locate(name) for name in names]


@naming_lost_files()
def figures(
    run: PathLike,
    *,
    trait: str | Sequence[str] = (),
    locus: str | Sequence[str] = (),
    max_figures: int | None = None,
) -> dict[str, Figure]:
    """A run's figures as matplotlib's, the strongest results first, by the names of their files."""
    folder = RunFolder(resolve_location(run))
    source = open_source(folder)
    chosen = _chosen(source, source.choose(_as_list(trait), _as_list(locus)), max_figures)
    return {stem: drawing.figure() for stem, drawing in chosen.items()}


def open_source(folder: RunFolder) -> Source:
    record = folder.record()
    require_undamaged(folder, ignoring_tables=record["command"] != "graph")
    return (graph_source if record["command"] == "graph" else run_source)(folder, record)


def _chosen(source: Source, asked: set[str], most: int | None) -> dict[str, Drawing]:
    stems = file_stems(source.drawings)
    drawings = [each for each in source.drawings if not asked or each.key in asked]
    return {stems[drawing.key]: drawing for drawing in drawings[:most]}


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
