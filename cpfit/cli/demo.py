from importlib.resources import files
from pathlib import Path

import click

from cpfit.cli.options import output_options
from cpfit.output import FIT_FILES


@click.command("demo")
@output_options(FIT_FILES)
def command(out: Path, overwrite: bool) -> None:
    """Fit 20 synthetic patients and 20 controls that come with cpfit.

    The patients were simulated to expect reversals more often: their hazard is higher (d = 1.8).
    """
    import shlex

    from cpfit.cli import fit

    cohort = files("cpfit.datasets")
    words: list[object] = [
        "reversal",
        cohort / "demo_trials.csv",
        "--participants",
        cohort / "demo_people.csv",
    ]
    words += ["--formula", "~ group", "--seed", 1, "--out", out]
    arguments = [*map(str, words), *["--overwrite"] * overwrite]
    click.echo(f"Running: cpfit fit {shlex.join(arguments)}\n", err=True)
    fit.command.main(arguments, prog_name="cpfit fit", standalone_mode=False)
