"""Keeps a run's claim on its folder alive, and stops the run when it is told to."""

import logging
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Self

from gwfm.errors import GwfmError
from gwfm.store.runs import claims
from gwfm.store.runs.claims import Stop, claim_folder
from gwfm.store.runs.folder import RunFolder

log = logging.getLogger(__name__)

_REASONS = {
    "cancelled": "The run was cancelled. Repeat its command to resume it.",
    "superseded": "Another run took over the folder while this one was silent, so this one stops.",
}


class Stopped(GwfmError):
    """The run was cancelled, or lost its folder."""


class Terminated(SystemExit):
    """SIGTERM: the program still ends, quietly, but closes its run and its cluster first."""


class Heartbeat:
    """Holds the folder for the length of a `with` block. `on_beat` runs in another thread."""

    def __init__(self, folder: RunFolder, on_beat: Callable[[], None]) -> None:
        self.stages: dict[str, list[int]] = {}
        self.stop: Stop | None = None
        self._folder = folder
        self._on_beat = on_beat
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, name="gwfm-beat", daemon=True)
        self._handles_signal = False

    def __enter__(self) -> Self:
        self._claim = claim_folder(self._folder)
        # A handler of the caller's own stays in charge.
        self._handles_signal = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        )
        if self._handles_signal:
            signal.signal(signal.SIGTERM, self._on_sigterm)
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._ending.set()
        self._thread.join()
        if self._handles_signal:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            self._claim.release()
        except (GwfmError, OSError) as error:
            log.info("The claim on the folder is left to lapse: %s", error)
        if kind is Terminated:
            # Now the program ends as it would have without us, waiting for no thread.
            signal.raise_signal(signal.SIGTERM)

    def check(self) -> None:
        if self.stop is not None:
            raise Stopped(_REASONS[self.stop])

    def wind_down(self) -> None:
        """The run is closing, and a request to stop would only cut that short."""
        self._ending.set()

    def _on_sigterm(self, number: int, _: FrameType | None) -> None:
        if self._ending.is_set():
            return
        self.check()
        raise Terminated(128 + number)

    def _keep_beating(self) -> None:
        while not self._ending.wait(claims.BEAT_SECONDS):
            try:
                self._beat()
            except (GwfmError, OSError) as error:
                log.info("A heartbeat was missed: %s", error)

    def _beat(self) -> None:
        asked = self._claim.stop_asked()
        if asked is not None and self.stop is None:
            self.stop = asked
            if self._handles_signal:
                # That also breaks into work which the run does in its own thread.
                signal.raise_signal(signal.SIGTERM)
        if asked != "superseded":
            self._claim.beat(dict(self.stages))
            self._on_beat()
