"""The `gwfm` program."""

import gc
import importlib
import os
import sys
from typing import Annotated

import typer

from gwfm.collector import collect_rarely
from gwfm.errors import GwfmError
from gwfm.version import __version__

# Modules of cli/commands, in the order of the help.
_COMMANDS = (
    "demo",
    "run",
    "import_",
    "report",
    "merge",
    "export",
    "locus",
    "graph",
    "query",
    "simulate",
    "score",
    "submit",
    "status",
    "cancel",
)
_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in _COMMANDS:
    command = importlib.import_module(f"gwfm.cli.commands.{name}").command
    app.command(name.rstrip("_"))(command)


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
    collect_rarely()
    try:
        app(prog_name="gwfm")
    except (GwfmError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        _exit_now(1)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            _exit_now(_INTERRUPTED)
        raise
    finally:
        # Spares the collector one more search on the way out.
        gc.freeze()
