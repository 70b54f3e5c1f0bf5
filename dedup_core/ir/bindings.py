"""The builds of MLIR's Python bindings. No other module imports one."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

# Each build has classes of its own for these, chosen at run time. jaxlib's stubs describe them all.
if TYPE_CHECKING:
    from jaxlib.mlir import ir as _stubs

    Attribute: TypeAlias = _stubs.Attribute
    Block: TypeAlias = _stubs.Block
    Context: TypeAlias = _stubs.Context
    Module: TypeAlias = _stubs.Module
    Op: TypeAlias = _stubs.Operation
    OpView: TypeAlias = _stubs.OpView
    Region: TypeAlias = _stubs.Region
    Type: TypeAlias = _stubs.Type
    Value: TypeAlias = _stubs.Value[Type]
else:
    Attribute = Block = Context = Module = Op = OpView = Region = Type = Value = object


@dataclass(frozen=True)
class Build:
    """One build of the bindings: its package, and how to add the dialects that it doesn't load itself."""

    package: str
    register_dialects: Callable[[Context], None] | None = None

    def load(self, submodule: str) -> ModuleType:
        """A part of this build, such as "passmanager"."""
        return importlib.import_module(f"{self.package}.{submodule}")

    @property
    def ir(self) -> ModuleType:
        return self.load("ir")

    def new_context(self) -> Context:
        context: Context = self.ir.Context()
        context.enable_multithreading(False)  # Each context would keep a thread pool of its own.
        context.allow_unregistered_dialects = True
        if self.register_dialects is not None:
            self.register_dialects(context)
        return context

    def is_installed(self) -> bool:
        """Whether the package is there, found without the time it takes to import it."""
        return importlib.util.find_spec(self.package.partition(".")[0]) is not None

    def imports(self) -> bool:
        """Whether the package is there and holds bindings: PyPI has empty packages called `mlir`."""
        try:
            return hasattr(self.ir, "Context")
        except ImportError:
            return False

    def knows(self, dialect: str) -> bool:
        try:
            _reference_context(self).get_dialect_descriptor(dialect)
        except ValueError:
            return False
        return True

    def has_op(self, name: str) -> bool:
        return self.knows(name.partition(".")[0]) and _reference_context(self).is_registered_operation(name)


@cache
def _reference_context(build: Build) -> Context:
    """A context that is only ever asked what the build has."""
    return build.new_context()


def _register_torch_mlir(context: Context) -> None:
    # The bindings look for a dialect's Python module at every `value.owner`, until they have found one.
    stablehlo = "torch_mlir.dialects.stablehlo"
    if stablehlo not in sys.modules and importlib.util.find_spec(stablehlo) is None:
        sys.modules[stablehlo] = ModuleType(stablehlo)
    TORCH_MLIR.load("_mlir_libs._stablehlo").register_dialect(context)
    TORCH_MLIR.load("_mlir_libs._torchMlir").register_dialect(context)


def _register_torch_mlir_backend(context: Context) -> None:
    """Only a pass that needs them loads `tm_tensor` and `torch_c`, which half-lowered models have."""
    _register_torch_mlir(context)
    pipeline = "builtin.module(func.func(convert-torch-to-tmtensor))"
    empty = TORCH_MLIR.ir.Module.parse("", context)
    TORCH_MLIR.load("passmanager").PassManager.parse(pipeline, context).run(empty.operation)


def _register_jaxlib(context: Context) -> None:
    registry = JAXLIB.ir.DialectRegistry()
    JAXLIB.load("_mlir_libs._jax_mlir_ext").register_dialects(registry)
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    for library in ("_stablehlo", "_chlo", "_sdy"):
        JAXLIB.load(f"_mlir_libs.{library}").register_dialect(context)
    JAXLIB.load("_mlir_libs._mlirHlo").register_mhlo_dialect(context)


UPSTREAM = Build("mlir")
TORCH_MLIR = Build("torch_mlir", _register_torch_mlir)
TORCH_MLIR_BACKEND = Build("torch_mlir", _register_torch_mlir_backend)
JAXLIB = Build("jaxlib.mlir", _register_jaxlib)


def ir_of(handle: Op | Block | Value | Type | Attribute) -> ModuleType:
    """The `ir` module of the build that a handle belongs to."""
    handle_class: type = type(handle)
    return _ir_of_class(handle_class)


@cache
def _ir_of_class(handle_class: type) -> ModuleType:
    native = next(base.__module__ for base in handle_class.__mro__ if base.__module__.endswith("._mlir.ir"))
    return importlib.import_module(native.replace("._mlir_libs._mlir.ir", ".ir"))
