"""A connected cluster, and what the schedulers that we start have in common."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from distributed import Client

from gwfm.cluster.shell import python_command
from gwfm.cluster.tls import RunKeys
from gwfm.errors import InputError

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
# Dask gives each of these a handler of its own.
_DASK_LOGGERS = ("distributed", "distributed.client", "distributed.gc", "tornado.application")


@dataclass(frozen=True)
class Connection:
    """`tend` is called while tasks wait. It replaces lost workers, or raises if it cannot.

    `cores` is known only for this machine, whose workers may not all have started.
    """

    client: Client
    tend: Callable[[], None] = lambda: None
    cores: int | None = None

    @property
    def address(self) -> str:
        assert self.client.scheduler is not None
        return str(self.client.scheduler.address)

    @property
    def dashboard(self) -> str:
        return f"http://127.0.0.1:{self.client.scheduler_info()['services']['dashboard']}/status"


def scheduler_pages(dashboard: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """A scheduler's options and Dask's settings. Its API and proxy are never among the pages."""
    if dashboard and find_spec("bokeh") is None:
        raise InputError("--dashboard needs gwfm's 'dashboard' extra: pip install '.[dashboard]'")
    routes = ["distributed.http.statics"] if dashboard else []
    options = {"dashboard": dashboard, "dashboard_address": "127.0.0.1:0"}
    return options, {"distributed.scheduler.http.routes": routes}


def worker_command(scheduler: str, *options: str) -> list[str]:
    """Memory is limited for the job as a whole, and a lone large task may use all of it."""
    words = [*python_command("distributed.cli.dask_worker"), scheduler, "--nthreads", "1"]
    words += ["--memory-limit", "0", "--death-timeout", "120"]
    return [*words, "--no-dashboard", "--dashboard-address", "127.0.0.1:0", *options]


def worker_environment(keys: RunKeys) -> dict[str, str]:
    return as_environment(WORKER_CONFIG) | keys.environment()


@contextmanager
def silenced() -> Iterator[None]:
    """Dask logs tracebacks for what we report ourselves, and would fill a caller's own log."""
    logging.getLogger("asyncio").addFilter(_is_worth_logging)
    loggers = [logging.getLogger(name) for name in _DASK_LOGGERS]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        for logger, state in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = state


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """One of Dask's timers can ring as its loop stops. asyncio says so when that is collected."""
    error = record.exc_info[1] if record.exc_info else None
    is_timer = isinstance(error, TimeoutError) and error.args == ("Timeout",)
    return not (is_timer and "never retrieved" in record.getMessage())


def as_environment(config: dict[str, Any]) -> dict[str, str]:
    """Dask settings as the variables that give them to another process."""
    return {
        "DASK_" + key.upper().replace(".", "__").replace("-", "_"): repr(value)
        for key, value in config.items()
    }
