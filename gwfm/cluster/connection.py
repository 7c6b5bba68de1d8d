"""A connected cluster, and what the schedulers that we start have in common."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from distributed import Client

SCHEDULER_CONFIG: dict[str, Any] = {
    # A task that has lost two workers goes to `dispatch`, which can try it alone.
    "distributed.scheduler.allowed-failures": 1,
    "distributed.scheduler.http.routes": [],
}
WORKER_CONFIG: dict[str, Any] = {
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}
# Dask has no switch for its HTTP server, only for the pages.
NO_DASHBOARD: dict[str, Any] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
# Dask gives each of these a handler of its own.
_DASK_LOGGERS = ("distributed", "distributed.client", "distributed.gc", "tornado.application")


@dataclass(frozen=True)
class Connection:
    """`tend` is called while tasks wait. It replaces lost workers, or raises if it cannot."""

    client: Client
    tend: Callable[[], None] = lambda: None

    @property
    def address(self) -> str:
        assert self.client.scheduler is not None
        return str(self.client.scheduler.address)


@contextmanager
def silenced() -> Iterator[None]:
    """Dask logs tracebacks for what we report ourselves, and would fill a caller's own log."""
    loggers = [logging.getLogger(name) for name in _DASK_LOGGERS]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        for logger, state in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = state


def as_environment(config: dict[str, Any]) -> dict[str, str]:
    """Dask settings as the variables that give them to another process."""
    return {
        "DASK_" + key.upper().replace(".", "__").replace("-", "_"): repr(value)
        for key, value in config.items()
    }
