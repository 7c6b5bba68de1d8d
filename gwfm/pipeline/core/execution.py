"""The life of one command in its run folder: the claim, run.json, run.log and the cluster."""

import logging
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from gwfm.cluster.tasks import versions
from gwfm.config.cluster import ClusterSettings
from gwfm.errors import GwfmError, InputError, some
from gwfm.pipeline.core.heartbeat import Heartbeat, Stopped, Terminated
from gwfm.pipeline.core.stages import Progress, Stages
from gwfm.store.access import restrict
from gwfm.store.runs.checksums import remove_damaged, seal
from gwfm.store.runs.folder import LOG, WORK, Record, RunFolder
from gwfm.store.runs.pruning import remove_unused
from gwfm.version import __version__

log = logging.getLogger(__name__)

_REFUSED = f"An input was refused. {LOG} has the cause."


class _LogLines(logging.Handler):
    """Holds the log in memory: it starts before the folder is ours, and S3 cannot append."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        self.lines.append(self.format(record).replace(record.message, prefix + record.message, 1))


class Execution:
    """Nothing is written until `begin`, and earlier results stand until `discard`."""

    def __init__(
        self,
        command: str,
        folder: RunFolder,
        outputs: Iterable[str],
        cluster: ClusterSettings,
        progress: Progress | None,
        cleanup: ExitStack,
    ) -> None:
        if cluster.kubernetes is not None:
            raise InputError(
                "A run with [cluster.kubernetes] is started by `gwfm submit CONFIG`. To run it "
                "here, take that section out."
            )
        self.folder = folder
        self._outputs = tuple(outputs)
        self.earlier = folder.earlier_record(command, self._outputs)
        self.record: Record = {"command": command}
        self._heartbeat = Heartbeat(folder, self._write_log)
        self.stages = Stages(
            cluster, folder.url, self._report_progress, self._heartbeat.check, cleanup
        )
        self._cleanup = cleanup
        self._progress = progress
        self._log = _LogLines()
        self._earlier_log: bytes | None = None
        self._lines_written = 0
        self._log_lock = threading.Lock()
        self._started = time.perf_counter()
        self._earlier_results_stand = True
        self._is_intact = False
        self._names_in_use: list[str] | None = None
        logger = logging.getLogger("gwfm")
        cleanup.callback(logger.setLevel, logger.level)
        cleanup.callback(logger.removeHandler, self._log)
        logger.setLevel(min(logging.INFO, logger.getEffectiveLevel()))
        logger.addHandler(self._log)
        log.info("gwfm %s %s", __version__, command)

    def begin(self, settings: Mapping[str, Any], inputs: Mapping[str, Any]) -> None:
        """Claim the folder. `inputs` has a fingerprint for each file that is read."""
        self._cleanup.enter_context(self._heartbeat)
        # Another run may have come and gone while this one read its inputs.
        self.earlier = self.folder.earlier_record(self.record["command"], self._outputs)
        if self.earlier is not None and self.earlier["state"] != "complete":
            self._sweep()
        self.record |= {
            "id": uuid.uuid4().hex,
            "state": "running",
            "started": _now(),
            "versions": versions(),
            "settings": settings,
            "inputs": inputs,
        }
        self.folder.write_record(self.record)
        if not self.folder.exists(LOG):
            self.folder.write_bytes(LOG, b"")
        # Its warnings and errors name samples.
        restrict(self.folder.locate(LOG), inputs)
        self._earlier_log = self.folder.read_bytes(LOG)
        log.info("Settings: %s", ", ".join(_given(settings)))
        if self.earlier is not None:
            log.info("Resuming: %s", _changes(self.earlier, self.record))
        damaged, self._is_intact = remove_damaged(self.folder, self._outputs)
        if damaged:
            log.warning("Damaged or missing, and so made again: %s", some(damaged))
        restrict(self.folder.work.url, inputs)
        self._write_log()

    def has_published(self, results_key: str, names: Iterable[str]) -> bool:
        """Whether an earlier command left these very results, with all of these files."""
        is_same = (self.earlier or {}).get("results_key") == results_key
        return is_same and self._is_intact and set(names) <= set(self.folder.names())

    def discard(self, names: Iterable[str]) -> None:
        """Remove earlier results, so that they cannot pass for this command's."""
        self._heartbeat.check()
        self._earlier_results_stand = False
        for name in names:
            self.folder.remove(name)

    def keep_only(self, names: Iterable[str]) -> None:
        """Have `finish` remove work with a key that neither these names nor the stages' have."""
        self._names_in_use = list(names)

    def finish(self, state: str = "complete", **facts: Any) -> None:
        self._heartbeat.check()
        if self._names_in_use is not None:
            names = [*self._names_in_use, *self.stages.items_in_use]
            remove_unused(self.folder, names, self.record.get("store"))
        seal(self.folder, self.record["command"], self._outputs)
        restrict(self.folder.work.url, self.record["inputs"])
        self._heartbeat.wind_down()
        self._sweep()
        self._close(state, facts)

    def abort(self, error: BaseException) -> None:
        self._heartbeat.wind_down()
        if self.record.get("state") != "running" or self._heartbeat.stop == "superseded":
            return
        failed = isinstance(error, Exception) and not isinstance(error, Stopped)
        log.info("Stopped: %s", _reason(error))
        # Its message can quote a sample's id or value.
        reason = _REFUSED if isinstance(error, InputError) else _reason(error)
        # If the storage is what failed, the first error is the one to show.
        with suppress(GwfmError, OSError):
            self._close("failed" if failed else "cancelled", {"error": reason})
            if self._earlier_results_stand and self.earlier and "results_key" in self.earlier:
                self.folder.write_record(self.earlier)

    def _close(self, state: str, facts: Mapping[str, Any]) -> None:
        seconds = round(time.perf_counter() - self._started, 2)
        ending = {"state": state, "finished": _now(), "seconds": seconds}
        self.record |= {**facts, **ending, "stages": self._heartbeat.stages}
        log.info("Run %s after %.1f s", state, seconds)
        self.folder.write_record(self.record)
        self._write_log()

    def _sweep(self) -> None:
        """Remove the half-written files of killed runs and lost workers."""
        self.folder.remove_unfinished([WORK, *self._outputs])

    def _report_progress(self, stage: str, done: int, total: int) -> None:
        self._heartbeat.check()
        self._heartbeat.stages[stage] = [done, total]
        if self._progress is not None:
            self._progress(stage, done, total)

    def _write_log(self) -> None:
        with self._log_lock:
            lines = list(self._log.lines)
            if self._earlier_log is not None and len(lines) > self._lines_written:
                text = "".join(f"{line}\n" for line in lines)
                self.folder.write_bytes(LOG, self._earlier_log + text.encode(errors="replace"))
                self._lines_written = len(lines)


@contextmanager
def execute(
    command: str,
    out: str,
    outputs: Iterable[str],
    cluster: ClusterSettings,
    progress: Progress | None = None,
) -> Iterator[Execution]:
    """`outputs` are the names that the command may write in `out`, beside the folder's own."""
    with ExitStack() as cleanup:
        execution = Execution(command, RunFolder(out), outputs, cluster, progress, cleanup)
        try:
            yield execution
        except MemoryError as error:
            failure = GwfmError(
                "The run ran out of memory. Repeat it with more, or with fewer --workers: "
                "finished work is kept."
            )
            execution.abort(failure)
            raise failure from error
        except BaseException as error:
            execution.abort(error)
            raise


def differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    return [key for key in {**first, **second} if first.get(key) != second.get(key)]


def _given(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _given(value, f"{prefix}{key}.")
        elif value not in (None, []):
            yield f"{prefix}{key}={value}"


def _reason(error: BaseException) -> str:
    if isinstance(error, Terminated):
        return "The run was sent SIGTERM, as at the end of a job's time."
    if isinstance(error, KeyboardInterrupt):
        return "The run was interrupted."
    return str(error) if isinstance(error, GwfmError) else repr(error)


def _changes(earlier: Record, current: Record) -> str:
    before, after = earlier["settings"], current["settings"]
    changes = [
        f"{key} changed from {before.get(key)} to {after.get(key)}"
        for key in differences(before, after)
        if key not in ("cluster", "out")
    ]
    if files := differences(earlier["inputs"], current["inputs"]):
        # Another version may take its fingerprints in another way.
        is_sure = earlier["versions"]["gwfm"] == __version__
        changes.append(f"the input {some(files)} {'changed' if is_sure else 'may have changed'}")
    if earlier["versions"]["gwfm"] != __version__:
        changes.append(f"gwfm changed from {earlier['versions']['gwfm']} to {__version__}")
    if not changes:
        return "the inputs and settings are unchanged, so only what is missing is done"
    return "; ".join(changes) + ". Whatever depends on that is redone"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
