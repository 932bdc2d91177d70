from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cpfit.cli.config import config_option
from cpfit.cli.data_options import Data, data_options
from cpfit.cli.options import (
    SCHEDULE,
    gathered,
    hierarchy_options,
    output_options,
    sampling_options,
    say,
)
from cpfit.cli.typed import typed_command
from cpfit.output import FIT_FILES

if TYPE_CHECKING:
    from cpfit.model import Model


@click.command("fit")
@config_option
@hierarchy_options
@data_options
@output_options(FIT_FILES)
@sampling_options
@gathered("checking", SCHEDULE)
def command(
    model: Model,
    data: Data,
    out: Path,
    overwrite: bool,
    sampling: dict[str, Any],
    checking: dict[str, Any],
) -> None:
    """Estimate the parameters of the group and of each participant."""
    model, trials = model.with_trials(data.read(model.task, model.reset))
    if checking["schedule"]:  # A wrong one is refused now, not once the fit is done.
        from cpfit.studies.schedules import Schedules

        Schedules.of(trials, checking["schedule"], model.reset, model.task)
    say(f"{trials.describe()}\n\n{model}\n")
    fit = model.fit(trials, **sampling)
    fit.write(out, overwrite, command=typed_command(), **checking)
    say(f"\n{fit}\nReport: {out.resolve() / 'report.html'}")
