"""The `cpfit` command, and how it ends."""

import atexit
import gc
import importlib
import warnings
from typing import Any

import click

from cpfit.errors import ConvergenceWarning, CpfitError

# Each lives in the module of its name, and is imported only when it is needed.
COMMANDS = (
    "demo",
    "tasks",
    "check",
    "loglik",
    "prior",
    "fit",
    "predict",
    "regressors",
    "estimate",
    "compare",
    "simulate",
    "recover",
    "calibrate",
    "power",
    "report",
    "new",
    "verify",
    "datasets",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"cpfit.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                # Commands print this in their own summary, without Python's file and line.
                warnings.simplefilter("ignore", ConvergenceWarning)
                return super().invoke(ctx)
        except CpfitError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cpfit")
def main() -> None:
    """Fit active-inference models to participants' choices.

    TASK is a name from `cpfit tasks`, or the path of a Python file that defines one.
    """


def run() -> None:
    """The installed command."""
    # Searching the libraries' objects for garbage, as they load and at exit, takes half a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    main()
