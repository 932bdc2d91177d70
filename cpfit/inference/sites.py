"""Sites: Gaussian stand-ins for each unit's likelihood, under which people integrate out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cpfit.inference.design import Design
from cpfit.inference.effects import compiled


@dataclass(frozen=True)
class Sites:
    """For each unit, ln p(data | x) is roughly shift'x - x'(precision)x / 2 on the link scale."""

    design: Design
    precision: np.ndarray
    """(unit, parameter, parameter)"""
    shift: np.ndarray
    """(unit, parameter)"""

    @classmethod
    def flat(cls, design: Design) -> "Sites":
        """Sites that say nothing, which give the usual non-centred form."""
        units, parameters, _ = design.X.shape
        return cls(design, np.zeros((units, parameters, parameters)), np.zeros((units, parameters)))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(draw, person): the log site at these (draw, unit, parameter) values."""
        by_unit = values.transpose(1, 0, 2)
        pull = self.shift[:, None] - by_unit @ self.precision / 2
        return self.design.by_person(np.einsum("udp,udp->du", pull, by_unit), axis=1)

    @cached_property
    def on_effects(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """H (flattened), c and K for each person: the site of their effects has the precision H
        and the shift c - K coefficients."""
        X, Z, total = self.design.X, self.design.Z, self.design.by_person
        weighted = Z.mT @ self.precision
        H = total(weighted @ Z)
        return H.reshape(len(H), -1), total(np.matvec(Z.mT, self.shift)), total(weighted @ X)

    @cached_property
    def _on_coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        X = self.design.X
        return (X.mT @ self.precision @ X).sum(axis=0), np.matvec(X.mT, self.shift).sum(axis=0)

    def _apply(self, method: str, group: np.ndarray, pullback: bool = False) -> np.ndarray:
        H, c, K = self.on_effects
        shift = c - (K.reshape(c.size, -1) @ group[: K.shape[2]]).reshape(c.shape)
        x = np.concatenate([c, shift, group[self.design.scale_index]], axis=1)
        kernel = compiled(self.design.structure, method)[pullback]
        return kernel.on_arrays(x, H, np.ones((len(H), 1)))

    def effects_at(self, group: np.ndarray, z: np.ndarray) -> np.ndarray:
        """(draw, person, effect): those that the sites imply, where z is a standard normal."""
        if not (size := len(self.design.effects)):
            return z
        rows = self._apply("conditional", group).reshape(-1, size + 1, size)
        return rows[:, 0] + (z.transpose(1, 0, 2) @ rows[:, 1:]).transpose(1, 0, 2)

    def log_marginals(self, group: np.ndarray) -> np.ndarray:
        """(person,): the log of the site's mean over the person's effects."""
        X = self.design.X
        [at_centre] = self((X @ group[: X.shape[2]])[None])
        return at_centre + (self._apply("log_marginal", group)[:, 0] if self.design.effects else 0)

    def log_marginal(self, group: np.ndarray) -> tuple[float, np.ndarray]:
        """The sum of `log_marginals`, and its gradient."""
        curvature, pull = self._on_coefficients
        coefficients, size = group[: len(pull)], len(self.design.effects)
        value, gradient = coefficients @ (pull - curvature @ coefficients / 2), np.zeros(len(group))
        gradient[: len(pull)] = pull - curvature @ coefficients
        if size:
            value += self._apply("log_marginal", group).sum()
            slopes, K = self._apply("log_marginal", group, pullback=True), self.on_effects[2]
            gradient[: len(pull)] -= slopes[:, size : 2 * size].ravel() @ K.reshape(-1, len(pull))
            positions = self.design.scale_index.ravel()
            gradient += np.bincount(positions, slopes[:, 2 * size :].ravel(), len(group))
        return value, gradient
