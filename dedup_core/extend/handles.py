"""The ops and values that a user's pass sees. They hold ids, and look the real thing up at each use."""

from dataclasses import dataclass

from dedup_core.extend.session import Misuse, Session
from dedup_core.ir import bindings, llvm19, navigate
from dedup_core.ops.semantics import OpInfo, Role
from dedup_core.ops.table import entry, info_of

Number = bool | int | float


@dataclass(frozen=True, order=True, repr=False)
class Op:
    """One operation. Ops can be compared, sorted, and used as keys."""

    id: int
    """Its number in the trace."""
    _session: Session

    @property
    def name(self) -> str:
        """Such as "arith.addi"."""
        return self._session.rewriter.ids.names[self.id]

    @property
    def exists(self) -> bool:
        """False once it has been replaced or erased."""
        return self._session.is_open and self._session.rewriter.op(self.id) is not None

    @property
    def operands(self) -> tuple["Value", ...]:
        return tuple(wrap_value(self._session, value) for value in unwrap_op(self).operands)

    @property
    def results(self) -> tuple["Value", ...]:
        return tuple(Value(self, None, index) for index in range(len(unwrap_op(self).results)))

    @property
    def result(self) -> "Value":
        """The result of an op that has just one."""
        if len(results := self.results) != 1:
            raise Misuse(f"{self} has {len(results)} results, not one. Use op.results.")
        return results[0]

    @property
    def users(self) -> tuple["Op", ...]:
        """The ops that use any of its results."""
        return tuple(sorted({user for result in self.results for user in result.users}))

    @property
    def is_used(self) -> bool:
        return navigate.is_used(unwrap_op(self))

    @property
    def attributes(self) -> dict[str, str]:
        """Its attributes as MLIR writes them, such as {"value": "1 : i32"}."""
        return {name: str(value) for name, value in llvm19.attributes(unwrap_op(self))}

    @property
    def line(self) -> int | None:
        return navigate.line_of(unwrap_op(self))

    @property
    def parent(self) -> "Op | None":
        """The function, loop or other op that it stands in; None at the top of the module."""
        parent = wrap_op(self._session, navigate.parent_of(unwrap_op(self)))
        return parent if parent.id else None

    @property
    def body(self) -> tuple["Op", ...]:
        """The ops that stand directly in it, in order."""
        blocks = navigate.blocks_in(unwrap_op(self))
        return tuple(wrap_op(self._session, op) for block in blocks for op in navigate.ops_in(block))

    @property
    def arguments(self) -> tuple["Value", ...]:
        """The arguments of its first block: a function's parameters, or a loop's variables."""
        blocks = navigate.blocks_in(unwrap_op(self))
        return tuple(Value(self, 0, index) for index in range(len(blocks[0].arguments))) if blocks else ()

    @property
    def info(self) -> OpInfo:
        """What the op table says about it."""
        return info_of(unwrap_op(self))

    @property
    def is_pure(self) -> bool:
        """Whether all it does, with the ops in it and the functions it calls, is compute its results."""
        return self._session.is_pure(unwrap_op(self))

    @property
    def fingerprint(self) -> int:
        """Equal for two ops that differ in nothing but their operands."""
        return self._session.fingerprint(unwrap_op(self))

    def can_use(self, value: "Value") -> bool:
        """Whether a value is available here: defined on every path to this op, and in its scope."""
        return self._session.scopes.why_hidden(unwrap_value(value, self._session), unwrap_op(self)) is None

    def __repr__(self) -> str:
        line = navigate.line_of(self._session.rewriter.ids[self.id]) if self.exists else None
        return f"<{self.name}>" if line is None else f"<{self.name} on line {line}>"


@dataclass(frozen=True, repr=False)
class Value:
    """A result of an op, or an argument of a block. Values can be compared, sorted, and used as keys."""

    _owner: Op
    _block: int | None
    """For an argument, which of the owner's blocks has it."""
    _index: int

    @property
    def type(self) -> str:
        """Such as "i32" or "tensor<4xf32>"."""
        return str(unwrap_value(self).type)

    @property
    def producer(self) -> Op | None:
        """The op whose result it is, or None for an argument."""
        unwrap_value(self)
        return self._owner if self._block is None else None

    @property
    def users(self) -> tuple[Op, ...]:
        return tuple(sorted({wrap_op(self._owner._session, op) for op in navigate.users(unwrap_value(self))}))

    @property
    def constant(self) -> Number | None:
        """The number that it is known to be, or that fills the whole of a constant tensor; else None."""
        op = navigate.producer(unwrap_value(self))
        if op is None or entry(op.name).role is not Role.CONSTANT:
            return None
        data = dict(llvm19.attributes(op))
        value = data.get("value", data.get("values"))
        if getattr(value, "is_splat", False):
            value = value.get_splat_value()  # type: ignore[union-attr]
        number = getattr(value, "value", None)
        return number if isinstance(number, Number) else None

    def __lt__(self, other: "Value") -> bool:
        return self._position < other._position

    def __repr__(self) -> str:
        kind = "result" if self._block is None else "argument"
        return f"<{kind} {self._index} of {repr(self._owner)[1:-1]}>"

    @property
    def _position(self) -> tuple[int, int, int]:
        return self._owner.id, -1 if self._block is None else self._block, self._index


def wrap_op(session: Session, op: bindings.Op) -> Op:
    return Op(session.rewriter.id(op), session)


def wrap_value(session: Session, value: bindings.Value) -> Value:
    owner = navigate.owner_of(value)
    if navigate.producer(value) is not None:
        return Value(wrap_op(session, owner), None, navigate.result_number(value))
    block = navigate.blocks_in(owner).index(navigate.argument_block(value))
    return Value(wrap_op(session, owner), block, navigate.argument_number(value))


def unwrap_op(op: object, session: Session | None = None) -> bindings.Op:
    """The real op, once it is certain that it exists, and in this `session` if one is given."""
    if not isinstance(op, Op):
        advice = " The op that makes a value is value.producer." if isinstance(op, Value) else ""
        raise Misuse(f"An op is needed here, not {op!r}.{advice}")
    op._session.check()
    if session is not None and op._session is not session:
        raise Misuse(f"This {op.name} belongs to another run.")
    real = op._session.rewriter.op(op.id)
    if real is None:
        raise Misuse(
            f"This {op.name} has been replaced or erased. Read what you need from an op before it goes, "
            "or ask op.exists."
        )
    return real


def unwrap_value(value: object, session: Session | None = None) -> bindings.Value:
    if not isinstance(value, Value):
        advice = " The value that an op makes is op.result." if isinstance(value, Op) else ""
        raise Misuse(f"A value is needed here, not {value!r}.{advice}")
    owner = unwrap_op(value._owner, session)
    values = owner.results if value._block is None else navigate.blocks_in(owner)[value._block].arguments
    real: bindings.Value = values[value._index]
    return real
