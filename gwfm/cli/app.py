"""The `gwfm` program."""

import atexit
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
_OBJECTS_BETWEEN_COLLECTIONS = 20_000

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
    # The libraries' objects live to the end, and looking through them for garbage, again and again
    # and then at exit, took a fifth of a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        app(prog_name="gwfm")
    except (GwfmError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        _exit_now(1)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            _exit_now(_INTERRUPTED)
        raise
