"""The Gaussian algebra of one person's effects, traced and compiled like a trial step.

The effects have the prior Normal(0, S). A site adds the precision H and the shift b, which gives
the precision P = H + inv(S) = L L'. NUTS moves in z, where effects = inv(P) b + inv(L') z.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cpfit import xp
from cpfit.engine.kernels import Differentiable
from cpfit.xp import Array


@dataclass(frozen=True)
class Effects:
    """Each traced method takes x = (point, b, log spreads, partial correlations' logits) and H."""

    size: int
    blocks: tuple[tuple[int, ...], ...]
    """The sets of effects that are correlated."""

    def partial_priors(self) -> dict[tuple[int, int], dict[str, float]]:
        """Beta priors on (partial correlation + 1) / 2, which make each block's matrix LKJ(1):
        all valid matrices are equally likely (Lewandowski, Kurowicka and Joe's C-vine)."""
        return {
            (i, j): dict.fromkeys(("alpha", "beta"), (len(block) - block.index(i)) / 2)
            for block in self.blocks
            for i, j in combinations(block, 2)
        }

    def correlation_root(self, logits: Iterable[Array]) -> list[list[Array]]:
        """The lower Cholesky factor of the correlation matrix."""
        root: list[list[Array]] = np.eye(self.size).tolist()
        for (i, j), logit in zip(self.partial_priors(), logits, strict=True):
            up, down = xp.sigmoid(logit), xp.sigmoid(-logit)
            root[j][i], root[j][j] = root[j][j] * (up - down), root[j][j] * 2 * xp.sqrt(up * down)
        return root

    def _parts(self, x: Array, H: Array) -> "_Parts":
        point, shift, log_spreads, logits = np.split(x, self.size * np.arange(1, 4))
        root = np.array(self.correlation_root(logits), object)
        inverse = np.array([_solve(root, column) for column in np.diag(xp.exp(-log_spreads))]).T
        L = _cholesky(H.reshape(self.size, -1) + inverse.T @ inverse)
        log_scale = log_spreads.sum() + xp.log(np.diagonal(root)).sum()
        return _Parts(point, inverse, log_scale, L, _solve(L, shift), -xp.log(np.diagonal(L)).sum())

    def coloured(self, x: Array, H: Array) -> Array:
        """The effects at the point z, and the log Jacobian."""
        parts = self._parts(x, H)
        return xp.concatenate(
            [_solve_transposed(parts.L, parts.offset + parts.point), parts.log_jacobian]
        )

    def weighed(self, x: Array, H: Array) -> Array:
        """The effects at the point z, and the log prior of z."""
        coloured = self.coloured(x, H)
        effects = coloured[:-1]
        log_prior = self.log_prior(xp.concatenate([effects, x[self.size :]]), H)
        return xp.concatenate([effects, log_prior + coloured[-1]])

    def whitened(self, x: Array, H: Array) -> Array:
        """z, where the point is the effects."""
        parts = self._parts(x, H)
        return parts.L.T @ parts.point - parts.offset

    def log_prior(self, x: Array, H: Array) -> Array:
        """Of the effects at the point."""
        parts = self._parts(x, H)
        standard = parts.inverse_root @ parts.point
        return -(standard @ standard + self.size * np.log(2 * np.pi)) / 2 - parts.log_scale

    def log_marginal(self, x: Array, H: Array) -> Array:
        """The log of the site's mean under the prior."""
        parts = self._parts(x, H)
        return parts.offset @ parts.offset / 2 + parts.log_jacobian - parts.log_scale

    def conditional(self, x: Array, H: Array) -> Array:
        """Rows: the effects at z = 0, and then what each entry of z adds."""
        parts = self._parts(x, H)
        columns = [parts.offset, *np.eye(self.size)]
        return xp.concatenate([_solve_transposed(parts.L, column) for column in columns])


@cache
def compiled(effects: Effects, method: str) -> Differentiable:
    widths = 3 * effects.size + len(effects.partial_priors()), effects.size**2
    return Differentiable.of(getattr(effects, method), *widths)


class _Parts(NamedTuple):
    point: Array
    inverse_root: Array
    """Of S."""
    log_scale: Array
    """Half of the log determinant of S."""
    L: Array
    offset: Array
    """inv(L) b"""
    log_jacobian: Array


def _cholesky(P: Array) -> np.ndarray:
    L = np.zeros(P.shape, object)
    for j in range(len(P)):
        L[j, j] = xp.sqrt(P[j, j] - L[j, :j] @ L[j, :j])
        L[j + 1 :, j] = (P[j + 1 :, j] - L[j + 1 :, :j] @ L[j, :j]) * (1 / L[j, j])
    return L


def _solve(L: np.ndarray, b: Array) -> np.ndarray:
    """For a lower triangular L."""
    x = np.zeros(len(b), object)
    for i in range(len(b)):
        x[i] = (b[i] - L[i, :i] @ x[:i]) * (1 / L[i, i])
    return x


def _solve_transposed(L: np.ndarray, b: Array) -> np.ndarray:
    return _solve(L.T[::-1, ::-1], b[::-1])[::-1]
