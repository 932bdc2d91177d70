from pathlib import Path
from typing import Any

import click

import cpfit
from cpfit.cli import options
from cpfit.cli.config import config_option
from cpfit.output import REGRESSOR_FILES, whole_results

_AVERAGING: options.Flags = {
    "draws": ("--replicates", {"type": int, "help": "Posterior draws to average. Default: 200."}),
    "sd": ("--sd", {"is_flag": True, "help": "Add each regressor's posterior SD, as NAME_sd."}),
}


@click.command("regressors")
@config_option
@options.gathered("averaging", _AVERAGING)
@options.saved_fit_options(REGRESSOR_FILES)
def command(
    folder: Path, task: Path | None, averaging: dict[str, Any], out: Path, overwrite: bool
) -> None:
    """Write each trial's beliefs, errors and surprise, for fMRI or EEG."""
    from cpfit.data.writing import write_csv

    fit = cpfit.load_fit(folder, task)
    table = cpfit.regressors(fit, **averaging)
    with whole_results(out, REGRESSOR_FILES, overwrite) as scratch:
        write_csv(table, scratch / REGRESSOR_FILES[0])
    options.say(f"{fit.trials.describe()}\n{fit.notice}".strip())
    options.say(f"Wrote {len(table):,} trials. source_file and source_line say where each is from.")
    options.say(f"Results: {(out / REGRESSOR_FILES[0]).resolve()}")
