"""The probability of participants' choices under a model, compiled for one set of trials."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

import numpy as np
import pandas as pd

from cpfit.agents.steps import Binding, replaying, result_names
from cpfit.data.rows import Rows
from cpfit.engine.backends import Rollout, Sums, Total, rollout_for
from cpfit.engine.batch import Batch
from cpfit.engine.recurrence import Recurrence
from cpfit.errors import ModelError

if TYPE_CHECKING:
    from cpfit.data.trials import Trials
    from cpfit.model import Model

_CHECKED_TRIALS = 12
_TOLERANCE = 1e-8


def run_eagerly(
    recurrence: Recurrence, parameters: np.ndarray, rows: np.ndarray, places: Sequence[str]
) -> np.ndarray:
    """(row, output) for one sequence on floats, naming the row at which anything goes wrong."""
    outputs: list[np.ndarray] = []
    try:
        with np.errstate(all="ignore"):
            outputs.extend(recurrence.run_eagerly(parameters, rows))
    except ModelError as error:
        raise ModelError(f"At {places[len(outputs)]}: {error}") from error
    return np.array(outputs)


def require_agreement(eager: np.ndarray, compiled: np.ndarray) -> None:
    if not np.allclose(eager, compiled, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True):
        raise ModelError(
            f"The step gives {np.ravel(eager)[0]:.10g} on numbers but {np.ravel(compiled)[0]:.10g} "
            "once compiled, or differs further on. It must be pure: no random draws, no state "
            "kept outside it, no `is` or `isinstance` on values, and xp.xlogy for x * log(y)."
        )


class Likelihood:
    """Parameters are (participant, parameter), as `binding` lists and scales them."""

    def __init__(
        self, model: Model, trials: Trials, binding: Binding, units: np.ndarray | None = None
    ) -> None:
        self.model, self.binding = model, binding
        self.rows = Rows.of(trials, model.reset, units)
        self.batch = Batch.of(self.rows.values, self.rows.lengths)
        self.recurrence = replaying(model.task, model.agent, binding)

    @cached_property
    def _sums(self) -> Sums:
        return Sums(self.recurrence)

    @property
    def engine(self) -> str:
        """What runs the step: "kernel", "jax" for a large model, or "staged" for a search."""
        return self._sums.engine

    @property
    def work(self) -> int:
        """Roughly the instructions that one evaluation takes."""
        return len(self.rows.values) * self._sums.instructions

    @property
    def uses_jax(self) -> bool:
        """If so, it cannot move to another process: JAX neither forks nor pickles."""
        return self._sums.uses_jax

    @property
    def kernel(self) -> Total:
        """The compiled step with its gradient."""
        return self._sums.with_gradient

    @property
    def has_gradient(self) -> bool:
        """False for an agent that searches a tree. Its gradients are NaN."""
        return self.engine != "staged"

    def __call__(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each participant's log-likelihood, and its gradient."""
        return self.kernel(parameters, self.batch)

    def values(self, parameters: np.ndarray) -> np.ndarray:
        """Each participant's log-likelihood, which can be much quicker without its gradient.

        Parameters that are (draw, participant, parameter) give (draw, participant).
        """
        if parameters.ndim == 2:
            return self.values(parameters[None])[0]
        return self._sums.values(parameters, self.batch)

    def of_some(self, sequences: np.ndarray) -> Likelihood:
        """For calls and `values` on these sequences only. One may come several times."""
        starts, lengths = self.rows.starts[sequences], self.rows.lengths[sequences]
        rows = np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)
        some = copy.copy(self)
        some.batch, some._sums = Batch.of(self.rows.values[rows], lengths), self._sums
        return some

    def checked(self, parameters: np.ndarray) -> np.ndarray:
        """Each log-likelihood, after making sure that it is finite and was compiled faithfully."""
        # The people at either end of each parameter are the likeliest to break a model.
        people = sorted({0, *parameters.argmin(axis=0), *parameters.argmax(axis=0)})
        lengths = {p: min(self.rows.lengths[p], _CHECKED_TRIALS if p == 0 else 1) for p in people}
        eager = np.array([self.eager(parameters, p, n).sum() for p, n in lengths.items()])
        loglik = self.values(parameters)
        rows = [self.rows.values[self.rows.of_sequence(p)][:n] for p, n in lengths.items()]
        openings = Batch.of(np.concatenate(rows), list(lengths.values()))
        require_agreement(eager, self._sums.values(parameters[None, people], openings)[0])
        if not np.isfinite(loglik).all():
            self._explain(parameters, int(np.argmin(np.isfinite(loglik))))
        return loglik

    def eager(self, parameters: np.ndarray, person: int, limit: int | None = None) -> np.ndarray:
        """One person's log-likelihood on each trial, without compiling anything."""
        rows = range(len(self.rows.values))[self.rows.of_sequence(person)][:limit]
        places = [self.rows.place(row) for row in rows]
        return run_eagerly(self.recurrence, parameters[person], self.rows.values[rows], places)[
            :, 0
        ]

    def by_trial(self, parameters: np.ndarray) -> pd.DataFrame:
        """Each trial's log-likelihood, choice probabilities and reports, under its own index."""
        rollout, names = self._detailed
        return pd.DataFrame(rollout(parameters, self.batch), self.rows.table.index, names)

    def of_each_trial(self, parameters: np.ndarray) -> np.ndarray:
        """Only the log-likelihoods of `by_trial`, which compile far sooner."""
        return self._sums.by_row(parameters, self.batch)[:, 0]

    @cached_property
    def _detailed(self) -> tuple[Rollout, list[str]]:
        step = self.model.task, self.model.agent, self.binding
        return rollout_for(replaying(*step, detailed=True)), result_names(*step)

    def _explain(self, parameters: np.ndarray, person: int) -> NoReturn:
        by_trial = self.eager(parameters, person)
        row = int(np.argmin(np.isfinite(by_trial)))
        values = vars(self.binding.values(parameters[person]))
        cause = (
            "holds this choice impossible" if by_trial[row] < 0 else "has no valid probabilities"
        )
        raise ModelError(
            f"At {self.rows.place(self.rows.starts[person] + row)}: the agent {cause}, with "
            f"{', '.join(f'{name}={value:.4g}' for name, value in values.items())}. Check the "
            "data, and move any parameter that is at the end of its range a little inwards."
        )
