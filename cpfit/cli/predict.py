from pathlib import Path
from typing import Any

import click

import cpfit
from cpfit.cli import options
from cpfit.cli.config import config_option, setting_option
from cpfit.output import PREDICTIVE_FILES


@click.command("predict")
@config_option
@setting_option
@options.gathered("playing", options.PLAYING)
@click.option(
    "--participants",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The file that holds the column of --by, if the fit was not given it.",
)
@options.saved_fit_options(PREDICTIVE_FILES)
def command(
    folder: Path,
    task: Path | None,
    settings: dict[str, str],
    playing: dict[str, Any],
    participants: Path | None,
    out: Path,
    overwrite: bool,
) -> None:
    """Check a fit: do its agents behave as the people did?"""
    check = cpfit.posterior_predictive(
        folder, task=task, participants=participants, settings=settings, **playing
    )
    check.write(out, overwrite)
    options.say(f"{check}\nResults: {out.resolve()}")
