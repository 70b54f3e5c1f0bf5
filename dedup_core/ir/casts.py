"""Let the bindings hand out every attribute.

They turn each attribute into its most specific class, and have none for complex tensor data or for an
`array<f16>`. Merely listing the attributes of such an op raises an error, or aborts the process. The
casters here fall back on a general class. They are slower, so they go in only once a text needs them.
"""

import re
from functools import cache

from dedup_core.ir.bindings import Attribute, Build

_ARRAY_CLASSES = {"i1": "Bool"} | {name: name.upper() for name in ("i8", "i16", "i32", "i64", "f32", "f64")}
_ODD_ARRAY = re.compile(rf"array<(?!\s*+(?:{'|'.join(_ARRAY_CLASSES)})\s*+[:>])")


def allow_attributes_of(code: str, build: Build) -> None:
    if "complex" in code or _ODD_ARRAY.search(code):
        allow_all_attributes(build)


@cache
def allow_all_attributes(build: Build) -> None:
    ir, native, context = build.ir, build.load("_mlir_libs._mlir"), build.new_context()

    def elements(attribute: Attribute) -> object:
        element = ir.ShapedType(attribute.type).element_type
        if isinstance(element, ir.IntegerType | ir.IndexType):
            return ir.DenseIntElementsAttr(attribute)
        is_float = isinstance(element, ir.FloatType)
        return ir.DenseFPElementsAttr(attribute) if is_float else ir.DenseElementsAttr(attribute)

    def array(attribute: Attribute) -> object:
        kind = _ARRAY_CLASSES.get(re.split("[<:>]", str(attribute), maxsplit=2)[1])
        return getattr(ir, f"Dense{kind}ArrayAttr")(attribute) if kind else attribute

    for example, caster in (("dense<0> : tensor<i1>", elements), ("array<i1>", array)):
        native.register_type_caster(ir.Attribute.parse(example, context).typeid, replace=True)(caster)
