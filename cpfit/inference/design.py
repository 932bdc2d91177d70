"""The linear part of the hierarchy: from group coefficients and personal effects to parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cpfit.data.trials import Trials
from cpfit.errors import ModelError
from cpfit.inference.covariates import Covariate, headers, read_covariate
from cpfit.inference.effects import Effects
from cpfit.inference.formulas import Product
from cpfit.inference.priors import Prior
from cpfit.parameters import Range

if TYPE_CHECKING:
    from cpfit.model import Model

MOST_EFFECTS = 48


class Term(NamedTuple):
    """One number at the group level. The hierarchy holds it on the link scale of its prior."""

    parameter: str
    name: str
    prior: Prior


class Effect(NamedTuple):
    """One way in which a person departs from the group."""

    parameter: str
    label: str
    """Empty for a plain offset; otherwise the condition, or the slope, that it belongs to."""
    weights: np.ndarray
    """(unit,)"""


@dataclass(frozen=True)
class Design:
    """link(parameters[unit]) = X[unit] coefficients + Z[unit] effects[person[unit]].

    A unit is whatever has one value of each parameter: a person, or a person in one condition.
    The group level is one vector: coefficients, log spreads, then logits of partial correlations.
    """

    model: Model
    units: pd.DataFrame
    """The participant of each unit, and its conditions."""
    unit_of_trial: np.ndarray
    covariates: dict[str, Covariate]
    """With a value for each unit."""
    common: dict[str, list[Product]]
    """For each parameter, the terms of its formula besides the intercept."""
    varying: dict[str, list[Product]]
    """For each parameter that has effects, those of its terms that differ between people."""
    spread_by: dict[str, str]
    """For each parameter whose spread differs between groups, the column of the groups."""
    adjusted: tuple[str, ...] = ()
    """The covariates whose own effects are no question of the study."""
    is_blind: bool = False

    @classmethod
    def of(cls, model: Model, trials: Trials) -> Design:
        table = trials.table
        table = table[~table["missed"]] if trials.missed_rule == "skip" else table
        expansions = [(formula, formula.expand(headers(trials))) for formula in model.formulas]
        kinds = {name: kind for _, e in expansions for name, kind in e.kinds.items()}
        names = [name for _, e in expansions for term in (*e.common, *e.varying) for name in term]
        covariates = {
            name: read_covariate(trials, table.index, name, kinds.get(name))
            for name in dict.fromkeys(names)
        }
        conditions = [c for c in covariates.values() if c.within]
        keys = np.array([pd.factorize(table["participant"])[0], *(c.values for c in conditions)])
        _, first_rows, unit = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        unit_of_trial = np.full(len(trials.table), -1)
        unit_of_trial[table.index] = unit
        units = table[["participant"]].iloc[first_rows].reset_index(drop=True)
        for c in conditions:
            own = np.array(c.levels)[c.values] if c.levels else c.values
            units[c.name if c.levels else f"{c.name} (standardised)"] = own[first_rows]

        common, varying, spread_by = {}, {}, {}
        for name, priors in model.priors.items():
            own = [e for f, e in expansions if name in f.parameters and not f.of_spread]
            common[name] = _distinct([term for e in own for term in e.common])
            # One person says nothing about the spread between people, so the prior is theirs.
            if priors.spread and units["participant"].nunique() > 1:
                stated = [term for e in own for term in e.varying]
                varying[name] = _varying(common[name], stated, covariates)
                groups = [
                    t
                    for f, e in expansions
                    if name in f.parameters and f.of_spread
                    for t in e.common
                ]
                if groups:
                    spread_by[name] = _spread_groups(name, _distinct(groups), covariates)
        covariates = {name: c.at(first_rows) for name, c in covariates.items()}
        adjusted = tuple(t[0] for f, e in expansions if f.is_adjustment for t in e.common)
        design = cls(model, units, unit_of_trial, covariates, common, varying, spread_by, adjusted)
        design._check()
        return design

    @classmethod
    def of_units(cls, model: Model, units: pd.DataFrame) -> Design:
        """Without trials: `units` has a row for each person, or each person in each session."""
        places = units.reindex(columns=["participant", "session", "block"], fill_value="")
        people = units.drop(columns="session", errors="ignore").groupby("participant").first()
        return cls.of(model, Trials(model.task, places.assign(missed=False), {}, people=people))

    def blinded(self) -> Design:
        """The same units, drawn from one population whatever their groups and scores.

        Each counts as a person. Sharing anything across a person's conditions would make their
        estimates agree, or change together, whether or not their choices do.
        """
        common: dict[str, list[Product]] = {name: [] for name in self.common}
        varying = {name: common[name] for name in self.varying}
        return replace(self, common=common, varying=varying, spread_by={}, is_blind=True)

    def questions(self, parameter: str) -> list[Product]:
        """The terms of its formula that the study asks about."""
        adjustments = [(name,) for name in self.adjusted]
        return [term for term in self.common[parameter] if term not in adjustments]

    def _check(self) -> None:
        for index, (name, terms) in enumerate(self.common.items()):
            columns = self.X[:, index, self.coefficients_of(name)]
            if np.linalg.matrix_rank(columns) < columns.shape[1]:
                raise ModelError(
                    f"These data cannot tell apart the effects on {name} of "
                    f"{', '.join(':'.join(term) for term in terms)}: one follows from the others, "
                    "or a combination of levels has nobody in it. Drop a term."
                )
        if len(self.effects) > MOST_EFFECTS:
            raise ModelError(
                f"Each person would have {len(self.effects)} effects, and the limit is "
                f"{MOST_EFFECTS}. Use fewer conditions, or name the parameters in the formula."
            )

    @cached_property
    def person(self) -> np.ndarray:
        """(unit,)"""
        if self.is_blind:
            return np.arange(len(self.units))
        return pd.factorize(self.units["participant"])[0]

    @cached_property
    def _first_units(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.person, prepend=-1))

    @cached_property
    def people(self) -> list[str]:
        return self.units["participant"].iloc[self._first_units].tolist()

    def by_person(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        """Sum over each person's units."""
        if len(self._first_units) == len(self.person):
            return values
        return np.add.reduceat(values, self._first_units, axis)

    def coded(self, terms: Sequence[Product], values: Mapping[str, Any], rows: int) -> np.ndarray:
        """The intercept's column, and those of `terms`. A covariate without values is averaged."""
        blocks = [np.ones((rows, 1))]
        for term in terms:
            block = blocks[0]
            for name in term:
                columns = self.covariates[name].coded(values.get(name, [0] * rows))
                block = (block[:, :, None] * columns[:, None] * (name in values)).reshape(rows, -1)
            blocks.append(block)
        return np.hstack(blocks)

    def _at_units(self, terms: Sequence[Product]) -> np.ndarray:
        values = {name: covariate.values for name, covariate in self.covariates.items()}
        return self.coded(terms, values, len(self.units))

    def _column_names(self, terms: Sequence[Product]) -> list[str]:
        sizes = [self._at_units([term]).shape[1] - 1 for term in terms]
        return [
            ":".join(term) + f" contrast {i + 1}" * (size > 1)
            for term, size in zip(terms, sizes, strict=True)
            for i in range(size)
        ]

    @cached_property
    def coefficients(self) -> list[Term]:
        terms = []
        for name, priors in self.model.priors.items():
            terms.append(Term(name, "median", priors.median))
            terms += [Term(name, n, priors.effect) for n in self._column_names(self.common[name])]
        return terms

    def coefficients_of(self, parameter: str) -> list[int]:
        return [i for i, term in enumerate(self.coefficients) if term.parameter == parameter]

    @cached_property
    def X(self) -> np.ndarray:
        """(unit, parameter, coefficient)"""
        X = np.zeros((len(self.units), len(self.common), len(self.coefficients)))
        for index, (name, terms) in enumerate(self.common.items()):
            X[:, index, self.coefficients_of(name)] = self._at_units(terms)
        return X

    def condition_of(self, parameter: str) -> Covariate | None:
        """The one factor in each of whose levels a person has their own value, if there is one."""
        match self.varying.get(parameter):
            case [(name,)] if self.covariates[name].levels:
                return self.covariates[name]
        return None

    @cached_property
    def effects(self) -> list[Effect]:
        effects = []
        for name, terms in self.varying.items():
            if condition := self.condition_of(name):
                # An effect for each level, so that their correlation is the retest correlation.
                labels = [f"{condition.name}={level}" for level in condition.levels]
                columns = np.eye(len(labels))[condition.values]
            else:
                labels, columns = ["", *self._column_names(terms)], self._at_units(terms)
            effects += [Effect(name, *pair) for pair in zip(labels, columns.T, strict=True)]
        return effects

    def effects_of(self, parameter: str) -> list[int]:
        return [i for i, effect in enumerate(self.effects) if effect.parameter == parameter]

    @cached_property
    def Z(self) -> np.ndarray:
        """(unit, parameter, effect)"""
        Z = np.zeros((*self.X.shape[:2], len(self.effects)))
        for index, effect in enumerate(self.effects):
            Z[:, list(self.common).index(effect.parameter), index] = effect.weights
        return Z

    @cached_property
    def _spreads(self) -> tuple[list[Term], np.ndarray]:
        terms: list[Term] = []
        index = np.zeros((len(self._first_units), len(self.effects)), int)
        for column, (name, label, _) in enumerate(self.effects):
            index[:, column], groups = len(terms), [""]
            if name in self.spread_by:
                covariate = self.covariates[self.spread_by[name]]
                groups = [f"{covariate.name}={level}" for level in covariate.levels]
                index[:, column] += covariate.values[self._first_units]
            prior = self.model.priors[name].spread
            assert prior
            terms += [Term(name, bracketed("spread", label, group), prior) for group in groups]
        return terms, index + len(self.coefficients)

    @property
    def spreads(self) -> list[Term]:
        return self._spreads[0]

    @property
    def spread_index(self) -> np.ndarray:
        """(person, effect): where in the group vector its log spread is."""
        return self._spreads[1]

    @cached_property
    def structure(self) -> Effects:
        blocks = [tuple(self.effects_of(name)) for name in self.varying]
        if self.model.correlated:
            blocks = [tuple(range(len(self.effects)))]
        return Effects(len(self.effects), tuple(block for block in blocks if len(block) > 1))

    @cached_property
    def terms(self) -> list[Term]:
        """What each entry of the group vector is."""
        partials = [
            Term(self.effects[i].parameter, f"partial {i} {j}", Prior("Beta", shape, Range(0, 1)))
            for (i, j), shape in self.structure.partial_priors().items()
        ]
        return [*self.coefficients, *self.spreads, *partials]

    @cached_property
    def scale_index(self) -> np.ndarray:
        """(person, scale): where in the group vector all that `Effects` takes as scales is."""
        partials = np.arange(len(self.coefficients) + len(self.spreads), len(self.terms))
        return np.hstack([self.spread_index, np.tile(partials, (len(self._first_units), 1))])

    def link_values(self, group: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """(..., unit, parameter), from (..., term) and (..., person, effect)."""
        values = np.tensordot(group[..., : len(self.coefficients)], self.X, (-1, -1))
        values = values + np.zeros((*effects.shape[:-2], 1, 1))
        for index, effect in enumerate(self.effects):
            column = list(self.common).index(effect.parameter)
            values[..., column] += effect.weights * effects[..., self.person, index]
        return values

    def draw_from_prior(
        self, rng: np.random.Generator, shape: tuple[int, ...] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """(..., term) group levels, and (..., unit, parameter) values, both on the link scale."""
        group = rng.random((*shape, len(self.terms)))
        for i, (_, _, prior) in enumerate(self.terms):
            group[..., i] = prior.range.to_link(prior.quantile(group[..., i]))
        partials = group[..., len(self.coefficients + self.spreads) :, None]
        root = self.structure.correlation_root(np.moveaxis(partials, -2, 0))
        scores = rng.standard_normal((*shape, *self.spread_index.shape))
        effects = np.exp(group[..., self.spread_index])
        for i, row in enumerate(root):
            effects[..., i] *= sum(weight * scores[..., j] for j, weight in enumerate(row))
        return group, self.link_values(group, effects)

    def notes(self) -> list[str]:
        """How the formulas were understood."""
        notes = [covariate.note for covariate in self.covariates.values()]
        varying = dict.fromkeys(":".join(t) for terms in self.varying.values() for t in terms)
        if varying:
            notes.append(f"The effect of {' and '.join(varying)} may differ between people.")
        asked = [name for name in self.common if self.questions(name)]
        held = [name for name in self.common if name not in asked]
        if asked and held:
            notes.append(
                f"{held[0]} has no formula, so a true difference in it can pass for one in "
                f"{asked[0]}."
            )
        return notes


def bracketed(name: str, *labels: str) -> str:
    inside = ", ".join(label for label in labels if label)
    return f"{name}[{inside}]" if inside else name


def _distinct(terms: Sequence[Product]) -> list[Product]:
    return sorted({frozenset(term): term for term in terms}.values(), key=len)


def _varying(
    common: list[Product], stated: list[Product], covariates: Mapping[str, Covariate]
) -> list[Product]:
    if not stated:
        # To assume that a condition moves everybody alike would overstate the evidence for it.
        return [term for term in common if all(covariates[name].within for name in term)]
    for name in (name for term in stated for name in term):
        if not covariates[name].within:
            raise ModelError(
                f"({name} | participant) needs {name} to change within a person, and it never "
                f"does. For spreads that differ between groups, add the formula 'spread ~ {name}'."
            )
    return _distinct([term for term in stated if term])


def _spread_groups(
    parameter: str, terms: list[Product], covariates: Mapping[str, Covariate]
) -> str:
    match terms:
        case [(name,)] if covariates[name].levels and not covariates[name].within:
            return name
    raise ModelError(
        f"The spread of {parameter} can differ by one column that sorts people into groups, as "
        "in 'spread ~ group'."
    )
