"""A run's status as text."""

from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gwfm.pipeline.jobs.status import Status

_FAILURES_SHOWN = 10


def describe(status: Status) -> str:
    rows = [("State", _state(status)), ("Command", status.command), ("Job", status.job)]
    rows += [("Error", status.error), ("Trouble", status.trouble)]
    width = max(map(len, status.stages), default=0)
    stages = [f"{name:<{width}}  {done}/{total}" for name, (done, total) in status.stages.items()]
    rows += _block("Stages", stages)
    if status.n_loci is not None:
        failed = len(status.failed_loci)
        rows += [("Loci", f"{status.loci_done:,} of {status.n_loci:,} done, {failed:,} failed")]
    shown = islice(status.failed_loci.items(), _FAILURES_SHOWN)
    rows += _block("Failed", [f"{locus}: {reason}" for locus, reason in shown])
    rows += [("Log", status.log)]
    return "\n".join(f"{label:<9}{text}" for label, text in rows if text is not None)


def _state(status: Status) -> str:
    age = status.heartbeat_age
    heartbeat = "" if age is None else f" (last heartbeat {age:,.0f} s ago)"
    resumable = not status.alive and status.state != "complete"
    return status.state + heartbeat + (". Repeat its command to resume it." if resumable else "")


def _block(label: str, lines: list[str]) -> list[tuple[str, str]]:
    return [("" if number else label, line) for number, line in enumerate(lines)]
