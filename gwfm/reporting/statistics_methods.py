"""The methods paragraph of a run on summary statistics."""

from gwfm.reporting.findings import Findings


def statistics_methods(findings: Findings) -> list[str]:
    """The sentences up to those on genes."""
    raise NotImplementedError
