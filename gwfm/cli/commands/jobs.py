"""Runs in the background: `submit`, `status` and `cancel`."""

import json
import shlex
from dataclasses import asdict
from typing import Annotated, Literal

from typer import Argument, Option, echo

from gwfm.cli import options
from gwfm.cli.progress import show_progress


def submit(
    config: Annotated[str, Argument(metavar="CONFIG", help="A TOML file; see configs/.")],
    chosen: Annotated[
        Literal["run", "graph"] | None,
        Option("--command", help="What to start. Default: graph if CONFIG names an outcome."),
    ] = None,
    out: options.Out = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the job script or the manifests, and start nothing.")
    ] = False,
) -> None:
    """Start a run in the background, on Slurm or on Kubernetes, and return.

    CONFIG holds the settings of `gwfm run` or `gwfm graph`. Its [cluster] section says where to
    run. Submitting it again resumes the run.

    Example: gwfm submit configs/slurm.toml
    """
    from gwfm.pipeline.jobs.submit import submit

    with show_progress():
        submitted = submit(config, command=chosen, out=out, dry_run=dry_run)
    if submitted.job is None:
        echo(submitted.script, nl=False)
        return
    folder = shlex.quote(submitted.out)
    echo(f"Submitted as {submitted.job}.")
    echo(f"Output:  {submitted.job.log}\nFollow:  gwfm status {folder}")
    echo(f"Stop:    gwfm cancel {folder}")


def status(
    run: Annotated[str, Argument(metavar="DIR", help="The --out folder of a run.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show whether a run is alive, its stages, and its loci done and failed.

    Example: gwfm status results
    """
    from gwfm.cli.status_text import describe
    from gwfm.pipeline.jobs.status import status

    found = status(run)
    echo(json.dumps(asdict(found), indent=2) if as_json else describe(found))


def cancel(
    run: Annotated[str, Argument(metavar="DIR", help="The --out folder of a run.")],
) -> None:
    """Stop a run and its workers, wherever they are. Finished work is kept.

    Example: gwfm cancel results
    """
    from gwfm.cli.status_text import describe
    from gwfm.pipeline.jobs.cancel import cancel

    echo(describe(cancel(run)))
