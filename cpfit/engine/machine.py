"""From LLVM code to a function that this process can call."""

import ctypes
import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import llvmlite.binding as llvm

from cpfit.engine.vector import VectorCode

# Never emptied: samplers hold bare addresses, which must outlive the object that made them.
_LINKED: dict[str, tuple[llvm.ExecutionEngine, Callable[..., None]]] = {}
_LOCK = threading.Lock()
# Optimising longer code takes several times as long as compiling it, and gains about a third.
_MOST_OPTIMISED_LINES = 80_000


@dataclass(frozen=True)
class MachineFunction:
    """`void symbol(count, *pointers)`. It holds no address, so any process can unpickle it."""

    symbol: str
    """Named after its code, so equal functions are compiled once and caches stay true."""
    n_pointers: int
    source: str = field(repr=False, compare=False)

    @classmethod
    def of(cls, code: VectorCode, pointers: Sequence[str]) -> "MachineFunction":
        digest = hashlib.sha256(code.module("unnamed", pointers).encode()).hexdigest()
        symbol = f"cpfit_{digest[:32]}"
        return cls(symbol, len(pointers), code.module(symbol, pointers))

    def link(self) -> Callable[..., None]:
        """Compile it if this process has not, and make its symbol known to Numba."""
        with _LOCK:
            if self.symbol not in _LINKED:
                engine = _compile(self.source)
                address = engine.get_function_address(self.symbol)
                llvm.add_symbol(self.symbol, address)
                kind = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * self.n_pointers)
                _LINKED[self.symbol] = engine, kind(address)
        return _LINKED[self.symbol][1]

    @property
    def address(self) -> int:
        """In this process."""
        self.link()
        return llvm.address_of_symbol(self.symbol)


def _compile(source: str) -> llvm.ExecutionEngine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=2 if source.count("\n") <= _MOST_OPTIMISED_LINES else 0,
        jit=True,
    )
    module, passes = llvm.parse_assembly(source), llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()  # Moves variables from the stack into registers.
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine
