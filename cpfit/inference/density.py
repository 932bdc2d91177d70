"""The posterior in coordinates where it is nearly a standard normal, as one compiled function.

A position is the group level along the pilot's axes, and then a point z for each person.

A person with a mixture of sites has a copy for each component. Each copy turns the same z into
effects by its own site, and counts only for the share that its site claims there. The shares of
any effects sum to 1, so adding up the copies leaves the posterior exact, and z need never cross
between modes. A draw of the person is one of the copies, picked by its weight. This is the Warp-U
transformation of Wang, Jones and Meng (2022).
"""

from functools import cache

import numpy as np

from cpfit import xp
from cpfit.engine.chain import Chain, Slots, Workspace
from cpfit.engine.kernels import Differentiable
from cpfit.inference.effects import compiled
from cpfit.inference.group_axes import GroupAxes
from cpfit.inference.mixtures import COMPONENTS, Mixtures
from cpfit.inference.pilot import Pilot
from cpfit.xp import Array


class Density:
    def __init__(self, pilot: Pilot, mixtures: Mixtures) -> None:
        self._pilot, self._mixtures, self._chain = pilot, mixtures, Chain()
        design, chain = pilot.design, self._chain
        terms, people = len(design.terms), len(design.people)
        self._position = chain.slots(np.zeros(terms + design.spread_index.size))
        self._axes = GroupAxes(pilot)
        self._group, log_prior = self._axes.add(chain, self._position[:terms])

        # Everybody's first copy, and then the further ones of the people who are split.
        self._split = design.person[mixtures.units]
        self._owner = np.concatenate([np.arange(people), np.tile(self._split, COMPONENTS - 1)])
        further = people + np.arange(len(self._owner) - people).reshape(COMPONENTS - 1, -1)
        self._copies = np.vstack([self._split, further]).T
        """(split person, component)"""
        weights = self._add_copies(self._position[terms:].reshape(people, -1))
        whole = np.delete(weights[:people], self._split)
        self._log_density = chain.linear(0.0, (1, log_prior), (1, whole))
        self._weights = weights[self._copies]
        if len(self._split):
            nothing = np.zeros((len(self._split), 0))
            sums = chain.rowwise(_sum_of_copies(), chain.gathered(self._weights), nothing)
            chain.add_to(self._log_density, (1, sums.ravel()))

    @property
    def size(self) -> int:
        return len(self._position)

    def workspace(self) -> Workspace:
        """From a position to the log density and its gradient. Each thread needs its own."""
        return self._chain.workspace(self._position, self._log_density)

    def position(self, group: np.ndarray, z: np.ndarray) -> np.ndarray:
        return np.concatenate([self._axes.position(group), z], axis=None)

    def draw(self, values: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """On the link scale, from the values of a workspace."""
        picked = np.arange(len(self._pilot.design.people))
        component = (values[self._weights] + rng.gumbel(size=self._weights.shape)).argmax(axis=1)
        picked[self._split] = np.take_along_axis(self._copies, component[:, None], axis=1)[:, 0]
        rows = self._first_row[picked][self._pilot.design.person] + self._place
        return {"group": values[self._group], "link_values": values[self._values[rows]]}

    def _add_copies(self, z: Slots) -> Slots:
        """Each copy's log density: its effects' prior, its choices, and its share."""
        design, chain, owner = self._pilot.design, self._chain, self._owner
        counts = np.bincount(design.person)
        first_unit = counts.cumsum() - counts
        self._place = np.arange(len(design.person)) - first_unit[design.person]
        """(unit,): its place among its person's units."""
        self._first_row = counts[owner].cumsum() - counts[owner]
        """(copy,): each has a row for each of its person's units."""
        copy = np.repeat(np.arange(len(owner)), counts[owner])
        unit = np.arange(len(copy)) + (first_unit[owner] - self._first_row)[copy]

        coefficients = self._group[: len(design.coefficients)]
        weights = chain.slots(np.zeros(len(owner)))
        self._values = chain.linear(
            np.zeros(design.X[unit].shape[:2]), (design.X[unit], coefficients)
        )
        if design.effects:
            effects = self._add_effects(z, coefficients)
            chain.add_to(self._values, (design.Z[unit], effects[copy, None, :-1]))
            chain.add_to(weights, (1, effects[:, -1:]))
        likelihood = self._pilot.likelihood.of_some(unit)
        loglik = chain.total(likelihood.kernel, self._values, likelihood.batch)
        chain.add_to(weights[copy], (1, loglik[:, None]))
        if len(self._split):
            rows = self._first_row[self._copies] + self._place[self._mixtures.units, None]
            chain.add_to(weights[self._copies.ravel()], (1, self._add_shares(rows.ravel())))
        return weights

    def _add_effects(self, z: Slots, coefficients: Slots) -> Slots:
        """Each copy's effects, and then the log prior of its z."""
        design, chain, sites = self._pilot.design, self._chain, self._pilot.sites
        by_component = (self._mixtures.in_place_of(sites, k).on_effects for k in range(COMPONENTS))
        H, c, K = (
            np.concatenate([first, *(array[self._split] for array in further)])
            for first, *further in zip(*by_component, strict=True)
        )
        scales = self._group[design.scale_index[self._owner]]
        x = chain.slots(np.hstack([np.zeros(c.shape), c, np.zeros(scales.shape)]))
        point, shift, own_scales = np.split(x, [c.shape[1], 2 * c.shape[1]], axis=1)
        chain.add_to(point, (1, z[self._owner, :, None]))
        chain.add_to(shift, (-K, coefficients))
        chain.add_to(own_scales, (1, scales[..., None]))
        return chain.rowwise(compiled(design.structure, "weighed"), x, H)

    def _add_shares(self, rows: np.ndarray) -> Slots:
        """The log of the share that each copy's site claims, at the values in its row."""
        mixtures, size = self._mixtures, self._values.shape[1]
        upper = (mixtures.precision * (np.eye(size) / 2 - 1))[:, :, *np.triu_indices(size)]
        sites = np.concatenate([upper, mixtures.shift, mixtures.level[..., None]], axis=2)
        rivals = [np.delete(sites, k, axis=1) - sites[:, [k]] for k in range(COMPONENTS)]
        given = np.stack(rivals, axis=1).reshape(len(rows), -1)
        return self._chain.rowwise(_share(size), self._chain.gathered(self._values[rows]), given)


@cache
def _share(size: int) -> Differentiable:
    """Is given the coefficients of each rival's lead, which is a quadratic in the values."""
    first, second = np.triu_indices(size)

    def share(x: Array, leads: Array) -> Array:
        powers = xp.concatenate([x[first] * x[second], x, 1])
        return -xp.logsumexp([0, *leads.reshape(COMPONENTS - 1, -1) @ powers])

    return Differentiable.of(share, size, (COMPONENTS - 1) * (len(first) + size + 1))


@cache
def _sum_of_copies() -> Differentiable:
    return Differentiable.of(lambda weights, _: xp.logsumexp(weights), COMPONENTS, 0)
