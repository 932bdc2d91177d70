"""Write LLVM code in which every number is a vector, with one lane for each sequence."""

import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from numpy.polynomial import Chebyshev, Polynomial

from cpfit.engine.graph import Graph

LANES = 8  # LLVM splits a vector that is wider than the hardware, so any processor runs this.
FLOATS, INTEGERS, FLAGS = (f"<{LANES} x {kind}>" for kind in ("double", "i64", "i1"))

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_INTRINSICS = {"sqrt": 1, "ceil": 1, "fabs": 1, "fmuladd": 3}
# Each exp or log is some thirty instructions. Further ones are calls, which compile far sooner.
_MOST_SPELLED_OUT = 400


def _economised(series: Iterable[float], domain: tuple[float, float], degree: int) -> list[float]:
    """A shorter polynomial that is as accurate on `domain` as this power series."""
    chebyshev = Polynomial(list(series)).convert(domain, Chebyshev)
    return list(chebyshev.cutdeg(degree).convert(kind=Polynomial).coef)


# The leading terms are set apart so that exp(0) and log(1 + tiny) stay exact.
_EXP_SERIES = [1, 1, *_economised((1 / math.factorial(k) for k in range(2, 18)), (-0.35, 0.35), 9)]
_ATANH_SERIES = [2, *_economised((2 / k for k in range(3, 30, 2)), (0, 0.03), 6)]


def _bits(x: float) -> int:
    return struct.unpack("<Q", struct.pack("<d", x))[0]


def constant(x: float) -> str:
    return f"splat (double 0x{_bits(x):016X})"


ZERO, ONE = constant(0), constant(1)


class VectorCode:
    """The body of one LLVM function. Each method adds lines, and returns the result's name."""

    def __init__(self) -> None:
        self._lines: list[str] = ["entry:"]
        self._block = "entry"
        self._long_operations = 0

    def module(self, name: str, pointers: Sequence[str]) -> str:
        """The finished `void name(count, *pointers)`."""
        arguments = ", ".join(["i64 %count", *(f"ptr %{pointer}" for pointer in pointers)])
        declarations = [
            f"declare {FLOATS} @llvm.{function}.v{LANES}f64({', '.join([FLOATS] * arity)})"
            for function, arity in _INTRINSICS.items()
        ]
        if self._long_operations > _MOST_SPELLED_OUT:
            declarations += map(_shared_function, ("exp", "log"))
        # Windows faults on a large stack frame unless it is touched a page at a time.
        head = f'define void @{name}({arguments}) nounwind "probe-stack"="inline-asm" {{'
        return "\n".join([*declarations, head, *self._lines, "ret void", "}"])

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def value(self, instruction: str) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    @contextmanager
    def loop(self, count: str) -> Iterator[str]:
        """Repeat what is written inside for index = 0 .. count - 1. The count is at least 1."""
        label, before = f"loop{len(self._lines)}", self._block
        self.do(f"br label %{label}\n{label}:")
        self._block = label
        index = self.value(f"phi i64 [0, %{before}], [%{label}.next, %{label}.end]")
        yield index
        self.do(f"br label %{label}.end\n{label}.end:\n%{label}.next = add i64 {index}, 1")
        again = self.value(f"icmp slt i64 %{label}.next, {count}")
        self.do(f"br i1 {again}, label %{label}, label %{label}.done\n{label}.done:")
        self._block = f"{label}.done"

    def offset(self, pointer: str, index: int | str, stride: int = 1, kind: str = FLOATS) -> str:
        """The address `index * stride` items beyond `pointer`."""
        return self.value(f"getelementptr [{stride} x {kind}], ptr {pointer}, i64 {index}")

    def load(self, pointer: str, index: int | str = 0, kind: str = FLOATS) -> str:
        return self.value(f"load {kind}, ptr {self.offset(pointer, index, kind=kind)}, align 8")

    def store(self, value: str, pointer: str, index: int | str = 0, kind: str = FLOATS) -> None:
        self.do(f"store {kind} {value}, ptr {self.offset(pointer, index, kind=kind)}, align 8")

    def gather(self, rows: Sequence[str], column: int) -> str:
        """One column of a plain matrix, from the address of each lane's row."""
        vector = "poison"
        for lane, row in enumerate(rows):
            number = self.load(row, column, "double")
            vector = self.value(f"insertelement {FLOATS} {vector}, double {number}, i32 {lane}")
        return vector

    def scatter(self, vector: str, rows: Sequence[str], column: int) -> None:
        for lane, row in enumerate(rows):
            number = self.value(f"extractelement {FLOATS} {vector}, i32 {lane}")
            self.store(number, row, column, "double")

    def splat(self, integer: str) -> str:
        first = self.value(f"insertelement {INTEGERS} poison, i64 {integer}, i32 0")
        mask = f"<{LANES} x i32> zeroinitializer"
        return self.value(f"shufflevector {INTEGERS} {first}, {INTEGERS} poison, {mask}")

    def arithmetic(self, operation: str, x: str, y: str) -> str:
        return self.value(f"f{operation} contract nsz {FLOATS} {x}, {y}")

    def compare(self, relation: str, x: str, y: str) -> str:
        return self.value(f"fcmp {relation} {FLOATS} {x}, {y}")

    def select(self, flags: str, x: str, y: str) -> str:
        return self.value(f"select {FLAGS} {flags}, {FLOATS} {x}, {FLOATS} {y}")

    def evaluate(
        self, graph: Graph, positions: Iterable[int], fetch: Callable[[int], str | None]
    ) -> dict[int, str]:
        """Compute these nodes. `fetch` supplies the inputs, and any node that is already known."""
        values: dict[int, str] = {}
        for position in positions:
            node = graph.nodes[position]
            if node.operation == "const":
                values[position] = constant(node.constant)
            else:
                values[position] = fetch(position) or self._apply(
                    node.operation, *(values[operand] for operand in node.operands)
                )
        return values

    def _apply(self, operation: str, x: str, y: str = ZERO) -> str:
        match operation:
            case "add" | "sub" | "mul" | "div":
                return self.arithmetic(operation, x, y)
            case "lt" | "le" | "eq" | "ne":
                return self.select(self.compare(_COMPARISONS[operation], x, y), ONE, ZERO)
            case "sqrt" | "ceil" | "fabs":
                return self._intrinsic(operation, x)
            case "not":
                return self._apply("eq", x, ZERO)
            case "neg":
                return self.value(f"fneg {FLOATS} {x}")
            case "sq":
                return self.arithmetic("mul", x, x)
            case "twice":
                return self.arithmetic("add", x, x)
            case "inv":
                return self.arithmetic("div", ONE, x)
            case "sign":
                return self._apply("sub", self._apply("lt", ZERO, x), self._apply("lt", x, ZERO))
            case "if_else_zero":
                return self.select(self.compare("une", x, ZERO), y, ZERO)
            case "fmax":  # NaN on either side comes through, as in NumPy.
                larger = self.select(self.compare("ogt", x, y), x, y)
                return self.select(self.compare("uno", x, x), x, larger)
            case "exp" | "log":
                self._long_operations += 1
                if self._long_operations > _MOST_SPELLED_OUT:
                    return self.value(f"call fastcc {FLOATS} @shared_{operation}({FLOATS} {x})")
                return self._exp(x) if operation == "exp" else self._log(x)
        raise NotImplementedError(f"No vector code for the operation {operation!r}")

    def _intrinsic(self, name: str, *operands: str) -> str:
        arguments = ", ".join(f"{FLOATS} {operand}" for operand in operands)
        return self.value(f"call {FLOATS} @llvm.{name}.v{LANES}f64({arguments})")

    def _integer(self, operation: str, x: str, y: int | str) -> str:
        other = y if isinstance(y, str) else f"splat (i64 {y})"
        return self.value(f"{operation} {INTEGERS} {x}, {other}")

    def _as_integers(self, x: str) -> str:
        return self.value(f"bitcast {FLOATS} {x} to {INTEGERS}")

    def _as_floats(self, x: str) -> str:
        return self.value(f"bitcast {INTEGERS} {x} to {FLOATS}")

    def _polynomial(self, x: str, coefficients: Iterable[float]) -> str:
        """By Estrin's scheme, whose steps can overlap, unlike those of Horner's."""
        terms = [constant(c) for c in coefficients]
        while len(terms) > 1:
            pairs = [terms[i : i + 2] for i in range(0, len(terms), 2)]
            terms = [self._intrinsic("fmuladd", p[1], x, p[0]) if p[1:] else p[0] for p in pairs]
            x = self.arithmetic("mul", x, x)
        return terms[0]

    # The C library's exp and log would run lane by lane, so both are spelled out here.
    def _exp(self, x: str) -> str:
        """exp(n ln 2 + r) = 2^n exp(r)."""
        # Beyond these limits the result is 0 or infinity in any case.
        x = self.select(self.compare("olt", x, constant(-750)), constant(-750), x)
        x = self.select(self.compare("ogt", x, constant(710)), constant(710), x)
        # Adding 2^52 rounds n, and leaves it in the low bits.
        rounded = self._intrinsic("fmuladd", x, constant(1 / math.log(2)), constant(2**52 + 2046))
        n = self.arithmetic("sub", rounded, constant(2**52 + 2046))
        r = self._intrinsic("fmuladd", n, constant(-_LN2_HIGH), x)
        r = self._intrinsic("fmuladd", n, constant(-_LN2_LOW), r)
        result = self._polynomial(r, _EXP_SERIES)
        # Each half of 2^n is a normal number, even where the result overflows or is subnormal.
        exponents = self._as_integers(rounded)
        half = self._integer("lshr", exponents, 1)
        for exponent in (half, self._integer("sub", exponents, half)):
            scale = self._as_floats(self._integer("shl", exponent, 52))
            result = self.arithmetic("mul", result, scale)
        return result

    def _log(self, x: str) -> str:
        """log(2^n m) = n ln 2 + 2 atanh((m - 1) / (m + 1)), with m near 1."""
        subnormal = self.compare("olt", x, constant(2.0**-1022))
        scaled = self.select(subnormal, self.arithmetic("mul", x, constant(2**54)), x)
        bits = self._as_integers(scaled)
        exponent = self._integer("ashr", self._integer("sub", bits, _bits(math.sqrt(0.5))), 52)
        m = self._as_floats(self._integer("sub", bits, self._integer("shl", exponent, 52)))
        n = self.value(f"sitofp {INTEGERS} {exponent} to {FLOATS}")
        n = self.select(subnormal, self.arithmetic("sub", n, constant(54)), n)
        s = self.arithmetic("div", self.arithmetic("sub", m, ONE), self.arithmetic("add", m, ONE))
        series = self._polynomial(self.arithmetic("mul", s, s), _ATANH_SERIES)
        # Zero, negative, infinite and NaN input all come in through the first term.
        special = self.select(self.compare("oeq", x, ZERO), constant(-math.inf), constant(math.nan))
        whole = self.arithmetic("mul", n, constant(math.log(2)))
        whole = self.select(self.compare("ogt", x, ZERO), whole, special)
        whole = self.select(self.compare("oeq", x, constant(math.inf)), x, whole)
        return self._intrinsic("fmuladd", s, series, whole)


def _shared_function(operation: str) -> str:
    code = VectorCode()
    code.do(f"ret {FLOATS} {code._apply(operation, '%x')}")
    head = f"define internal fastcc {FLOATS} @shared_{operation}({FLOATS} %x) nounwind {{"
    return "\n".join([head, *code._lines, "}"])
