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
@options.saved_fit_options(PREDICTIVE_FILES)
def command(
    folder: Path,
    task: Path | None,
    settings: dict[str, str],
    playing: dict[str, Any],
    out: Path,
    overwrite: bool,
) -> None:
    """Check a fit: do its agents behave as the people did?"""
    check = cpfit.posterior_predictive(folder, task=task, settings=settings, **playing)
    check.write(out, overwrite)
    options.say(f"{check}\nResults: {out.resolve()}")
