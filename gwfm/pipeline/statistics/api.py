"""The stages of a run on summary statistics."""

from gwfm.config.run import RunSettings
from gwfm.pipeline.core.execution import Execution
from gwfm.pipeline.run.plan import Plan


def run_statistics(execution: Execution, settings: RunSettings) -> None:
    raise NotImplementedError


def plan_statistics(settings: RunSettings) -> Plan:
    raise NotImplementedError
