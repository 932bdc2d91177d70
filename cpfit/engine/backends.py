"""Choose how a recurrence is run: as a kernel if it compiles quickly, otherwise under JAX."""

import importlib
import importlib.util
import os
from collections.abc import Callable
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Protocol

import numpy as np

from cpfit import xp
from cpfit.engine import kernels
from cpfit.engine.batch import Batch
from cpfit.engine.graph import TracedStep
from cpfit.engine.recurrence import Recurrence
from cpfit.engine.staged import StagedRollout, StagedTotal, Stages
from cpfit.engine.symbols import TooLargeError, limited_to
from cpfit.errors import ModelError, unknown

if TYPE_CHECKING:
    from cpfit.engine.under_jax import JaxTotal

ENGINES = ("auto", "kernel", "jax")
"""The values of the environment variable CPFIT_ENGINE."""

# Of the step without its gradient. A longer kernel no longer compiles sooner than JAX does,
# nor reliably runs faster: see benchmarks/crossover.py.
MOST_INSTRUCTIONS = 75_000
MOST_INSTRUCTIONS_WITHOUT_JAX = 150_000


class Total(Protocol):
    """Each sequence's sum of output 0. Parameters and gradients are (sequence, parameter)."""

    @property
    def engine(self) -> str: ...

    def __call__(self, parameters: np.ndarray, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The sums and their gradients."""

    def on_arrays(
        self, parameters: np.ndarray, rows: np.ndarray, layout: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Like a call, given the batch's arrays."""


class Rollout(Protocol):
    def __call__(self, parameters: np.ndarray, batch: Batch) -> np.ndarray:
        """(row, output), with the rows in the order in which the batch was given them."""


class Sums:
    """The ways to sum output 0 over each sequence. Each is compiled when it is first used."""

    def __init__(self, recurrence: Recurrence) -> None:
        self._recurrence = recurrence
        self._step: TracedStep | JaxTotal | StagedTotal
        try:
            self._step = _traced_if_small(recurrence) or _jax().JaxTotal(recurrence)
        except xp.NeedsNumbersError:
            self._step = StagedTotal(StagedRollout(Stages(recurrence, _plain_rollout)))

    @property
    def engine(self) -> str:
        """One of "kernel", "jax" and "staged"."""
        return "kernel" if isinstance(self._step, TracedStep) else self._step.engine

    @property
    def instructions(self) -> int:
        """The size of one step. Whatever is no kernel counts as the largest one."""
        return self._step.instructions if isinstance(self._step, TracedStep) else MOST_INSTRUCTIONS

    @property
    def uses_jax(self) -> bool:
        if isinstance(self._step, StagedTotal):
            return not isinstance(self._step.rollout.compiled, kernels.Rollout)
        return self.engine == "jax"

    @cached_property
    def with_gradient(self) -> Total:
        return kernels.Total.of(self._step) if isinstance(self._step, TracedStep) else self._step

    @cached_property
    def values(self) -> Callable[[np.ndarray, Batch], np.ndarray]:
        """(draw, sequence), from parameters that are (draw, sequence, parameter)."""
        if isinstance(step := self._step, TracedStep):
            return kernels.Values.of(step)
        return lambda draws, batch: np.array([step.values(draw, batch) for draw in draws])

    @cached_property
    def by_row(self) -> Rollout:
        """The outputs that are summed."""
        if isinstance(self._step, TracedStep):
            return kernels.Rollout.of(self._step)
        return rollout_for(self._recurrence)


def rollout_for(recurrence: Recurrence) -> Rollout:
    stages = Stages(recurrence, _plain_rollout)
    return StagedRollout(stages) if stages.calls else stages.result


def _plain_rollout(recurrence: Recurrence) -> Rollout:
    traced = _traced_if_small(recurrence)
    return kernels.Rollout.of(traced) if traced else _jax().JaxRollout(recurrence)


def unused_parameters(recurrence: Recurrence) -> list[int]:
    """The positions of the parameters on which no output depends."""
    return Stages(recurrence, _plain_unused_parameters).result


def _plain_unused_parameters(recurrence: Recurrence) -> list[int]:
    traced = _traced_if_small(recurrence)
    return traced.unused_parameters() if traced else _jax().unused_parameters(recurrence)


def _traced_if_small(recurrence: Recurrence) -> TracedStep | None:
    engine = os.environ.get("CPFIT_ENGINE") or "auto"
    if engine not in ENGINES:
        raise ModelError(f"CPFIT_ENGINE: {unknown('engine', engine, ENGINES)}")
    if engine != "auto":
        return TracedStep(recurrence) if engine == "kernel" else None
    most = MOST_INSTRUCTIONS if _has_jax() else MOST_INSTRUCTIONS_WITHOUT_JAX
    if recurrence.n_state > most / 4:  # Just to carry and reset a number takes four.
        return None
    try:
        with limited_to(2 * most):  # Up to half of what is recorded turns out to be repeated.
            traced = TracedStep(recurrence)
    except TooLargeError:
        return None
    return traced if traced.instructions <= most else None


def _has_jax() -> bool:
    return importlib.util.find_spec("jax") is not None


def _jax() -> ModuleType:
    if not _has_jax():
        raise ModelError(
            "This model is so large that it needs JAX, which is not installed. Install it with "
            "`pip install jax`, or give the model fewer states or policies."
        )
    return importlib.import_module("cpfit.engine.under_jax")
