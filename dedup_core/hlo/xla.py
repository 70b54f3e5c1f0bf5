"""XLA's parser, printer and converters: the only module that names jaxlib's private API for HLO.

They abort the process on some input, such as a gap in the parameter numbers, so they run in the worker.
"""

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dedup_core.worker.supervisor import Crash

# The first alternative passes over a constant of integers.
_CONSTANT = re.compile(r'\b[su]\d+\[[^\]]*\]\S* constant\(|\bconstant\([^="\n]*')
_NEGATIVE_ZERO = re.compile(r"(?<![\w.])-0(?![\w.])")


class XlaError(Exception):
    """XLA refused or crashed. The text is its own, for the caller to put into context."""


@contextmanager
def errors() -> Iterator[None]:
    """Around a call to the worker: however XLA fails there, it is an `XlaError` here."""
    try:
        yield
    except RuntimeError as error:
        raise XlaError(str(error).partition(": ")[2]) from None
    except Crash as crash:
        failed_check = re.search(r"Check failed: (.*)", crash.log)
        if failed_check:
            raise XlaError(f"it stopped at a failed check, {failed_check[1].strip()}") from None
        raise XlaError(f"it {crash.ending}") from None


def reprint(text: str, metadata: bool) -> str:
    """HLO text in XLA's own spelling."""
    return _print(_parse(text), metadata)


def to_stablehlo(text: str) -> bytes:
    """HLO text as MLIR bytecode."""
    return bytes(_jaxlib("_jax").mlir.hlo_to_stablehlo(_parse(text).as_serialized_hlo_module_proto()))


def to_hlo(mlir: str, metadata: bool, tuple_argument: bool, tuple_result: bool) -> str:
    """StableHLO or MHLO text as HLO text."""
    computation = _jaxlib("_jax").mlir.mlir_module_to_xla_computation(
        mlir, use_tuple_args=tuple_argument, return_tuple=tuple_result
    )
    return _print(computation.get_hlo_module(), metadata)


def text_of_live(live: Any) -> str:
    """The HLO of a JAX `Compiled`, an `XlaComputation` or an `HloModule`. Any process may call this."""
    if hasattr(live, "runtime_executable"):
        live = live.runtime_executable().hlo_modules()[0]
    elif hasattr(live, "get_hlo_module"):
        live = live.get_hlo_module()
    return _print(live, metadata=True)


def _jaxlib(name: str) -> Any:
    importlib.import_module("jaxlib._jax")  # It registers the classes and errors that the others use.
    return importlib.import_module(f"jaxlib.{name}")


def _parse(text: str) -> Any:
    return _jaxlib("_hlo").hlo_module_from_text(_with_signed_zeros(text))


def _print(module: Any, metadata: bool) -> str:
    options = _jaxlib("_hlo").HloPrintOptions()
    options.print_large_constants = True  # By default they become {...}, and their data is lost.
    options.print_metadata = metadata
    return _with_signed_zeros(module.to_string(options)).rstrip() + "\n"


def _with_signed_zeros(text: str) -> str:
    """XLA prints a negative zero as -0, which its own parser takes for an integer and reads as +0."""
    return _CONSTANT.sub(lambda constant: _NEGATIVE_ZERO.sub("-0.0", constant[0]), text)
