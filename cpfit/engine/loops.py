"""The loops over sequences and rows that surround a traced step, as LLVM code."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from cpfit.engine.batch import FIRST_ROW, LAYOUT_WIDTH, LENGTHS, LONGEST, MEMBERS
from cpfit.engine.graph import Graph, TracedStep
from cpfit.engine.passes import Passes
from cpfit.engine.vector import FLOATS, INTEGERS, LANES, ZERO, VectorCode

# A row waits for the last one's state, and longer if that has to pass through memory.
_MOST_IN_REGISTERS = 32


def _inputs(
    graph: Graph, readers: Mapping[str, Callable[[int], str]]
) -> Callable[[int], str | None]:
    def fetch(position: int) -> str | None:
        name, index = graph.nodes[position].source
        return readers[name](index) if name else None

    return fetch


class Sweep:
    """Writes the code that runs a recurrence over a batch.

    Its scratch space holds `fixed_size` vectors, and then `tape_width` for each step.
    """

    def __init__(self, traced: TracedStep, with_gradient: bool) -> None:
        self.code = VectorCode()
        self.recurrence = traced.recurrence
        self.lifting, self.step = traced.lifting(), traced.step(with_gradient)
        self.tape_width = 0
        self.fixed_size = 1  # Room to align the start with a cache line.
        address = self.code.value("ptrtoint ptr %scratch to i64")
        gap = self.code.value(f"and i64 {self.code.value(f'sub i64 0, {address}')}, 63")
        self._free = self.code.offset("%scratch", gap, kind="i8")
        self.lifted = self._reserve(len(self.lifting.outputs["lifted"]))
        self.state = self._reserve(self.recurrence.n_state)

    def write_rollout(self) -> None:
        """Store every row's outputs in %outputs, laid out like the rows."""
        outputs, passes = self.step.outputs["outputs"], self._plan(split=False)
        with self._groups(), self._forward_passes(passes) as (time, values):
            step = self.code.value(f"add i64 {self._first_row}, {time}")
            target = self.code.offset("%outputs", step, len(outputs))
            for index, position in enumerate(outputs):
                self.code.store(values[position], target, index)

    def write_values(self) -> None:
        """Store each sequence's sum of output 0 in %totals."""
        passes, total = self._plan(split=True), self._reserve(1)
        with self._groups():
            self._sum_forward(passes, total)

    def write_total(self) -> None:
        """Store each sequence's sum of output 0 in %totals, and its gradient in %gradients."""
        passes, total = self._plan(split=True), self._reserve(1)
        d_lifted = self._reserve(len(self.step.outputs["d_lifted"]))
        d_state = self._reserve(self.recurrence.n_state)
        with self._groups():
            self._sum_forward(passes, total)
            self._backward_pass(passes, d_lifted, d_state)
            targets = self._rows_of("%gradients", self.recurrence.n_parameters)
            for index, slope in enumerate(self._lift("d_parameters", d_lifted)):
                self.code.scatter(slope, targets, index)

    def _plan(self, split: bool) -> Passes:
        passes = Passes.of(self.step, split)
        self.tape_width = len(passes.tape)
        return passes

    def _sum_forward(self, passes: Passes, total: str) -> None:
        self.code.store(ZERO, total)
        with self._forward_passes(passes) as (time, values):
            self._accumulate(values[self.step.outputs["outputs"][0]], total, 0, self._active(time))
        self.code.scatter(self.code.load(total), self._rows_of("%totals", 1), 0)

    def _reserve(self, size: int) -> str:
        if size <= _MOST_IN_REGISTERS:
            return self.code.value(f"alloca [{size} x {FLOATS}], align 64")
        start, self._free = self._free, self.code.offset(self._free, size)
        self.fixed_size += size
        return start

    @contextmanager
    def _groups(self) -> Iterator[None]:
        code = self.code
        with code.loop("%count") as group:
            self._layout = code.offset("%layout", group, LAYOUT_WIDTH, "i64")
            self._first_row = code.load(self._layout, FIRST_ROW, "i64")
            self._longest = code.load(self._layout, LONGEST, "i64")
            for index, value in enumerate(self._lift("lifted")):
                code.store(value, self.lifted, index)
            yield

    def _rows_of(self, matrix: str, width: int) -> list[str]:
        members = [self.code.load(self._layout, MEMBERS + lane, "i64") for lane in range(LANES)]
        return [self.code.offset(matrix, member, width, "double") for member in members]

    def _lift(self, output: str, d_lifted: str = "") -> list[str]:
        rows = self._rows_of("%parameters", self.recurrence.n_parameters)
        readers = {
            "parameters": lambda index: self.code.gather(rows, index),
            "d_lifted": lambda index: self.code.load(d_lifted, index),
        }
        return _compute(self.code, self.lifting, output, readers)

    def _active(self, time: str) -> str:
        """Flags for the lanes whose sequence has not ended."""
        code = self.code
        lengths = code.load(code.offset(self._layout, LENGTHS, kind="i64"), kind=INTEGERS)
        return code.value(f"icmp slt {INTEGERS} {code.splat(time)}, {lengths}")

    def _accumulate(self, value: str, pointer: str, index: int, active: str) -> None:
        # Selecting, unlike multiplying by 0, also keeps out a NaN from beyond a sequence's end.
        old = self.code.load(pointer, index)
        new = self.code.select(active, self.code.arithmetic("add", old, value), old)
        self.code.store(new, pointer, index)

    def _evaluate(
        self, positions: list[int], time: str, taped: Mapping[int, int], carried: Mapping[str, str]
    ) -> dict[int, str]:
        """These nodes at one row. `carried` says where the loop keeps its own variables."""
        code = self.code
        step = code.value(f"add i64 {self._first_row}, {time}")
        row = code.offset("%rows", step, self.recurrence.n_columns)
        tape = code.offset(self._free, time, self.tape_width)
        places = {"lifted": self.lifted, "row": row, **carried}
        fetch = _inputs(self.step, {name: partial(code.load, at) for name, at in places.items()})
        return code.evaluate(
            self.step, positions, lambda p: code.load(tape, taped[p]) if p in taped else fetch(p)
        )

    @contextmanager
    def _forward_passes(self, passes: Passes) -> Iterator[tuple[str, dict[int, str]]]:
        """What is written inside becomes part of the last pass, which has the outputs."""
        code, taped = self.code, dict[int, int]()
        live = self.step.entries(passes.forward[0], "state")
        for index in live:
            code.store(ZERO, self.state, index)
        for number, positions in enumerate(passes.forward, 1):
            with code.loop(self._longest) as time:
                values = self._evaluate(positions, time, taped, {"state": self.state})
                tape = code.offset(self._free, time, self.tape_width)
                for position in positions:
                    if position in passes.tape and position not in taped:
                        taped[position] = passes.tape[position]
                        code.store(values[position], tape, taped[position])
                for index in live if number == 1 else ():
                    code.store(values[self.step.outputs["state"][index]], self.state, index)
                if number == len(passes.forward):
                    yield time, values

    def _backward_pass(self, passes: Passes, d_lifted: str, d_state: str) -> None:
        code, step = self.code, self.step
        live = step.entries(passes.backward, "d_state")
        for index in live:
            code.store(ZERO, d_state, index)
        for index in range(len(step.outputs["d_lifted"])):
            code.store(ZERO, d_lifted, index)
        last = code.value(f"sub i64 {self._longest}, 1")
        with code.loop(self._longest) as steps_back:
            time = code.value(f"sub i64 {last}, {steps_back}")
            values = self._evaluate(passes.backward, time, passes.tape, {"d_state": d_state})
            active = self._active(time)
            for index, position in enumerate(step.outputs["d_lifted"]):
                if values[position] != ZERO:
                    self._accumulate(values[position], d_lifted, index, active)
            for index in live:
                slope = values[step.outputs["d_state"][index]]
                code.store(code.select(active, slope, ZERO), d_state, index)


def write_rowwise(graph: Graph, output: str, widths: Mapping[str, int]) -> VectorCode:
    """Code that fills each of the %count rows of %result from that row of the input matrices."""
    code = VectorCode()
    last = code.value("sub i64 %count, 1")
    groups = code.value(f"add i64 {code.value(f'udiv i64 {last}, {LANES}')}, 1")
    with code.loop(groups) as group:
        first = code.value(f"mul i64 {group}, {LANES}")
        members = []
        for lane in range(LANES):
            member = code.value(f"add i64 {first}, {lane}")
            inside = code.value(f"icmp slt i64 {member}, {last}")
            members.append(code.value(f"select i1 {inside}, i64 {member}, i64 {last}"))

        def rows_of(matrix: str, width: int) -> list[str]:
            return [code.offset(f"%{matrix}", member, width, "double") for member in members]

        def reader(matrix: str) -> Callable[[int], str]:
            rows = rows_of(matrix, widths[matrix])
            return lambda index: code.gather(rows, index)

        results = _compute(code, graph, output, {matrix: reader(matrix) for matrix in widths})
        targets = rows_of("result", len(results))
        for index, value in enumerate(results):
            code.scatter(value, targets, index)
    return code


def _compute(
    code: VectorCode, graph: Graph, output: str, readers: Mapping[str, Callable[[int], str]]
) -> list[str]:
    positions = graph.outputs[output]
    values = code.evaluate(graph, graph.needed(positions), _inputs(graph, readers))
    return [values[position] for position in positions]
