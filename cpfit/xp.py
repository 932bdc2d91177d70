"""Array functions for tasks and agents: one spelling for floats, traced symbols and JAX.

Arithmetic, `@`, indexing, `.sum()` and `.reshape()` work on all three as they do in NumPy.
Take everything else from here, and never branch on a value: write `where`, not `if`.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import numpy as np

type Array = Any
"""A number or an array, of floats, of symbols or of JAX."""


class Symbol:
    """A number that is being traced. The engine supplies the subclass that records it."""

    __slots__ = ()

    @classmethod
    def apply(cls, function: str, *arguments: Any) -> Any:
        raise NotImplementedError

    @classmethod
    def foresee(cls, operations: int) -> None:
        """Is told of work to come, and may give up on the trace."""


def _library(*values: Any) -> ModuleType:
    """NumPy, unless one of `values` belongs to another array library."""
    for value in values:
        if not isinstance(value, np.ndarray | np.generic) and hasattr(value, "__array_namespace__"):
            return value.__array_namespace__()
    return np


def array(values: Any) -> Array:
    """An array made of numbers, arrays or nested lists of them."""
    if type(values) is np.ndarray and values.dtype == float:  # Most calls, so they go first.
        return values
    if isinstance(values, float | int):
        return np.array(values, float)
    if isinstance(values, list | tuple):
        parts = [array(value) for value in values]
        return _library(*parts).stack(parts) if parts else np.zeros(0)
    if _library(values) is not np:
        return values
    values = np.asarray(values)
    if values.dtype == object and any(isinstance(value, Symbol) for value in values.flat):
        return values
    return values.astype(float, copy=False)


def is_constant(x: Array) -> bool:
    """Whether the value is known now, so that Python may look at it."""
    x = array(x)
    return isinstance(x, np.ndarray) and x.dtype != object


def _elementwise(function: str, *arguments: Array) -> Array:
    def one(*numbers: Any) -> Any:
        for number in numbers:
            if isinstance(number, Symbol):
                return number.apply(function, *numbers)
        return float(getattr(np, function)(*numbers))

    arrays = [array(argument) for argument in arguments]
    with np.errstate(all="ignore"):  # Infinities and NaN are values here, as in compiled code.
        if any(part.dtype == object for part in arrays):
            return array(np.frompyfunc(one, len(arrays), 1)(*arrays))[()]
        return getattr(_library(*arrays), function)(*arrays) * 1.0


def exp(x: Array) -> Array:
    return _elementwise("exp", x)


def log(x: Array) -> Array:
    return _elementwise("log", x)


def sqrt(x: Array) -> Array:
    return _elementwise("sqrt", x)


def ceil(x: Array) -> Array:
    return _elementwise("ceil", x)


def less(x: Array, y: Array) -> Array:
    """1 where x < y, otherwise 0."""
    return _elementwise("less", x, y)


def greater(x: Array, y: Array) -> Array:
    """1 where x > y, otherwise 0."""
    return less(y, x)


def equal(x: Array, y: Array) -> Array:
    """1 where x equals y, otherwise 0."""
    return _elementwise("equal", x, y)


def where(condition: Array, x: Array, y: Array) -> Array:
    """x where `condition` is not 0, otherwise y.

    An infinite slope in the branch not taken still spoils the gradient, so guard the argument
    rather than the result: `log(where(p > 0, p, 1))`.
    """
    return _elementwise("where", condition, x, y)


def maximum(x: Array, y: Array) -> Array:
    return _elementwise("maximum", x, y)


def minimum(x: Array, y: Array) -> Array:
    return -maximum(-array(x), -array(y))


def clip(x: Array, lower: Array, upper: Array) -> Array:
    return minimum(maximum(x, lower), upper)


def absolute(x: Array) -> Array:
    return maximum(x, -array(x))


def largest(x: Array) -> Array:
    """The maximum over axis 0."""
    x = array(x)
    return functools.reduce(maximum, x) if x.dtype == object else x.max(axis=0)


def concatenate(parts: Sequence[Array]) -> Array:
    """One vector of all the numbers in `parts`."""
    vectors = [array(part).reshape(-1) for part in parts] or [np.zeros(0)]
    return _library(*vectors).concatenate(vectors)


def einsum(subscripts: str, *operands: Array) -> Array:
    arrays = [array(operand) for operand in operands]
    traced = any(part.dtype == object for part in arrays)
    if traced and "->" in subscripts and "." not in subscripts:
        return _traced_einsum(subscripts.replace(" ", ""), arrays)
    return array(_library(*arrays).einsum(subscripts, *arrays))


def _traced_einsum(subscripts: str, arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Visits only the products without a zero in them, which in a large model are few."""
    inputs, output = subscripts.split("->")
    letters = "".join(dict.fromkeys(output + inputs.replace(",", "")))
    symbolic = np.frompyfunc(lambda x: isinstance(x, Symbol), 1, 1)
    flags = [np.asarray(symbolic(a) if a.dtype == object else False, bool) for a in arrays]
    masks = [np.where(flag, 1, a) != 0 for flag, a in zip(flags, arrays, strict=True)]
    products = np.einsum(f"{inputs}->{letters}", *masks)
    symbol = next(x for flag, a in zip(flags, arrays, strict=True) if flag.any() for x in a[flag])
    symbol.foresee(np.count_nonzero(products))
    # A leading axis of one lets a result without axes be treated like any other.
    first, *positions = np.nonzero(products[None])
    at = dict(zip(letters, positions, strict=True))
    terms = [
        a[None][first, *(at[letter] for letter in axes)].astype(object)
        for a, axes in zip(arrays, inputs.split(","), strict=True)
    ]
    result = np.full((1, *products.shape[: len(output)]), 0.0, object)
    np.add.at(result, (first, *positions[: len(output)]), functools.reduce(np.multiply, terms))
    return array(result[0])


class NeedsNumbersError(Exception):
    """Tells the engine that a step calls `on_numbers`."""

    def __init__(self, n_results: int) -> None:
        self.n_results = n_results


_answerer: ContextVar[Callable[..., Array] | None] = ContextVar("answerer", default=None)


def on_numbers(function: Callable[..., np.ndarray], n_results: int, *arguments: Array) -> Array:
    """Call a pure function that may branch on values. A step that does so has no gradient.

    `function` is given many cases at once: each argument flattened to (case, number), or to
    (1, number) if it is the same for all. It returns (case, n_results).
    """
    vectors = [array(argument).reshape(-1) for argument in arguments]
    if all(map(is_constant, vectors)):
        return function(*(vector[None] for vector in vectors))[0]
    if (answer := _answerer.get()) is None:
        raise NeedsNumbersError(n_results)
    return answer(function, n_results, vectors)


@contextmanager
def answered_by(answer: Callable[..., Array]) -> Iterator[None]:
    """For the engine: what stands in for `on_numbers` while a step is traced."""
    token = _answerer.set(answer)
    try:
        yield
    finally:
        _answerer.reset(token)


def one_hot(index: Array, size: int) -> Array:
    """A 1 at `index`. An index of -1 gives all zeros, which stands for "nothing"."""
    return equal(index, np.arange(size))


def normalise(x: Array) -> Array:
    """x scaled so that axis 0 sums to 1."""
    x = array(x)
    return x * (1 / x.sum(axis=0))


def xlogy(x: Array, y: Array) -> Array:
    """x log y, which is 0 where x is 0, with a finite gradient there."""
    return x * log(where(x, y, 1))


def entropy(p: Array) -> Array:
    """In nats, of the distributions over axis 0."""
    p = array(p)
    if p.dtype == object and p.ndim == 1 and sum(isinstance(x, Symbol) or x != 0 for x in p) == 1:
        return 0.0  # The only outcome that is ever possible must be certain.
    # The floor changes no probability above 1e-284, and is cheaper than xlogy's guard.
    return -array(p * log(p + 1e-300)).sum(axis=0)


def power(x: Array, exponent: Array) -> Array:
    """x ** exponent for x >= 0, with a finite gradient at 0."""
    return where(x, exp(exponent * log(where(x, x, 1))), equal(exponent, 0))


def sigmoid(x: Array) -> Array:
    positive = greater(x, 0)
    tail = exp(where(positive, -x, x))  # At most 1, so nothing overflows.
    return where(positive, 1, tail) / (1 + tail)


def logit(p: Array) -> Array:
    return log(p) - log(1 - p)


def _shifted(logits: Array, allowed: Array) -> tuple[Array, Array]:
    """Split the log of the summed exponentials into a large whole part and the rest."""
    masked = where(allowed, logits, -math.inf)
    anything = largest(allowed * np.ones(masked.shape))
    # Rounding has no slope, so the gradient does not pass through the shift, where it
    # would only cancel.
    shift = where(anything, ceil(largest(masked)), 0)
    terms = exp(masked - shift)
    if terms.dtype == object:  # Compiled code is spared those that are never allowed.
        never = [isinstance(x, float) and x == -math.inf for x in masked.flat]
        terms[np.reshape(never, terms.shape)] = 0.0
    return shift, log(terms.sum(axis=0) + (1 - anything))


def logsumexp(logits: Array, allowed: Array = 1) -> Array:
    """Over the entries of axis 0 where `allowed` is 1. It is 0 if there are none."""
    shift, rest = _shifted(array(logits), allowed)
    return shift + rest


def log_softmax(logits: Array, allowed: Array = 1) -> Array:
    """Log-probabilities over axis 0. Entries where `allowed` is 0 get minus infinity."""
    logits = array(logits)
    shift, rest = _shifted(logits, allowed)
    return where(allowed, (logits - shift) - rest, -math.inf)


def softmax(logits: Array, allowed: Array = 1) -> Array:
    return exp(log_softmax(logits, allowed))


# Both gamma functions step their argument up by _STEPS, to where Stirling's series is exact
# to double precision, and then undo the steps by the recurrence.
_STEPS = 10
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def _series(x: Array, coefficients: Sequence[float]) -> Array:
    return functools.reduce(lambda total, c: total * x + c, reversed(coefficients))


def digamma(x: Array) -> Array:
    """For x > 0."""
    inverse = 1 / (x + _STEPS)
    square = inverse * inverse
    tail = square * _series(square, [b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)])
    return log(x + _STEPS) - inverse / 2 - tail - sum(1 / (x + k) for k in range(_STEPS))


def gammaln(x: Array) -> Array:
    """The log of the gamma function, for x > 0."""
    far = x + _STEPS
    inverse = 1 / far
    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]
    tail = inverse * _series(inverse * inverse, terms)
    steps = log(math.prod((x + k) * inverse for k in range(_STEPS)))
    return (x - 0.5) * log(far) - far + math.log(2 * math.pi) / 2 + tail - steps
