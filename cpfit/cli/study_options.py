"""The options for simulated cohorts, and for studies that fit many of them."""

import functools
from pathlib import Path
from typing import Any

import click

from cpfit.cli import options
from cpfit.cli.config import Callback
from cpfit.cli.options import SCHEDULE, Flags, named_values
from cpfit.cli.typed import typed_command


def _whole_numbers(
    _: click.Context, __: click.Parameter, given: tuple[str, ...]
) -> list[int] | None:
    try:
        return [int(number) for text in given for number in text.split(",")] or None
    except ValueError:
        raise click.BadParameter(f"{','.join(given)}: give whole numbers, as in 40,80.") from None


def number_list(help: str) -> dict[str, Any]:
    return {"metavar": "N,N,...", "multiple": True, "callback": _whole_numbers, "help": help}


def size(help: str = "How many people. Default: all those in --values.") -> Flags:
    return {"size": ("--size", {"type": click.IntRange(1), "help": help})}


def replicates(help: str) -> Flags:
    return {"replicates": ("--replicates", {"type": click.IntRange(1), "help": help})}


_EXISTING = click.Path(exists=True, path_type=Path)
DESIGN: Flags = {
    "groups": (
        "--groups",
        {"metavar": "A,B,...", "multiple": True, "help": "Groups, which people join in turn."},
    ),
    "covariates": (
        "--covariate",
        {"metavar": "NAME", "multiple": True, "help": "A normal score for each person."},
    ),
    "sessions": ("--sessions", {"type": int, "help": "How often each person does the task."}),
    "miss_rate": ("--miss-rate", {"type": float, "help": "The chance that a trial is missed."}),
    "schedule_from": (
        "--schedule-from",
        {"type": _EXISTING, "help": "Play the schedules of these trials, or of this fit's."},
    ),
    **SCHEDULE,
}
STATED: Flags = {
    "medians": (
        "--median",
        named_values("As hazard=0.1, or hazard:patient=0.2. Default: the prior's."),
    ),
    "spreads": ("--spread", named_values("The SD between people on the link scale. Default: 0.5.")),
    "effects": (
        "--effect",
        named_values(
            "Cohen's d, as in hazard:patient=0.5 or hazard:session2=0.5, or a correlation, as in "
            "hazard:symptom=0.3.",
            "NAME:WHO=SIZE",
        ),
    ),
    "retest": (
        "--retest",
        {"type": float, "help": "The true correlation between sessions. Default: 0.7."},
    ),
    "from_fit": (
        "--from-fit",
        {"type": _EXISTING, "help": "Draw the medians and spreads from this fit's posterior."},
    ),
}
FROM_PRIOR: Flags = {
    "from_prior": ("--from-prior", {"is_flag": True, "help": "Draw everything from the priors."})
}
_RUNNING: Flags = {
    "cores": ("--cores", {"type": int, "help": "Fits to run at once. Default: one a core."}),
    "scheduler": (
        "--scheduler",
        {"metavar": "ADDRESS", "help": "Run the fits on this Dask cluster."},
    ),
}


def study_options(flags: Flags) -> Any:
    """Add these options, the sampler's, --scheduler and --out. Pass the command all of them as
    `study`, the keyword arguments of `recover`, `calibrate` or `power`."""

    def decorate(command: Callback) -> Callback:
        own = flags | _RUNNING

        @options.gathered("study", own | options.SAMPLING | own)  # Ours come first, and win.
        @options.output_options(())  # The study itself decides whether it may resume there.
        @functools.wraps(command)
        def with_study(study: dict[str, Any], out: Path, overwrite: bool, **others: Any) -> None:
            running = {"folder": out, "overwrite": overwrite, "command": typed_command()}
            options.say(f"\n{command(study=study | running, **others)}\nResults: {out.resolve()}")

        return with_study

    return decorate
