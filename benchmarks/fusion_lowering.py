"""Compile a function on tensors for this CPU, and measure a call's time and memory.

The check's lowering counts operations and tests bounds, which would swamp the times. This one adds
nothing, runs an `scf.forall` on one thread, and frees each buffer.
"""

import ctypes
import ctypes.util
import time
from typing import Any

import numpy as np

from dedup_core.ir.bindings import TORCH_MLIR, Module
from dedup_core.ir.navigate import attribute_value, ops_in

LOWERING = """
    one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map},
    canonicalize, cse, canonicalize, scf-forall-to-for, func.func(buffer-loop-hoisting),
    buffer-deallocation-pipeline, convert-bufferization-to-memref, func.func(refback-munge-memref-copy),
    convert-linalg-to-loops, expand-strided-metadata, lower-affine, canonicalize, cse, convert-scf-to-cf,
    func.func(convert-math-to-llvm), convert-math-to-libm, finalize-memref-to-llvm,
    convert-arith-to-llvm, convert-func-to-llvm, convert-cf-to-llvm, convert-ub-to-llvm,
    reconcile-unrealized-casts"""

runtime = TORCH_MLIR.load("runtime")
libc = ctypes.CDLL(ctypes.util.find_library("c"))
libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
libc.free.restype, libc.free.argtypes = None, [ctypes.c_void_p]
if hasattr(libc, "mallopt"):
    # Keep freed memory. Otherwise a call's page faults, which can double its time, depend on the call before.
    M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
    libc.mallopt(M_TRIM_THRESHOLD, 2**30)
    libc.mallopt(M_MMAP_MAX, 0)


def run_pipeline(text: str, pipeline: str) -> Module:
    """A module after some of upstream's passes."""
    with TORCH_MLIR.new_context():
        module: Module = TORCH_MLIR.ir.Module.parse(text)
        TORCH_MLIR.load("passmanager").PassManager.parse(f"builtin.module({pipeline})").run(module.operation)
    return module


class Kernel:
    """The only function of a module, from f32 tensors of static shape to such tensors, with inputs for it."""

    def __init__(self, text: str) -> None:
        module = run_pipeline(text, "func.func(llvm-request-c-wrappers)")
        function = ops_in(module.body)[0]
        self.name, signature = (attribute_value(function, name) for name in ("sym_name", "function_type"))
        rng = np.random.default_rng(0)
        self.inputs = [rng.uniform(0.5, 1.5, each.shape).astype(np.float32) for each in signature.inputs]
        descriptors = [
            runtime.make_nd_memref_descriptor(each.rank, ctypes.c_float) for each in signature.results
        ]
        fields = [(f"result{index}", each) for index, each in enumerate(descriptors)]
        self.results = type("Results", (ctypes.Structure,), {"_fields_": fields})
        self.text = str(module)
        self.engine = self._compile(LOWERING)

    def seconds(self) -> float:
        """The CPU time of one call."""
        return self._call(self.engine)[0]

    def outputs_and_peak_bytes(self) -> tuple[list[Any], int]:
        """The results of one call, and the most memory that it held at once, its results included."""
        live: dict[int, int] = {}
        peak = 0

        def allocate(size: int) -> int:
            nonlocal peak
            address: int = libc.malloc(size)
            live[address] = size
            peak = max(peak, sum(live.values()))
            return address

        def free(address: int) -> None:
            del live[address]
            libc.free(address)

        # The same code, but for the names of `malloc` and `free`.
        engine = self._compile(LOWERING.replace("memref-to-llvm", "memref-to-llvm{use-generic-functions}"))
        callbacks = {
            "alloc": ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(allocate),
            "free": ctypes.CFUNCTYPE(None, ctypes.c_void_p)(free),
        }
        for name, function in callbacks.items():
            engine.raw_register_runtime(
                f"_mlir_memref_to_llvm_{name}", ctypes.cast(function, ctypes.c_void_p)
            )
        return self._call(engine)[1], peak

    def _compile(self, lowering: str) -> Any:
        module = run_pipeline(self.text, " ".join(lowering.split()))
        with module.context:
            return TORCH_MLIR.load("execution_engine").ExecutionEngine(module, opt_level=3)

    def _call(self, engine: Any) -> tuple[float, list[Any]]:
        results = self.results()
        copies = [each.copy() for each in self.inputs]  # A function may write to its arguments' buffers.
        arguments = [results, *map(runtime.get_ranked_memref_descriptor, copies)]
        pointers = [ctypes.pointer(ctypes.pointer(each)) for each in arguments]
        engine.lookup(self.name)  # The first lookup compiles.
        start = time.thread_time()
        engine.invoke(self.name, *pointers)
        seconds = time.thread_time() - start
        outputs = []
        for field, _ in results._fields_:
            descriptor = getattr(results, field)
            outputs.append(runtime.ranked_memref_to_numpy(ctypes.pointer(descriptor)).copy())
            libc.free(descriptor.allocated)
        return seconds, outputs
