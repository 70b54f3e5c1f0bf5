"""The types that can be passed to a program and read back, their NumPy arrays, and when two are equal."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from dedup_core.check.job import CannotRun
from dedup_core.ir.bindings import Type, ir_of
from dedup_core.ir.types import element_type, shape_of

Shape = tuple[int, ...]

_DYNAMIC = -(1 << 63)
_FLOATS = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    "f4E2M1FN": "float4_e2m1fn",
    **{f"f8{x}": f"float8_{x.lower()}" for x in ("E4M3FN", "E5M2", "E4M3FNUZ", "E5M2FNUZ", "E8M0FNU")},
}
float_limits: Any = ml_dtypes.finfo
"""`numpy.finfo`, for all of these types."""
Array: TypeAlias = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Element:
    """A scalar type."""

    name: str

    @cached_property
    def width(self) -> int | None:
        """An integer type's bits."""
        match = re.fullmatch(r"[su]?i(\d+)", self.name)
        return int(match[1]) if match else 64 if self.name == "index" else None

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if self.name in _FLOATS:
            return np.dtype(_FLOATS[self.name])
        if not self.width or self.width > 64:
            raise CannotRun(f"values of type {self.name} can't be passed in or out")
        size = next(size for size in (1, 2, 4, 8) if self.width <= 8 * size)
        return np.dtype(f"u{size}" if self.name.startswith("u") or self.width == 1 else f"i{size}")

    def cast(self, values: object) -> Array:
        """A new array of this type. Integers wrap around, also where their storage has spare bits."""
        array = np.asarray(values).astype(self.dtype, order="C")
        if self.width and (spare := 8 * self.dtype.itemsize - self.width):
            array <<= spare
            array >>= spare
        return array


@dataclass(frozen=True)
class ValueType:
    """The type of an argument, a result or a global. None stands for a size known only when run."""

    text: str
    kind: str
    """One of "scalar", "tensor", "memref" and "vector"."""
    element: Element
    shape: tuple[int | None, ...] = ()
    strides: tuple[int | None, ...] | None = None
    """A memref's strides, unless its rows simply follow each other."""
    offset: int | None = 0

    @classmethod
    def of(cls, type_: Type) -> "ValueType":
        ir, text = ir_of(type_), str(type_)
        shaped = isinstance(type_, ir.RankedTensorType | ir.MemRefType | ir.VectorType)
        element = Element(str(element_type(type_)) if shaped else text)
        element.dtype  # noqa: B018 (refuses what has no NumPy form)
        plain = cls(text, text.partition("<")[0] if shaped else "scalar", element, shape_of(type_) or ())
        identity = ir.AffineMap.get_identity(len(plain.shape), type_.context)
        if not isinstance(type_, ir.MemRefType) or type_.layout == ir.AffineMapAttr.get(identity):
            return plain
        try:
            strides, offset = type_.get_strides_and_offset()
        except RuntimeError:
            raise CannotRun(f"the layout of {text} has no strides") from None
        offset, *strides = (None if size == _DYNAMIC else size for size in (offset, *strides))
        return replace(plain, strides=tuple(strides), offset=offset)

    def fits(self, shape: Shape) -> bool:
        if shape == self.shape or len(shape) != len(self.shape):
            return shape == self.shape
        return all(size in (None, given) for size, given in zip(self.shape, shape, strict=True))

    def spelled(self, container: str, shape: Shape | None = None) -> str:
        """The plain tensor or memref type with these elements."""
        sizes = "".join(f"{'?' if size is None else size}x" for size in shape or self.shape)
        return f"{container}<{sizes}{self.element.name}>"

    @property
    def least_size(self) -> int:
        return math.prod(1 if size is None else size for size in self.shape)


def is_float(array: Array) -> bool:
    return array.dtype.kind not in "iub"


def widen(array: Array) -> Array:
    """Floats in a type that NumPy computes with, without loss. Integers stay."""
    if array.dtype.kind in "iuc" or array.dtype in (np.float32, np.float64):
        return array
    return array.astype(np.float32)


def unequal(old: Array, new: Array) -> Array:
    """Where two arrays of one shape differ at all. The two zeros differ, but all NaNs are alike."""
    old, new = widen(old), widen(new)
    if old.dtype.kind == "c":
        return np.asarray(unequal(old.real, new.real) | unequal(old.imag, new.imag))
    if old.dtype.kind != "f":
        return np.asarray(old != new)
    bits = f"u{old.itemsize}"
    return np.asarray((old.view(bits) != new.view(bits)) & ~(np.isnan(old) & np.isnan(new)))


def distance(old: Array, new: Array) -> Array:
    """How far apart floats are: infinitely, if just one of them is infinite or NaN."""
    gap = np.abs(widen(old) - widen(new))
    return np.where(unequal(old, new), np.where(np.isnan(gap), np.inf, gap), 0)


def beyond(old: Array, new: Array, tolerance: float, typical: float) -> Array:
    """Where floats differ by more than the tolerance.

    A sum that cancels to nearly zero keeps the rounding error of its terms. So an element's error is measured
    against its own size plus the typical size of its output, never against a fixed unit that would swallow
    an output of small numbers whole.
    """
    gap = distance(old, new)
    return np.asarray(np.isinf(gap) | (gap > tolerance * (np.abs(widen(old)) + typical)))


def typical_size(array: Array) -> float:
    """The median magnitude of the finite elements that aren't zero."""
    sizes = np.abs(widen(array)).ravel()
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if sizes.size else 0.0
