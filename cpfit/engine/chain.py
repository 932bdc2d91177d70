"""Join kernels and linear maps into one function, whose value and gradient take a single call.

A sampler asks for tens of thousands of gradients from several threads. Python between the kernels
would take as long as they do, and would hold its lock.
"""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cpfit.engine import backends, kernels
from cpfit.engine.batch import Batch
from cpfit.engine.machine import MachineFunction
from cpfit.engine.vector import VectorCode

type Slots = np.ndarray
"""Stands for an array of numbers: each entry is the place of one in the workspace."""
type Term = tuple[ArrayLike, Slots]

_MOST_POINTERS = 6


class _Call(NamedTuple):
    function: MachineFunction
    size: int
    arrays: tuple[np.ndarray, ...]


type _Step = _Call | Callable[[], None]
type _Stage = Callable[[np.ndarray, np.ndarray], tuple[_Step, _Step]]
"""From a workspace's values and slopes to the steps forward and backward."""


class Chain:
    """Each method adds a stage, and returns the slots of its result."""

    def __init__(self) -> None:
        self._initial: list[np.ndarray] = []
        self._stages: list[_Stage] = []

    def slots(self, initial: ArrayLike) -> Slots:
        """Room for numbers, which hold these values when each evaluation starts."""
        first = sum(map(len, self._initial))
        self._initial.append(np.ravel(initial))
        return first + np.arange(np.size(initial)).reshape(np.shape(initial))

    def linear(self, offset: ArrayLike, *terms: Term) -> Slots:
        """offset + (weights * slots).sum(axis=-1), for each term of (weights, slots)."""
        result = self.slots(offset)
        self.add_to(result, *terms)
        return result

    def add_to(self, result: Slots, *terms: Term) -> None:
        """Like `linear`, into slots that no stage has read yet."""
        parts = [np.broadcast_arrays(weights, slots, result[..., None]) for weights, slots in terms]
        weights, sources, targets = (
            np.concatenate(same, axis=None) for same in zip(*parts, strict=True)
        )
        kept = weights != 0
        weights, sources, targets = weights[kept].astype(float), sources[kept], targets[kept]
        if len(weights):
            self._stages.append(
                lambda values, slopes: (
                    _adding(values, weights, sources, targets),
                    _adding(slopes, weights, targets, sources),
                )
            )

    def gathered(self, *parts: Slots) -> Slots:
        """A copy of these matrices, side by side."""
        joined = np.hstack(parts)
        return self.linear(np.zeros(joined.shape), (1, joined[..., None]))

    def rowwise(self, function: kernels.Differentiable, x: Slots, given: np.ndarray) -> Slots:
        """The function of each row. `x` is fresh from `linear`, and feeds nothing else."""
        (forward, backward), given = function, np.ascontiguousarray(given, float)
        y = self.slots(np.zeros((len(x), forward.n_results)))
        backward.check(x, given, y)

        def stage(values: np.ndarray, slopes: np.ndarray) -> tuple[_Step, _Step]:
            inputs = _view(values, x), given, _view(slopes, y)
            return (
                _Call(forward.function, len(x), (*inputs, _view(values, y))),
                _Call(backward.function, len(x), (*inputs, _view(slopes, x))),
            )

        self._stages.append(stage)
        return y

    def total(self, kernel: backends.Total, x: Slots, batch: Batch) -> Slots:
        """Each sequence's total, given its parameters `x`, which are fresh from `linear`."""
        y = self.slots(np.zeros(len(x)))
        sources = y.repeat(x.shape[1])

        def stage(values: np.ndarray, slopes: np.ndarray) -> tuple[_Step, _Step]:
            parameters, totals, gradients = _view(values, x), _view(values, y), np.zeros(x.shape)
            backward = _adding(slopes, gradients, sources, x.ravel())
            if isinstance(kernel, kernels.Total):
                scratch = kernel.scratch_maker()(parameters, batch.rows, batch.layout)
                arrays = batch.layout, batch.rows, parameters, scratch, totals, gradients
                return _Call(kernel.function, len(batch.layout), arrays), backward

            def in_python() -> None:
                totals[:], gradients[:] = kernel(parameters, batch)

            return in_python, backward

        self._stages.append(stage)
        return y

    def workspace(self, x: Slots, y: Slots) -> "Workspace":
        """For one thread to evaluate the single number `y`, given `x`."""
        return Workspace(np.concatenate(self._initial).astype(float), self._stages, x, y)


class Workspace:
    def __init__(self, initial: np.ndarray, stages: list[_Stage], x: Slots, y: Slots) -> None:
        self._start = np.array([initial, np.zeros(len(initial))])
        self._start[1, y] = 1
        self._memory = self._start.copy()
        self.values, slopes = self._memory
        """Of every slot, as the last call left them."""
        self._x, self._y, self._gradient = _view(self._start[0], x), int(y), _view(slopes, x)
        forward, backward = zip(*(stage(self.values, slopes) for stage in stages), strict=True)
        restart = _Call(_copier(), self._start.size, (self._start, self._memory))
        # Kept, since the tables hold only the addresses of their arrays.
        self._steps: list[_Step] = [restart, *forward, *reversed(backward)]
        self._runs: list[Callable[[], None]] = []
        for kind, steps in groupby(self._steps, type):
            alike: list[Any] = list(steps)
            self._runs += [_joined(alike)] if kind is _Call else alike

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and its gradient, which the next call overwrites."""
        self._x.data[:] = x.data  # NumPy would let go of Python's lock, and then queue for it.
        for run in self._runs:
            run()
        return self.values.item(self._y), self._gradient


def _view(memory: np.ndarray, slots: Slots) -> np.ndarray:
    """The numbers in slots that were made together, and so lie next to each other."""
    first = slots.flat[0]
    if not np.array_equal(slots.ravel(), first + np.arange(slots.size)):
        raise ValueError("These slots are scattered. Gather them first")
    return memory[first : first + slots.size].reshape(slots.shape)


def _adding(memory: np.ndarray, weights: np.ndarray, sources: Slots, targets: Slots) -> _Call:
    return _Call(_adder(), weights.size, (memory, weights, sources, targets))


def _joined(calls: list[_Call]) -> Callable[[], None]:
    table = np.zeros((len(calls), 2 + _MOST_POINTERS), np.int64)
    for row, (function, size, arrays) in zip(table, calls, strict=True):
        row[: 2 + len(arrays)] = function.address, size, *(array.ctypes.data for array in arrays)
    return partial(_caller().link(), len(table), table.ctypes.data_as(ctypes.c_void_p))


@cache
def _caller() -> MachineFunction:
    """Makes the call in each row of the table. A function ignores the pointers that it lacks."""
    code = VectorCode()
    with code.loop("%count") as index:
        row = code.offset("%table", index, 2 + _MOST_POINTERS, "i64")
        pointers = [f"ptr {code.load(row, 2 + i, 'ptr')}" for i in range(_MOST_POINTERS)]
        function, size = code.load(row, 0, "ptr"), code.load(row, 1, "i64")
        code.do(f"call void {function}(i64 {size}, {', '.join(pointers)})")
    return MachineFunction.of(code, ["table"])


@cache
def _adder() -> MachineFunction:
    """memory[targets] += weights * memory[sources], one after the other."""
    code = VectorCode()
    with code.loop("%count") as i:
        source, target = (code.load(places, i, "i64") for places in ("%sources", "%targets"))
        weight, number = code.load("%weights", i, "double"), code.load("%memory", source, "double")
        product = code.value(f"fmul double {weight}, {number}")
        total = code.value(f"fadd double {code.load('%memory', target, 'double')}, {product}")
        code.store(total, "%memory", target, "double")
    return MachineFunction.of(code, ["memory", "weights", "sources", "targets"])


@cache
def _copier() -> MachineFunction:
    code = VectorCode()
    size = code.value("mul i64 %count, 8")
    code.do(f"call void @llvm.memcpy.p0.p0.i64(ptr %target, ptr %source, i64 {size}, i1 false)")
    return MachineFunction.of(code, ["source", "target"])
