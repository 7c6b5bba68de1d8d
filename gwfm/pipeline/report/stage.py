"""Drawing figures on the workers, and the report that each run ends with."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from gwfm.errors import GwfmError
from gwfm.pipeline.core.execution import Execution
from gwfm.pipeline.core.stages import Stages
from gwfm.reporting.gallery import Drawing
from gwfm.reporting.source import Source
from gwfm.store.folder import Folder
from gwfm.store.runs.folder import REPORT, Record, RunFolder

log = logging.getLogger(__name__)

GRAPH_FIGURE = "graph.png"
_SECONDS_A_FIGURE = 0.08
# Twice a screen's, for dense clouds of points.
_PAGE_DPI = 150
# A page is full after a few hundred, and the rest are then not drawn.
_FIGURES_AT_ONCE = 128


def draw_for_page(stages: Stages, drawings: Sequence[Drawing]) -> Iterator[bytes]:
    stages.expect(_SECONDS_A_FIGURE * len(drawings))
    for start in range(0, len(drawings), _FIGURES_AT_ONCE):
        batch = drawings[start : start + _FIGURES_AT_ONCE]
        yield from stages.run("Figures", [partial(each.render, "svg", _PAGE_DPI) for each in batch])


def draw_files(stages: Stages, folder: Folder, drawings: dict[str, Drawing], dpi: int) -> None:
    """Each name's ending gives its format."""
    stages.expect(_SECONDS_A_FIGURE * len(drawings))
    stages.run(
        "Figure files", [partial(_draw_file, folder, *item, dpi) for item in drawings.items()]
    )


def _draw_file(folder: Folder, name: str, drawing: Drawing, dpi: int) -> None:
    folder.write_bytes(name, drawing.render(name.rpartition(".")[2], dpi))


def write_report(execution: Execution, open_source: Callable[[RunFolder, Record], Source]) -> None:
    """Call it once the tables are written and the record is filled in, just before `finish`."""
    folder, stages = execution.folder, execution.stages
    try:
        source = open_source(folder, {**execution.record, "state": "complete"})
        page = partial(source.page, partial(draw_for_page, stages), source.affordable_figures, ())
        folder.write_bytes(REPORT, stages.run_here("Report", page))
        if execution.record["command"] == "graph":
            draw_files(stages, folder, {GRAPH_FIGURE: source.drawings[0]}, _PAGE_DPI)
    except GwfmError, OSError:
        raise
    except Exception as error:
        # The tables may have taken hours, and they stand without the page.
        log.warning("The tables are written, but the report could not be made: %r", error)
