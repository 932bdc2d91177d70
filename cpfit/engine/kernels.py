"""Compiled steps as functions of arrays.

Each kernel's `wrap` puts shape checks and allocation around a call of its machine code. The
wrappers keep to what Numba can compile, so Python and the samplers go through the same checks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cpfit.engine.batch import FIRST_ROW, LAYOUT_WIDTH, LENGTHS, LONGEST, MEMBERS, Batch
from cpfit.engine.graph import Graph, TracedStep, trace_function
from cpfit.engine.loops import Sweep, write_rowwise
from cpfit.engine.machine import MachineFunction
from cpfit.engine.vector import LANES

_SWEEP_POINTERS = ("layout", "rows", "parameters", "scratch")


@dataclass(frozen=True)
class SweepKernel:
    function: MachineFunction
    n_parameters: int
    n_columns: int
    n_outputs: int
    fixed_size: int
    tape_width: int
    instructions: int

    @classmethod
    def _of[K: SweepKernel](cls: type[K], sweep: Sweep, *results: str) -> K:
        return cls(
            MachineFunction.of(sweep.code, [*_SWEEP_POINTERS, *results]),
            sweep.recurrence.n_parameters,
            sweep.recurrence.n_columns,
            len(sweep.step.outputs["outputs"]),
            sweep.fixed_size,
            sweep.tape_width,
            len(sweep.step.nodes),
        )

    def scratch_maker(self) -> Callable[..., np.ndarray]:
        n_parameters, n_columns = self.n_parameters, self.n_columns
        fixed_size, tape_width = self.fixed_size, self.tape_width

        def checked_scratch(parameters: Any, rows: Any, layout: Any) -> np.ndarray:
            """Machine code trusts its arguments, so refuse any that would take it out of bounds."""
            if parameters.shape[1] != n_parameters:
                raise ValueError("The kernel was compiled for another number of parameters")
            if rows.shape[1] != n_columns or rows.shape[2] != LANES:
                raise ValueError("The kernel was compiled for rows of another shape")
            if layout.shape[0] < 1 or layout.shape[1] != LAYOUT_WIDTH or layout.min() < 0:
                raise ValueError("This is not the layout of a batch")
            longest = layout[:, LONGEST]
            if longest.min() < 1 or (layout[:, FIRST_ROW] + longest).max() > rows.shape[0]:
                raise ValueError("The layout does not match the rows")
            if layout[:, MEMBERS:LENGTHS].max() + 1 != parameters.shape[0]:
                raise ValueError("The kernel needs one row of parameters for each sequence")
            return np.empty((fixed_size + tape_width * longest.max()) * LANES)

        return checked_scratch

    def _fill(
        self, result: np.ndarray, parameters: np.ndarray, rows: np.ndarray, layout: np.ndarray
    ) -> None:
        parameters = np.ascontiguousarray(parameters, float)
        scratch = self.scratch_maker()(parameters, rows, layout)
        arrays = (layout, rows, parameters, scratch, result)
        self.function.link()(len(layout), *(array.ctypes for array in arrays))


class Total(SweepKernel):
    """Each sequence's sum of output 0, and its gradient with respect to the parameters."""

    engine = "kernel"

    @classmethod
    def of(cls, traced: TracedStep) -> "Total":
        sweep = Sweep(traced, with_gradient=True)
        sweep.write_total()
        return cls._of(sweep, "totals", "gradients")

    def wrap(self, call: Any, jit: Any = lambda function: function) -> Callable[..., Any]:
        checked_scratch = jit(self.scratch_maker())

        def total(parameters: Any, rows: Any, layout: Any) -> tuple[np.ndarray, np.ndarray]:
            scratch = checked_scratch(parameters, rows, layout)
            totals, gradients = np.empty(parameters.shape[0]), np.empty(parameters.shape)
            call(
                layout.shape[0],
                np.ascontiguousarray(layout).ctypes,
                np.ascontiguousarray(rows).ctypes,
                np.ascontiguousarray(parameters).ctypes,
                scratch.ctypes,
                totals.ctypes,
                gradients.ctypes,
            )
            return totals, gradients

        return jit(total)

    def __call__(self, parameters: np.ndarray, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """`parameters` and the gradient are (sequence, parameter)."""
        return self.on_arrays(parameters, batch.rows, batch.layout)

    def on_arrays(
        self, parameters: np.ndarray, rows: np.ndarray, layout: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.wrap(self.function.link())(np.asarray(parameters, float), rows, layout)


class Values(SweepKernel):
    """Each sequence's sum of output 0, without the gradient."""

    @classmethod
    def of(cls, traced: TracedStep) -> "Values":
        sweep = Sweep(traced, with_gradient=False)
        sweep.write_values()
        return cls._of(sweep, "totals")

    def __call__(self, parameters: np.ndarray, batch: Batch) -> np.ndarray:
        """(draw, sequence), from parameters that are (draw, sequence, parameter)."""
        totals = np.empty(parameters.shape[:2])
        flat = parameters.reshape(totals.size, parameters.shape[2])
        self._fill(totals, flat, batch.rows, batch.repeated_layout(len(parameters)))
        return totals


class Rollout(SweepKernel):
    """The outputs of every row."""

    @classmethod
    def of(cls, traced: TracedStep) -> "Rollout":
        sweep = Sweep(traced, with_gradient=False)
        sweep.write_rollout()
        return cls._of(sweep, "outputs")

    def __call__(self, parameters: np.ndarray, batch: Batch) -> np.ndarray:
        """(row, output), with the rows in the order in which the batch was given them."""
        outputs = np.empty((len(batch.rows), self.n_outputs, LANES))
        self._fill(outputs, parameters, batch.rows, batch.layout)
        return outputs[batch.steps, :, batch.lanes]


@dataclass(frozen=True)
class Rowwise:
    """A traced function applied to each row of two matrices, or its pullback."""

    function: MachineFunction
    widths: tuple[int, int, int]
    """Of x, of `given` and of d_y, which has no columns unless this is the pullback."""
    n_results: int

    @classmethod
    def of(cls, graph: Graph, n_x: int, n_given: int, pullback: bool = False) -> "Rowwise":
        output, n_d_y = ("d_x", len(graph.outputs["y"])) if pullback else ("y", 0)
        widths = {"x": n_x, "given": n_given, "d_y": n_d_y}
        function = MachineFunction.of(write_rowwise(graph, output, widths), [*widths, "result"])
        return cls(function, (n_x, n_given, n_d_y), len(graph.outputs[output]))

    @property
    def check(self) -> Callable[..., None]:
        n_x, n_given, n_d_y = self.widths

        def check(x: Any, given: Any, d_y: Any) -> None:
            count = x.shape[0]
            if count < 1 or x.shape[1] != n_x or given.shape != (count, n_given):
                raise ValueError("The kernel was compiled for matrices of another shape")
            if n_d_y > 0 and d_y.shape != (count, n_d_y):
                raise ValueError("The kernel was compiled for slopes of another shape")

        return check

    def wrap(self, call: Any, jit: Any = lambda function: function) -> Callable[..., Any]:
        check, n_results = jit(self.check), self.n_results

        def rowwise(x: Any, given: Any, d_y: Any) -> np.ndarray:
            check(x, given, d_y)
            result = np.empty((x.shape[0], n_results))
            call(
                x.shape[0],
                np.ascontiguousarray(x).ctypes,
                np.ascontiguousarray(given).ctypes,
                np.ascontiguousarray(d_y).ctypes,
                result.ctypes,
            )
            return result

        return jit(rowwise)

    def on_arrays(self, x: np.ndarray, given: np.ndarray, d_y: np.ndarray) -> np.ndarray:
        return self.wrap(self.function.link())(x, given, d_y)


class Differentiable(NamedTuple):
    forward: Rowwise
    backward: Rowwise

    @classmethod
    def of(cls, function: Callable[[Any, Any], Any], n_x: int, n_given: int) -> "Differentiable":
        graph = trace_function(function, n_x, n_given)
        return cls(*(Rowwise.of(graph, n_x, n_given, pullback) for pullback in (False, True)))
