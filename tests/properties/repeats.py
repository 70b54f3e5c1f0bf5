"""Programs that do one computation two or three times, packaged differently and often with one change.

A computation is a small tree whose values all have one type. `_Packer` rearranges a copy without changing
what it computes, `_changes` alters one place in it, and a printer spells the tree in `scf` or StableHLO.
"""

from itertools import count
from typing import NamedTuple

from tests.properties.repeats_printers import HloPrinter, ScfPrinter


class Block(NamedTuple):
    arguments: tuple
    steps: tuple
    results: tuple


class Step(NamedTuple):
    """A loop's first operand may bound it and the others are carried. Its body also gets the counter."""

    kind: str
    results: tuple
    operands: tuple = ()
    detail: object = None
    blocks: tuple = ()


class Trips(NamedTuple):
    lower: int
    upper: int | None
    """None takes it from the first operand."""
    step: int
    stops_early: bool
    """In StableHLO, the condition also reads the first carried value."""


_OPERATORS = ("add", "subtract", "subtract", "multiply", "xor")
_PREDICATES = ("lt", "ge", "ne")
CHANGES = (
    *("lower", "upper", "step", "operand of loop", "start for carried", "passed on", "outer counter"),
    *("results", "swapped", "constant", "predicate", "arms", "store"),
)


def _captured(steps, results=()):
    """The values from outside that some steps use, in order."""
    used, defined = [], set()
    for step in steps:
        used += step.operands
        for block in step.blocks if step.kind != "call" else ():
            used += [name for name in _captured(block.steps, block.results) if name not in block.arguments]
        defined.update(step.results)
    return [name for name in dict.fromkeys([*used, *results]) if name not in defined]


def _renamed(block, names, fresh=None):
    """A block with other names for its operands and, given `fresh`, for all that it defines."""

    def define(old):
        names.update({name: fresh() for name in old if fresh})
        return use(old)

    def use(old):
        return tuple(names.get(name, name) for name in old)

    arguments, steps = define(block.arguments), []
    for step in block.steps:
        inner = [each if step.kind == "call" else _renamed(each, names, fresh) for each in step.blocks]
        steps.append(Step(step.kind, define(step.results), use(step.operands), step.detail, tuple(inner)))
    return Block(arguments, tuple(steps), use(block.results))


class _Drawer:
    def __init__(self, random, effects, branches):
        self.random, self.effects = random, effects
        self.nesting = ["loop", "loop", "call", *["branch"] * branches]
        self.numbers, self.helpers = count(), []

    def name(self):
        return f"%v{next(self.numbers)}"

    def names(self, number):
        return tuple(self.name() for _ in range(number))

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, scope, number=1):
        return tuple(self.random.choice(self.random.choice([scope, scope[-2:]])) for _ in range(number))

    def shuffled(self, items):
        return tuple(self.random.sample(list(items), len(items)))

    def step(self, kind, *operands, detail=None):
        return Step(kind, self.names(kind != "store"), operands, detail)

    def block(self, scope, arguments, results, depth, first=None):
        """Each value flows into a result, so that no work is dead and a wrong value shows."""
        scope, steps = [*scope, *arguments], []
        for position in range(self.random.randint(1, 2)):
            steps += self.statement(scope, depth, None if position else first)
            scope += steps[-1].results
        steps.append(self.step("product", *self.pick(scope, 2)))
        unused = [*arguments, *(name for step in steps for name in step.results)]
        unused = [name for name in unused if not any(name in _captured([step]) for step in steps)]
        outputs = [unused.pop(), *self.pick(scope, results - 1)]
        for name in unused:
            slot = self.random.randrange(results)
            steps.append(self.step("binary", outputs[slot], name, detail="subtract"))
            outputs[slot] = steps[-1].results[0]
        return Block(arguments, tuple(steps), tuple(outputs))

    def statement(self, scope, depth, kind=None):
        kinds = ["binary", "product", "constant", "divide", *self.effects]
        kind = kind or self.random.choice(kinds + self.nesting * (depth < 2))
        left, right = self.pick(scope, 2)
        width = self.random.randint(1, 2)
        match kind:
            case "loop":
                return [self.loop(scope, width + self.chance(0.3), depth)]
            case "branch":
                arms = tuple(self.block(scope, (), width, depth + 1) for _ in range(2))
                return [Step(kind, self.names(width), (left, right), self.random.choice(_PREDICATES), arms)]
            case "call":
                if not self.helpers or self.chance(0.4):
                    self.helpers.append(self.block([], self.names(2), width, depth + 1))
                helper = self.random.choice(self.helpers)
                return [Step(kind, self.names(len(helper.results)), (left, right), "call", (helper,))]
            case "constant":
                constant = self.step(kind, detail=self.random.randint(1, 3))
                return [constant, self.step("binary", left, *constant.results, detail="add")]
            case "divide":
                return self.guarded_division(left, right)
            case "load":
                return [self.step(kind)]
            case "store" | "barrier":
                return [self.step(kind, left)]
        return [self.step(kind, left, right, detail=self.random.choice(_OPERATORS))]

    def loop(self, scope, width, depth):
        upper = self.random.choice([2, 3, 3, None])
        trips = Trips(0, upper, self.random.choice([1, 1, 2]), self.chance(0.2))
        body = self.block(scope, self.names(1 + width), width, depth + 1)
        return Step("loop", self.names(width), self.pick(scope, 1 + width), trips, (body,))

    def guarded_division(self, left, right):
        three, zero = self.step("constant", detail=3), self.step("constant", detail=0)
        divisor = self.step("binary", right, *three.results, detail="and")
        quotient = self.step("binary", left, *divisor.results, detail="divide")
        arms = Block((), (quotient,), quotient.results), Block((), (), (left,))
        return [
            three,
            zero,
            divisor,
            Step("branch", self.names(1), divisor.results + zero.results, "ne", arms),
        ]


class _Packer:
    """Each method also returns extra values, which only this copy computes and the program must return."""

    def __init__(self, drawer, calls, hoists):
        self.draw, self.calls, self.hoists = drawer, calls, hoists

    def block(self, block, outside=()):
        """An extra carried value may start from one in `outside`, so that a loop depends on another."""
        draw, steps, extras = self.draw, [], []
        for step in block.steps:
            if step.kind == "loop":
                new, more = self.loop(step, outside)
            elif step.blocks and draw.chance(0.5):
                new, more = self.call(step) if step.kind == "call" else self.branch(step, outside)
            else:
                new, more = [step], []
            steps += new
            extras += more
        if steps and draw.chance(0.25):
            known = _captured(steps) + [name for step in steps for name in step.results]
            steps.append(draw.step("binary", *draw.pick(known, 2), detail="subtract"))
            extras += steps[-1].results
        while steps and draw.chance(0.35):
            steps = self.outline(steps, [*block.results, *extras])
        return block._replace(steps=tuple(steps)), extras

    def outline(self, steps, needed):
        """Move a run of steps into a callee, with its arguments and results in any order."""
        draw = self.draw
        start, stop = sorted(draw.random.sample(range(len(steps) + 1), 2))
        start, stop = (0, len(steps)) if draw.chance(0.4) else (start, stop)
        inside, later = steps[start:stop], _captured(steps[stop:], needed)
        defined = [name for step in inside for name in step.results]
        results = draw.shuffled([name for name in defined if name in later or draw.chance(0.15)])
        operands = draw.shuffled(_captured(inside))
        if not results:
            return steps
        callee = _renamed(Block(operands, tuple(inside), results), {}, draw.name)
        call = Step("call", results, operands, draw.random.choice(self.calls), (callee,))
        return [*steps[:start], call, *steps[stop:]]

    def call(self, step):
        callee, extras = self.block(step.blocks[0])
        names = self.draw.names(len(extras))
        callee = callee._replace(results=(*extras, *callee.results))
        return [step._replace(results=names + step.results, blocks=(callee,))], list(names)

    def branch(self, step, outside):
        (first, mine), (second, theirs) = (self.block(arm, outside) for arm in step.blocks)
        names, filler = self.draw.names(len(mine) + len(theirs)), step.operands[:1]
        first = first._replace(results=(*mine, *filler * len(theirs), *first.results))
        second = second._replace(results=(*filler * len(mine), *theirs, *second.results))
        return [step._replace(results=names + step.results, blocks=(first, second))], list(names)

    def loop(self, step, outside):
        draw, body, before = self.draw, step.blocks[0], []
        if draw.chance(0.4):
            before, body = self.hoist(body)
        body, extras = self.block(body, outside)
        counter, *arguments = body.arguments
        carried = list(zip(step.results, step.operands[1:], arguments, body.results, strict=True))
        steps, names = list(body.steps), []
        for extra in extras + list(draw.pick(body.arguments, draw.chance(0.3))):
            result, total = draw.names(2)
            steps.append(draw.step("binary", extra, total, detail="subtract"))
            start = outside[-1:] if outside and draw.chance(0.5) else draw.pick(step.operands)
            carried.append((result, *start, total, *steps[-1].results))
            names.append(result)
        passed = [name for name in _captured(steps) if name not in (counter, *(each[2] for each in carried))]
        passed = {name: draw.name() for name in passed if draw.chance(0.4)}
        carried += [(draw.name(), name, argument, argument) for name, argument in passed.items()]
        carried = (
            carried[:1] + list(draw.shuffled(carried[1:]))
            if step.detail.stops_early
            else draw.shuffled(carried)
        )
        results, starts, arguments, yielded = zip(*carried, strict=True)
        body = _renamed(Block((counter, *arguments), tuple(steps), yielded), passed)
        return [*before, Step("loop", results, (step.operands[0], *starts), step.detail, (body,))], names

    def hoist(self, body):
        varying, hoisted, left = set(body.arguments), [], []
        for step in body.steps:
            if step.kind in self.hoists and varying.isdisjoint(step.operands):
                hoisted.append(step)
            else:
                left.append(step)
                varying.update(step.results)
        return hoisted, body._replace(steps=tuple(left))


def _variants(block, scope, draw):
    """Blocks that differ from this one in one place, each with a name for the kind of change."""
    scope = [*scope, *block.arguments]
    for position, step in enumerate(block.steps):
        for change, new in _step_variants(step, scope, draw):
            yield change, block._replace(steps=(*block.steps[:position], *new, *block.steps[position + 1 :]))
        scope = [*scope, *step.results]
    if len(set(block.results)) > 1:
        yield "results", block._replace(results=block.results[1:] + block.results[:1])
    if len(block.arguments) > 1:
        other = draw.random.choice(block.arguments[:-1])
        yield "passed on", block._replace(results=(*block.results[:-1], other))


def _step_variants(step, scope, draw):
    if step.detail in ("and", "divide") or (step.kind, step.detail) == ("constant", 0):
        return  # A division stays guarded.
    if step.operands and (step.kind, step.detail) != ("branch", "ne"):
        operands = list(step.operands)
        operands[draw.random.randrange(len(operands))] = draw.random.choice(scope)
        yield f"operand of {step.kind}", [step._replace(operands=tuple(operands))]
        yield "swapped", [step._replace(operands=step.operands[::-1])]
    if step.kind == "constant":
        yield "constant", [step._replace(detail=step.detail + 1)]
    if step.kind == "branch" and step.detail != "ne":
        yield "predicate", [step._replace(detail="lt" if step.detail == "ge" else "ge")]
        yield "arms", [step._replace(blocks=step.blocks[::-1])]
    if step.kind == "loop":
        trips, (body,) = step.detail, step.blocks
        for field, value in zip(Trips._fields, (1, 4, trips.step + 1, not trips.stops_early), strict=True):
            yield field, [step._replace(detail=trips._replace(**{field: value}))]
        for variant in _with_outer_counter(body):
            yield "outer counter", [step._replace(blocks=(variant,))]
        for start, argument in zip(step.operands[1:], body.arguments[1:], strict=True):
            yield "start for carried", [_reading(step, argument, start)]
    if "store" in draw.effects and scope:
        yield "store", [draw.step("store", *draw.pick(scope)), step]
    for index, block in enumerate(step.blocks):
        for change, new in _variants(block, [] if step.kind == "call" else scope, draw):
            yield change, [step._replace(blocks=(*step.blocks[:index], new, *step.blocks[index + 1 :]))]


def _reading(loop, argument, instead):
    """A loop whose body reads another value in place of one of its arguments."""
    [body] = loop.blocks
    return loop._replace(blocks=(_renamed(body, {argument: instead})._replace(arguments=body.arguments),))


def _with_outer_counter(body):
    for inner in body.steps:
        if inner.kind == "loop":
            confused = _reading(inner, inner.blocks[0].arguments[0], body.arguments[0])
            yield body._replace(steps=tuple(confused if step is inner else step for step in body.steps))


def _changes(block, draw):
    """A variant for each kind of change that the block has a place for."""
    kinds = {}
    for change, variant in _variants(block._replace(arguments=()), block.arguments, draw):
        kinds.setdefault(change, []).append(variant._replace(arguments=block.arguments))
    return {change: draw.random.choice(variants) for change, variants in kinds.items()}


def _instance(block, inputs, draw):
    return _renamed(block._replace(arguments=()), dict(zip(block.arguments, inputs, strict=True)), draw.name)


def _program(random, printer, copies=None):
    """With `copies`, that many do the same float work, and nothing stands in the way of sharing it.

    That rules out branches, since two that each have results of their own are not merged.
    """
    exact = copies is not None
    draw = _Drawer(
        random, printer.EFFECTS if not exact and random.random() < 0.35 else (), branches=not exact
    )
    packer = _Packer(draw, printer.CALLS, ("constant", "binary") + ("product",) * (not exact))
    arguments, steps, outputs = draw.names(3), [], []
    original = draw.block([], draw.names(3), 2, 0, random.choice(["loop", *draw.nesting]))
    for _ in range(copies or random.choice([2, 2, 3])):
        copy = original
        if not exact and draw.chance(0.4):
            copy = random.choice(list(_changes(original, draw).values()))
        inputs = list(arguments)
        if outputs and not exact and draw.chance(0.1):
            inputs[random.randrange(3)] = random.choice(outputs)
        copy = _instance(copy, inputs, draw)
        if not exact and draw.chance(0.25):
            copy = _enclosed(copy, arguments, draw)
        copy, extras = packer.block(copy, () if exact else outputs)
        user = draw.step("binary", *draw.pick([*copy.results, *extras], 2), detail="add")
        steps += [*copy.steps, user]
        outputs += [*copy.results, *extras, *user.results]
        if draw.effects and draw.chance(0.5):
            steps += draw.statement(list(copy.results), 0, random.choice(draw.effects))
            outputs += steps[-1].results
    return printer().module(Block(arguments, tuple(steps), tuple(outputs)))


def _enclosed(copy, arguments, draw):
    """The copy in one arm of a branch, or in a loop that carries one of its inputs."""
    results = draw.names(2)
    if draw.chance(0.6):
        arms = draw.shuffled([copy, Block((), (), arguments[:2])])
        return Block((), (Step("branch", results, arguments[:2], "lt", arms),), results)
    counter, *carried = draw.names(3)
    body = _renamed(copy, {arguments[0]: carried[0]} if draw.chance(0.5) else {})
    body = body._replace(arguments=(counter, *carried))
    trips = Trips(0, draw.random.choice([0, 2, None]), 1, False)
    return Block((), (Step("loop", results, (arguments[2], *arguments[:2]), trips, (body,)),), results)


def scf_repeats(random, copies=None):
    return _program(random, ScfPrinter, copies)


def near_miss(change, random):
    """A loop and a copy with one kind of change, and no packaging that would keep them apart anyway."""
    while True:
        draw = _Drawer(random, ("store",) * (change == "store"), branches=True)
        arguments = draw.names(3)
        loop = draw.loop(list(arguments), 2, 0)
        original = Block(arguments, (loop,), loop.results)
        if changed := _changes(original, draw).get(change):
            break
    first, second = (_instance(copy, arguments, draw) for copy in draw.shuffled([original, changed]))
    return ScfPrinter().module(Block(arguments, first.steps + second.steps, first.results + second.results))


def stablehlo_repeats(random, copies=None):
    return _program(random, HloPrinter, copies)
