"""From the raw draws of a hierarchy to the labelled quantities that people report."""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Any, Literal

import numpy as np
import xarray as xr

from cpfit.inference.design import Design, bracketed
from cpfit.inference.formulas import Product

DRAWS = ("chain", "draw")
_IN_NAMES = ("parameter", "term", "contrast", "measure", "across", "statistic")

type Kind = Literal["median", "level", "effect", "spread", "correlation"]
"""Of a group-level quantity. A level is the median of one group or condition."""
type Quantity = tuple[dict[str, Any], np.ndarray]
"""Its labels, and its (chain, draw) values."""
type Cell = dict[str, float]


def label_draws(design: Design, group: np.ndarray, values: np.ndarray) -> dict[str, xr.Dataset]:
    """A fit's groups of draws, from (chain, draw, term) and (chain, draw, unit, parameter)."""
    level = _GroupLevel(design, group)
    names = list(design.common)
    posterior = label_group(design, group)
    axis = "participant" if design.units.shape[1] == 1 else "unit"
    for column, parameter in enumerate(design.model.free):
        posterior[parameter.name] = (*DRAWS, axis), parameter.range.from_link(values[..., column])
    posterior.coords["participant"] = axis, np.array(design.units["participant"].tolist())
    groups = {
        "posterior": posterior,
        "contrasts": _dataset(quantity for name in names for quantity in level.contrasts(name)),
        "reliability": _dataset(quantity for name in names for quantity in level.reliability(name)),
        "link_posterior": xr.Dataset({"group": ((*DRAWS, "term"), group)}),
    }
    coords = {name: np.arange(size) for name, size in zip(DRAWS, group.shape, strict=False)}
    return {name: dataset.assign_coords(coords) for name, dataset in groups.items()}


def label_group(design: Design, group: np.ndarray) -> xr.Dataset:
    """Each median, difference, slope, spread and correlation."""
    level = _GroupLevel(design, group)
    return _dataset(quantity for name in design.common for quantity in level.summary(name))


def _dataset(quantities: Iterator[Quantity]) -> xr.Dataset:
    """Each under a plain name. The labels, which may hold any text, are its attributes."""
    variables: dict[str, xr.Variable] = {}
    for labels, values in quantities:
        text = " ".join(labels[key] for key in _IN_NAMES if key in labels)
        name = re.sub(r"\W+", "_", text.replace(" - ", " minus "), flags=re.ASCII).strip("_")
        while name in variables:
            name += "_"
        variables[name] = xr.Variable(DRAWS, values, labels)
    return xr.Dataset(variables)


class _GroupLevel:
    def __init__(self, design: Design, group: np.ndarray) -> None:
        self.design, self.group = design, group
        first_partial = len(design.coefficients) + len(design.spreads)
        self._root = design.structure.correlation_root(
            np.moveaxis(group[..., first_partial:], -1, 0)
        )

    def _weights(self, parameter: str, cell: Mapping[str, float]) -> np.ndarray:
        values = {name: [value] for name, value in cell.items()}
        return self.design.coded(self.design.common[parameter], values, 1)[0]

    def link_median(self, parameter: str, cell: Mapping[str, float]) -> np.ndarray:
        """At these values of some covariates, averaged over the others."""
        coefficients = self.group[..., self.design.coefficients_of(parameter)]
        return coefficients @ self._weights(parameter, cell)

    def correlation(self, i: int, j: int) -> np.ndarray:
        return np.asarray(sum(a * b for a, b in zip(self._root[i], self._root[j], strict=True)))

    def variance(self, effect: int) -> np.ndarray:
        """Pooled over any groups that have their own."""
        positions, counts = np.unique(self.design.spread_index[:, effect], return_counts=True)
        return np.exp(2 * self.group[..., positions]) @ counts / counts.sum()

    def summary(self, parameter: str) -> Iterator[Quantity]:
        design = self.design
        within = design.model.parameters[parameter].range

        def labels(kind: Kind, term: str, scale: str) -> dict[str, str]:
            return {"parameter": parameter, "term": term, "scale": scale, "kind": kind}

        median = within.from_link(self.link_median(parameter, {}))
        yield labels("median", "median", "natural"), median
        for term in design.common[parameter]:
            if all(design.covariates[name].levels for name in term):
                for text, cell in self._cells(term):
                    median = within.from_link(self.link_median(parameter, cell))
                    yield labels("level", bracketed("median", text), "natural"), median
        for term in design.common[parameter]:
            for text, corners in self._differences(term):
                change = sum(sign * self.link_median(parameter, cell) for sign, cell in corners)
                yield labels("effect", text, within.scale), np.asarray(change)
        for position, spread in enumerate(design.spreads, len(design.coefficients)):
            if spread.parameter == parameter:
                yield labels("spread", spread.name, within.scale), np.exp(self.group[..., position])
        for i, j in design.structure.partial_priors():
            first, second = design.effects[i], design.effects[j]
            if first.parameter == parameter:
                other = second.label or "offset"
                if second.parameter != parameter:
                    other = f"{second.parameter} {second.label}".strip()
                text = bracketed("correlation", first.label, other)
                yield labels("correlation", text, "correlation"), self.correlation(i, j)

    def _cells(self, factors: Product) -> Iterator[tuple[str, Cell]]:
        levels = [enumerate(self.design.covariates[name].levels) for name in factors]
        for chosen in product(*levels):
            pairs = list(zip(factors, chosen, strict=True))
            text = ", ".join(f"{name}={label}" for name, (_, label) in pairs)
            yield text, {name: index for name, (index, _) in pairs}

    def _steps(self, name: str) -> list[tuple[str, float, float]]:
        """Each way to move along one covariate: its label, and from where to where."""
        levels = self.design.covariates[name].levels
        if not levels:
            return [(f"{name}[per SD]", -0.5, 0.5)]
        pairs = combinations(range(len(levels)), 2)
        return [(f"{name}[{levels[b]} - {levels[a]}]", a, b) for a, b in pairs]

    def _differences(self, term: Product) -> Iterator[tuple[str, list[tuple[int, Cell]]]]:
        """Differences, or differences of differences, as signed sums over their corners."""
        for steps in product(*map(self._steps, term)):
            corners = []
            for ends in product((0, 1), repeat=len(term)):
                cell = {
                    n: step[2] if end else step[1]
                    for n, step, end in zip(term, steps, ends, strict=True)
                }
                corners.append(((-1) ** ends.count(0), cell))
            yield ":".join(step[0] for step in steps), corners

    def contrasts(self, parameter: str) -> Iterator[Quantity]:
        """Each difference on the natural and on the link scale, and the SD between people."""
        design = self.design
        within = design.model.parameters[parameter].range
        effects = design.effects_of(parameter)
        between = sum(np.mean(design.effects[e].weights ** 2) * self.variance(e) for e in effects)
        if effects and design.questions(parameter):
            yield {"parameter": parameter, "measure": "spread"}, np.sqrt(between)
        prior_sd = design.model.priors[parameter].effect.arguments["sigma"]
        for term in design.questions(parameter):
            cases = list(self._differences(term))
            # An interaction is easiest read as one covariate's effect at each level of the rest.
            for name in term if len(term) > 1 else ():
                others = tuple(other for other in term if other != name)
                if all(design.covariates[other].levels for other in others):
                    cases += [
                        (f"{text} at {place}", [(sign, cell | held) for sign, cell in corners])
                        for text, corners in self._differences((name,))
                        for place, held in self._cells(others)
                    ]
            for text, corners in cases:
                medians = [(sign, self.link_median(parameter, cell)) for sign, cell in corners]
                change = np.sum([sign * median for sign, median in medians], axis=0)
                labels = {"parameter": parameter, "contrast": text}
                if len(corners) == 2:
                    natural = np.sum([sign * within.from_link(m) for sign, m in medians], axis=0)
                    yield labels | {"measure": "difference", "scale": "natural"}, natural
                else:  # On a curved scale, two main effects alone would look like an interaction.
                    yield labels | {"measure": "difference", "scale": within.scale}, change
                weights = sum(sign * self._weights(parameter, cell) for sign, cell in corners)
                is_slope = len(corners) == 2 and any(
                    not design.covariates[name].levels for name in corners[0][1]
                )
                link = {
                    "measure": "link",
                    "prior_sd": prior_sd * np.linalg.norm(weights),
                    "standardised": "r" if is_slope else "d",
                }
                yield labels | link, change

    def reliability(self, parameter: str) -> Iterator[Quantity]:
        """How well people keep their places across the levels of a within-person factor."""
        condition = self.design.condition_of(parameter)
        if condition is None:
            return
        effects, levels = self.design.effects_of(parameter), condition.levels
        variances = np.array([self.variance(effect) for effect in effects])
        pairs = list(combinations(range(len(levels)), 2))
        correlations = np.array([self.correlation(effects[a], effects[b]) for a, b in pairs])
        shared = np.mean(correlations * [np.sqrt(variances[a] * variances[b]) for a, b in pairs], 0)
        medians = [self.link_median(parameter, {condition.name: i}) for i in range(len(levels))]
        statistics = {
            "correlation": correlations.mean(axis=0),
            "icc_consistency": shared / variances.mean(axis=0),
            "icc_agreement": shared / (variances.mean(axis=0) + np.var(medians, axis=0, ddof=1)),
        }
        if len(pairs) > 1:
            for (a, b), correlation in zip(pairs, correlations, strict=True):
                statistics[f"correlation[{levels[a]}, {levels[b]}]"] = correlation
        for name, values in statistics.items():
            yield {"parameter": parameter, "across": condition.name, "statistic": name}, values
