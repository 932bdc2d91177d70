"""Errors that the user can put right. Each message gives the place, the value and the remedy."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path

LARGEST_COUNT = 100_000
"""Of fits, replicates or simulated cohorts."""


class CpfitError(ValueError):
    """Bad input. The command line prints the message alone and exits with 2."""


class DataError(CpfitError):
    """A file or table cannot be read as trials."""


class ModelError(CpfitError):
    """A task, agent, parameter or prior is not valid."""


class ConvergenceWarning(UserWarning):
    """The numbers come from a fit that has not converged."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name), names, n=1)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There are none."
    return f"There is no {kind} {name!r}.{guess} {choices}"


def require_count(name: str, value: object, least: int, most: int = LARGEST_COUNT) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ModelError(f"{name}={value}: give a whole number from {least} to {most:,}.")
    return int(value)


def place_in(error: BaseException) -> str:
    """The innermost line of the user's own code on the way to `error`, to open a message with."""
    libraries = (str(Path(__file__).parent), "<", *map(sysconfig.get_path, ("stdlib", "purelib")))
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith(libraries):
            return f"{frame.filename}, line {frame.lineno}: `{frame.line}`\n"
    return ""
