"""The `gwfm` program."""

import gc
import os
import sys
from typing import Annotated

import typer

from gwfm.cli.commands import graph, jobs, locus, results, run, simulate
from gwfm.errors import GwfmError
from gwfm.version import __version__

# In the order of the help.
_COMMANDS = (
    *(simulate.demo, run.run, run.import_, results.report, results.merge, results.export),
    results.colocalize,
    *(locus.locus, graph.graph, graph.query, simulate.simulate, simulate.score),
    *(jobs.submit, jobs.status, jobs.cancel),
)
_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in _COMMANDS:
    app.command(command.__name__.rstrip("_"))(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gwfm {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Genome-wide fine-mapping: from genotypes of related individuals to causal genes.

    Example: gwfm demo --out demo
    """


def _exit_now(status: int) -> None:
    """A task's thread cannot be interrupted, and the run has already closed its folder."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def main() -> None:
    # Imports and figures make many lasting objects, which the usual collector visits in vain.
    gc.set_threshold(100_000)
    try:
        app(prog_name="gwfm")
    except (GwfmError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        _exit_now(1)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            _exit_now(_INTERRUPTED)
        raise
