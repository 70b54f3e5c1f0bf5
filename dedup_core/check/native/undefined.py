"""Makes what MLIR leaves undefined visible, and the same on every run.

Undefined behaviour becomes a failed assertion (`guards`), an undefined value becomes the trial's poison value
(`poison`), and uninitialised memory holds the trial's filling.
"""

from dedup_core.check.native.editor import Editor, build, element_of, from_word, ir, like, replace, require
from dedup_core.check.native.guards import ALLOCATIONS, UNDEFINED, guard, place_of
from dedup_core.check.native.poison import mark_poison
from dedup_core.ir.bindings import Op, Type, Value


def define(op: Op, editor: Editor) -> None:
    """Instrument one op, which may be erased."""
    name = op.name
    guard(op, editor)
    if name in ALLOCATIONS or name == "llvm.alloca":
        _fill(op, editor)
    elif name == "memref.dealloc":  # The arena frees nothing, but a later load must not find the old data.
        if isinstance(op.operands[0].type, ir.MemRefType):
            _fill_buffer(op.operands[0], _poison(element_of(op.operands[0].type), "false", editor))
        op.erase()
    elif name == "ub.unreachable":
        never = build("arith.constant", [], [ir.IntegerType.get_signless(1)], value=ir.BoolAttr.get(False))
        require(never.result, f"{UNDEFINED}gets to a ub.unreachable{place_of(op)}")
        leave(op.parent)
        op.erase()
    elif name == "ub.poison" and not isinstance(op.result.type, ir.RankedTensorType):
        replace(op, [_poison(op.result.type, "true", editor)])
    elif name in ("arith.maxnumf", "arith.minnumf"):
        _order_zeros(op, editor)
    elif name.startswith(("arith.", "math.", "index.", "llvm.", "complex.")) and len(op.results) == 1:
        mark_poison(op, editor)


def leave(owner: Op) -> None:
    """End a block that no run gets through, with values of the types that the op around it gives."""
    if owner.name == "func.func":
        build("func.return", [_placeholder(each) for each in owner.attributes["function_type"].value.results])
    else:
        build("scf.yield", [_placeholder(value.type) for value in owner.results])


def _placeholder(type_: Type) -> Value:
    if not isinstance(type_, ir.RankedTensorType):
        return build("ub.poison", [], [type_]).result
    sizes = [_placeholder(ir.IndexType.get()) for size in type_.shape if size < 0]
    return build("tensor.empty", sizes, [type_]).result


def _fill(op: Op, editor: Editor) -> None:
    type_ = op.result.type
    if op.name == "bufferization.alloc_tensor" and any(value.type == type_ for value in op.operands):
        return  # It is a copy.
    element = op.attributes["elem_type"].value if op.name == "llvm.alloca" else type_.element_type
    if isinstance(element, ir.MemRefType):
        return
    body = f"%word = llvm.call @filling() : () -> i64\n{from_word('%r0', '%word', element)}"
    (value,) = editor.call([], [element], body)
    if isinstance(type_, ir.RankedTensorType):
        replace(op, build("tensor.splat", [value, *op.operands], [type_]).results)
        return
    with ir.InsertionPoint.after(op):
        if op.name == "llvm.alloca":
            build("llvm.store", [value, op.result])
        else:
            _fill_buffer(op.result, value)


def _fill_buffer(buffer: Value, value: Value) -> None:
    sizes = {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 1])}
    fill = ir.Operation.create("linalg.fill", [], [value, buffer], sizes, regions=1)
    body = fill.regions[0].blocks.append(value.type, value.type)
    with ir.InsertionPoint(body):
        build("linalg.yield", [body.arguments[0]])


def _poison(type_: Type, made: str, editor: Editor) -> Value:
    body = f"""%made = arith.constant {made}
        %word = llvm.call @poison(%made) : (i1) -> i64
        {from_word("%r0", "%word", type_)}"""
    return editor.call([], [type_], body)[0]


def _order_zeros(op: Op, editor: Editor) -> None:
    """`maxnumf` may return either zero. Always taking the same one keeps it commutative."""
    type_, flags = op.result.type, like(op.result.type, "i1")
    body = f"""%both = {op.name.replace("numf", "imumf")} %a0, %a1 : {type_}
        %nan0 = arith.cmpf uno, %a0, %a0 : {type_}
        %nan1 = arith.cmpf uno, %a1, %a1 : {type_}
        %other = arith.select %nan1, %a0, %both : {flags}, {type_}
        %r0 = arith.select %nan0, %a1, %other : {flags}, {type_}"""
    replace(op, editor.call(list(op.operands), [type_], body))
