"""What the figures of a fit read from it. None of this needs the model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from cpfit.errors import CpfitError, unknown
from cpfit.inference.covariates import Covariate
from cpfit.parameters import Parameter
from cpfit.plots.style import joined, label, words

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit

_WITHOUT_PEOPLE = {
    "shared": "all have the same value",
    "not resolved": "the data do not tell them apart",
}

type Names = Sequence[str] | str | None


def free_parameters(fit: Fit, names: Names = None) -> list[Parameter]:
    """All of them, or those that are named."""
    if not fit.parameters:
        raise CpfitError("This fit has no free parameter, so there is nothing to draw.")
    known = {parameter.name: parameter for parameter in fit.parameters}
    names = [names] if isinstance(names, str) else names or list(known)
    if strange := [name for name in names if name not in known]:
        raise CpfitError(unknown("free parameter", strange[0], known))
    return [known[name] for name in names]


def shows_people(fit: Fit, parameter: Parameter) -> bool:
    return fit.has_individuals and parameter.name not in fit.unresolved


def of_people(fit: Fit, parameter: Parameter) -> np.ndarray | None:
    """(draw, unit): blind to the formula, on the natural scale. None if they must not be drawn."""
    if not shows_people(fit, parameter):
        return None
    return np.concatenate(fit.individuals()[parameter.name].values)


def about_people(fit: Fit, parameters: Iterable[Parameter]) -> str:
    """For a caption: where the people's estimates come from, and whose are left out."""
    if not fit.has_individuals:
        return "People are not shown, as this fit holds no estimates that are blind to its formula."
    names = dict.fromkeys(parameter.name for parameter in parameters)
    sentences = []
    if fit.needs_blinding and names.keys() - fit.unresolved.keys():
        sentences.append("People were estimated blind to their groups, scores and conditions.")
    for reason, why in _WITHOUT_PEOPLE.items():
        if absent := [words(name) for name in names if fit.unresolved.get(name) == reason]:
            sentences.append(f"People are not shown for {joined(absent)}: {why}.")
    return " ".join(sentences)


def stamp_with_people(fit: Fit) -> str:
    return "PEOPLE'S ESTIMATES NOT CONVERGED" if fit.converged and fit.blind_warning else fit.stamp


def labelled(draws: xr.Dataset, **labels: str) -> list[xr.DataArray]:
    """The variables that have all these attributes, such as parameter="hazard"."""
    return [v for v in draws.values() if labels.items() <= v.attrs.items()]


def term(fit: Fit, parameter: Parameter, name: str) -> np.ndarray | None:
    """(draw,): a row of the group summary, if there is one of that name."""
    found = labelled(fit.posterior, parameter=parameter.name, term=name)
    return found[0].values.ravel() if found else None


def title(fit: Fit, variable: xr.DataArray) -> str:
    """Of a group-level quantity: its parameter, and below it the term."""
    [parameter] = (p for p in fit.parameters if p.name == variable.attrs["parameter"])
    return f"{label(parameter)}\n{readable(variable.attrs['term'])}"


def readable(name: str) -> str:
    """A term or contrast such as "group[b - a]:age[per SD]", in words."""
    spellings = {"]:": " × ", "[per SD": ", per SD", "[": ": ", "]": "", " - ": " − "}
    for code, text in spellings.items():
        name = name.replace(code, text)
    return words(name)


def factors(fit: Fit, by: str | None = None) -> list[Covariate]:
    """The formulas' groups and conditions, or only the one called `by`."""
    return _only([c for c in _asked_about(fit, by) if c.levels], by, "grouping")


def scores(fit: Fit, by: str | None = None) -> list[Covariate]:
    """The formulas' numbers, such as symptom scores, or only the one called `by`."""
    return _only([c for c in _asked_about(fit, by) if not c.levels], by, "numeric covariate")


def _asked_about(fit: Fit, by: str | None) -> list[Covariate]:
    """A covariate that is only adjusted for is drawn only when it is named."""
    return fit.covariates_asked_about if by is None else fit.covariates


def _only(covariates: list[Covariate], name: str | None, kind: str) -> list[Covariate]:
    if name is not None and name not in (names := [c.name for c in covariates]):
        raise CpfitError(f"In this fit's formulas: {unknown(kind, name, names)}")
    return [c for c in covariates if name in (None, c.name)]


def groups_of_people(fit: Fit, by: str | None = None) -> dict[str, np.ndarray]:
    """The units at each level of `by`: by default the first grouping, or else all together."""
    for factor in sorted(factors(fit, by), key=lambda c: c.within):
        return {
            f"{words(factor.name)}: {level}": np.flatnonzero(factor.values == index)
            for index, level in enumerate(factor.levels)
        }
    return {"": np.arange(len(fit.units))}
