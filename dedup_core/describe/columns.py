"""The snapshot of a live module. Each column is one comprehension, since a model has 100,000 ops."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import accumulate, count
from typing import TypeVar

from dedup_core.analysis.reducers import same_reducers
from dedup_core.analysis.symbols import Symbols, is_private, symbol_name
from dedup_core.describe.source import source_of
from dedup_core.ir import bindings, types
from dedup_core.ir.bindings import Block, Op, Value
from dedup_core.ir.ids import Ids
from dedup_core.ir.program import Program
from dedup_core.model.collector import collector_paused
from dedup_core.model.kinds import Kind, Regions, Role, Type
from dedup_core.model.snapshot import BlockRow, Snapshot, Source
from dedup_core.ops.facts import contraction_reader, subject_reader, trips_reader
from dedup_core.ops.kinds import kind_of
from dedup_core.ops.table import entry, info_of

Fact = TypeVar("Fact")


@collector_paused()
def snapshot(
    ids: Ids, program: Program, earlier: Snapshot | None = None, *, share_reducers: bool = False
) -> Snapshot:
    """`earlier` is the snapshot of the input. Without it, `ids` must be as they were parsed from `program`.

    `share_reducers` says that identical reducers count as one.
    """
    return with_source(ids, earlier.source if earlier else source_of(ids, program), share_reducers)


def with_source(ids: Ids, source: Source, share_reducers: bool = False) -> Snapshot:
    ops, (kinds, by_kind) = ids.ops, _kinds(ids)

    def column(reader_of: Callable[[Kind], Callable[[Op], Fact | None] | None]) -> dict[int, Fact]:
        readers = ((reader_of(kind), numbers) for kind, numbers in by_kind.items())
        facts = ((number, read(ops[number])) for read, numbers in readers if read for number in numbers)
        return {number: fact for number, fact in facts if fact is not None}

    results = [() if op is None else op.results for op in ops]
    first_results = list(accumulate(map(len, results), initial=0))
    values = [value for each in results for value in each]
    regions = {n: len(op.regions) for n, op in enumerate(ops) if ids.has_regions[n] and op is not None}
    blocks = _blocks(ids, regions, values)
    number_of = dict(zip(map(hash, values), count())).__getitem__  # A value's hash stands for its address.
    symbols = Symbols(ids)

    def callee(call: Op) -> tuple[int] | None:
        return None if (function := symbols.callee(call)) is None else (ids.number[function],)

    def successors(op: Op) -> tuple[int, ...] | None:
        return tuple(blocks[block][0] for block in op.successors) if len(op.successors) else None

    def may_be_symbol(kind: Kind) -> bool:
        first = by_kind[kind][0]
        return kind.opaque or not (kind.terminator or len(results[first]))

    with_reducers = sorted(n for kind in by_kind if kind.regions is Regions.REDUCER for n in by_kind[kind])
    functions = (n for kind in by_kind if kind.role is Role.FUNCTION for n in by_kind[kind])
    return Snapshot(
        "mlir",
        source,
        kinds,
        operands=[() if op is None else tuple(map(number_of, map(hash, op.operands))) for op in ops],
        first_results=first_results,
        types=list(map(cache(_type), [value.type for value in values])),
        blocks=[row for _, row in blocks.values()],
        regions=regions,
        symbols=column(lambda kind: symbol_name if may_be_symbol(kind) else None),
        private={number for number in functions if is_private(ops[number])},
        callees=column(lambda kind: callee if kind.role is Role.CALL else None),
        subjects=column(subject_reader),
        trips=column(trips_reader),
        contracted=column(contraction_reader),
        reducers=same_reducers(ids) if share_reducers else [[number] for number in with_reducers],
        successors=column(lambda kind: successors if kind.terminator or kind.opaque else None),
    )


def _kinds(ids: Ids) -> tuple[list[Kind], dict[Kind, list[int]]]:
    """Each op's kind, and the ops of each kind that exist."""
    by_name, by_kind = defaultdict(list), defaultdict[Kind, list[int]](list)
    for number, name in enumerate(ids.names):
        by_name[name].append(number)
    interned = cache(kind_of)
    usual = {name: interned(name, entry(name)) for name in by_name}
    kinds = list(map(usual.__getitem__, ids.names))
    for name, numbers in by_name.items():
        existing = [number for number in numbers if ids.ops[number] is not None]
        if entry(name).refine is not None:
            for number in existing:
                kinds[number] = interned(name, info_of(ids.ops[number]))
                by_kind[kinds[number]].append(number)
        elif existing:
            by_kind[usual[name]] = existing
    return kinds, by_kind


def _blocks(ids: Ids, regions: dict[int, int], values: list[Value]) -> dict[Block, tuple[int, BlockRow]]:
    """The number and the row of each block. Its arguments are added to `values`."""
    blocks: dict[Block, tuple[int, BlockRow]] = {}
    for owner in regions:
        op: Op = ids.ops[owner]
        for region in op.regions:
            for block in region.blocks:
                first = len(values)
                values += block.arguments
                blocks[block] = len(blocks), BlockRow(owner, range(first, len(values)), ids.in_block(block))
    return blocks


def _type(live: bindings.Type) -> Type:
    element, shape = str(types.element_type(live)), types.shape_of(live)
    return Type(str(live), element, shape, types.byte_size(live), types.is_tensor(live), types.is_float(live))
