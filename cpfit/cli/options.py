"""The options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cpfit.cli.config import Callback, pairs, task_options

type Flags = dict[str, tuple[str, dict[str, Any]]]
"""For each keyword argument of a library call: its flag, and how click takes it."""


def named_values(help: str, metavar: str = "NAME=VALUE") -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "multiple": True, "callback": pairs}


def gathered(keyword: str, flags: Flags) -> Callable[[Callback], Callback]:
    """Add these options, and pass the command those that were given as one dict, `keyword`."""

    def decorate(command: Callback) -> Callback:
        @functools.wraps(command)
        def with_options(**arguments: Any) -> Any:
            options = {name: arguments.pop(name) for name in flags}
            given = {name: value for name, value in options.items() if value is not None}
            return command(**arguments, **{keyword: given})

        decorated: Callback = with_options
        for name, (flag, how) in reversed(flags.items()):
            decorated = click.option(flag, name, **how)(decorated)
        return decorated

    return decorate


def _names(help: str) -> dict[str, Any]:
    return {"metavar": "NAME", "help": help, "multiple": True}


MODEL: Flags = {
    "agent": ("--agent", {"metavar": "NAME", "help": "Which of the task's agents to use."}),
    "scheme": (
        "--scheme",
        {
            "metavar": "exact|spm|pymdp",
            "help": "Whose inference to use, with any options: 'spm:tau=12,erp=1'. Default: exact.",
        },
    ),
    "reset": (
        "--reset",
        {
            "metavar": "block|session|never",
            "help": "When beliefs start afresh. Default: the task's rule.",
        },
    ),
    "fix": ("--fix", named_values("Hold a parameter at this value.")),
    "free": ("--free", _names("Fit a parameter that is fixed by default.")),
    "shared": (
        "--shared",
        _names("Fit one value for everybody. Only a formula that names it moves it."),
    ),
    "priors": (
        "--prior",
        named_values(
            "Such as 'hazard=Beta(2,8)' or 'hazard.spread=HalfNormal(0.5)'.", "NAME=PRIOR"
        ),
    ),
}
HIERARCHY: Flags = {
    "formulas": (
        "--formula",
        {
            "metavar": "TEXT",
            "multiple": True,
            "help": "What parameters may depend on, such as '~ group + age'.",
        },
    ),
    "adjust_for": (
        "--adjust-for",
        {
            "metavar": "COLUMN",
            "multiple": True,
            "help": "A covariate that is in the model, but is no question of the study.",
        },
    ),
    "correlated": (
        "--correlated",
        {"is_flag": True, "help": "Let parameters be correlated across people."},
    ),
}
SEED: Flags = {
    "random_seed": ("--seed", {"type": click.IntRange(0), "help": "Makes the result repeatable."})
}
SAMPLING: Flags = {
    "method": (
        "--method",
        {"metavar": "nuts|laplace", "help": "Exact, or fast and approximate. Default: nuts."},
    ),
    "draws": ("--draws", {"type": int, "help": "Draws in each chain. Default: until converged."}),
    "tune": ("--tune", {"type": int, "help": "Tuning steps in each chain."}),
    "chains": ("--chains", {"type": int, "help": "Default: 4."}),
    "cores": ("--cores", {"type": int, "help": "Chains to run at once. Default: all that fit."}),
    "target_accept": ("--target-accept", {"type": float, "help": "Raise it after divergences."}),
    "start": ("--start", named_values("Start the chains at this group median.")),
    "sampler": ("--sampler", {"metavar": "nutpie|pymc", "help": "Whose NUTS. Default: nutpie."}),
    **SEED,
}
SCHEDULE: Flags = {
    "schedule": (
        "--schedule",
        named_values(
            "The columns that hold the task's hidden truth, as in good=correct.",
            "NAME=HEADER[,HEADER...]",
        ),
    )
}
# Not --draws, which in a config file belongs to the sampler.
PLAYING: Flags = {
    "by": (
        "--by",
        {"metavar": "COLUMN", "help": "Check each group, and the differences between them."},
    ),
    **SCHEDULE,
    "draws": ("--replicates", {"type": int, "help": "Simulated cohorts. Default: 200."}),
    "keep_trials": (
        "--keep-trials",
        {"type": int, "metavar": "N", "help": "Write the trials of the first N cohorts too."},
    ),
    **SEED,
}
_VALUES: Flags = {
    "constants": ("--set", named_values("Give everybody this value.")),
    "table": (
        "--values",
        {
            "type": click.Path(exists=True, dir_okay=False, path_type=Path),
            "help": "Each person's values, in the columns participant, parameter and value.",
        },
    ),
}

sampling_options = gathered("sampling", SAMPLING)
_overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace earlier results in that folder."
)


def model_options(command: Callback, flags: Flags = MODEL) -> Callback:
    """Add TASK and the model's options, and pass the command `model`."""

    @task_options
    @gathered("model", flags)
    @functools.wraps(command)
    def with_model(task: Any, model: dict[str, Any], **others: Any) -> Any:
        from cpfit.model import Model

        return command(model=Model(task, **model), **others)

    return with_model


def hierarchy_options(command: Callback) -> Callback:
    """Like `model_options`, with formulas and correlations too."""
    return model_options(command, MODEL | HIERARCHY)


def value_options(command: Callback) -> Callback:
    """Add --set and --values, and pass the command `values`."""

    @gathered("values", _VALUES)
    @functools.wraps(command)
    def with_values(values: dict[str, Any], **others: Any) -> Any:
        return command(values=list(values.values()), **others)

    return with_values


def output_options(names: tuple[str, ...]) -> Callable[[Callback], Callback]:
    """Add --out and --overwrite, and refuse at once a folder that has results of these names."""

    def decorate(command: Callback) -> Callback:
        @click.option(
            "--out",
            metavar="DIR",
            required=True,
            type=click.Path(path_type=Path),
            help="The folder for the results.",
        )
        @_overwrite_option
        @functools.wraps(command)
        def with_room(out: Path, overwrite: bool, **others: Any) -> Any:
            from cpfit.output import require_room

            require_room(out, names, overwrite)
            return command(out=out, overwrite=overwrite, **others)

        return with_room

    return decorate


def saved_fit_options(names: tuple[str, ...]) -> Callable[[Callback], Callback]:
    """Like `output_options`, for results about the fit in DIR, which by default go beside it."""

    def decorate(command: Callback) -> Callback:
        @click.argument("folder", metavar="DIR", type=click.Path(exists=True, path_type=Path))
        @click.option(
            "--task",
            metavar="FILE",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="The task's Python file, if it is your own. "
            "Opening a fit never runs code by itself.",
        )
        @click.option(
            "--out",
            metavar="DIR",
            type=click.Path(path_type=Path),
            help="The folder for the results. Default: the fit's.",
        )
        @_overwrite_option
        @functools.wraps(command)
        def with_room(folder: Path, out: Path | None, overwrite: bool, **others: Any) -> Any:
            from cpfit.output import require_room

            out = out or (folder if folder.is_dir() else folder.parent)
            require_room(out, names, overwrite)
            return command(folder=folder, out=out, overwrite=overwrite, **others)

        return with_room

    return decorate


def say(message: object) -> None:
    click.echo(message, err=True)
