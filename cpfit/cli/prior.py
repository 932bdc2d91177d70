from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import cpfit
from cpfit.cli import options
from cpfit.cli.config import config_option
from cpfit.cli.data_options import Data, data_options
from cpfit.output import PREDICTIVE_FILES


@click.command("prior")
@config_option
@options.hierarchy_options
@data_options
@options.gathered("playing", options.PLAYING)
@options.output_options(PREDICTIVE_FILES)
def command(
    model: cpfit.Model, data: Data, playing: dict[str, Any], out: Path, overwrite: bool
) -> None:
    """Before fitting: can agents from the prior behave as the people did?"""
    model, trials = model.with_trials(data.read(model.task, model.reset))
    options.say(f"{trials.describe()}\n\n{model}\n")
    check = cpfit.prior_predictive(model, trials, **playing)
    check.write(out, overwrite)
    options.say(f"{check}\nResults: {out.resolve()}")
