"""Writing results so that nothing is overwritten unasked, and nothing is left half-written."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cpfit.errors import CpfitError

REPORT_FILES = ("report.html", "tables.tex", "figures")
COHORT_FILES = ("trials.csv", "truth.csv", "group_truth.csv", "participants.csv")
REGRESSOR_FILES = ("regressors.csv",)
PREDICTIVE_TABLES = "signatures", "summary", "differences", "calibration", "participants", "trials"
PREDICTIVE_FILES = (
    "predictive.txt",
    "figures/predictive_captions.txt",
    *(f"predictive_{name}.csv" for name in PREDICTIVE_TABLES),
    *(
        f"figures/predictive_{name}.{suffix}"
        for name in ("signatures", "calibration", "participants")
        for suffix in ("png", "pdf", "svg")
    ),
)
FIT_FILES = (
    # What was said of an earlier fit in the same folder must go when that fit does.
    *REGRESSOR_FILES,
    *PREDICTIVE_FILES,
    "fit.nc",
    "group_summary.csv",
    "individual_summary.csv",
    "contrasts.csv",
    "reliability.csv",
    "sensitivity.csv",
    "diagnostics.json",
    *REPORT_FILES,
)
ESTIMATE_FILES = ("estimates.csv", "scores.csv")
COMPARISON_FILES = ("comparison.csv", "pointwise.csv", "comparison.json", *REPORT_FILES)
_OUR_FIGURES = ".made-by-cpfit"


def with_seed(command: str, seed: int) -> str:
    """A command line that repeats a run, even if the run chose its own seed."""
    return command if "--seed" in shlex.split(command) else f"{command} --seed {seed}"


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A place to write, which becomes `path` only once the writing has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cpfit-", dir=path.parent) as scratch:
        yield Path(scratch) / path.name
        (Path(scratch) / path.name).replace(path)


def require_room(folder: Path, names: tuple[str, ...], overwrite: bool) -> None:
    """Refuse, before any work is done, a folder that cannot take results of these names."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise CpfitError(
            f"Cannot write to {folder}: {existing} is not a folder that you may change."
        )
    if not overwrite and (taken := [name for name in names if (folder / name).exists()]):
        raise CpfitError(
            f"{folder} already holds {', '.join(taken)}. Choose another folder, or add "
            "--overwrite (overwrite=True in Python) to replace them."
        )


@contextmanager
def whole_results(folder: Path, names: tuple[str, ...], overwrite: bool) -> Iterator[Path]:
    """A place to write results, which move into `folder` together once all are written."""
    require_room(folder, names, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cpfit-", dir=folder) as scratch:
        yield Path(scratch)
        if "figures" in names:
            _hand_over(folder / "figures", Path(scratch) / "figures")
        for name in names:  # What this run did not make must not pass for its result.
            if (folder / name).is_file() and not (Path(scratch) / name).exists():
                (folder / name).unlink()
        for result in Path(scratch).rglob("*"):
            if result.is_file():
                target = folder / result.relative_to(scratch)
                target.parent.mkdir(exist_ok=True)
                result.replace(target)


def _hand_over(old: Path, new: Path) -> None:
    """Remove the figures that the last report listed as its own, and list the new ones."""
    if (old / _OUR_FIGURES).is_file():
        listed = (old / _OUR_FIGURES).read_text("utf-8", "replace").splitlines()
        for path in old.iterdir():  # So a list from elsewhere can name nothing outside.
            if path.name in listed and path.is_file():
                path.unlink()
    new.mkdir(exist_ok=True)
    made = sorted(path.name for path in new.iterdir())
    (new / _OUR_FIGURES).write_text("".join(f"{name}\n" for name in made), "utf-8")
