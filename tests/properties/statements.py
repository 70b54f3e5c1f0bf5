"""Kinds of statement in the upstream dialects. None has undefined behaviour, and every loop ends."""

from tests.properties.writer import nesting

CONSTANTS = """%zero = arith.constant 0 : i32
%one = arith.constant 1 : i32
%prime = arith.constant 31 : i32
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c2 = arith.constant 2 : index"""

TABLE = "tensor<2xi32>"
RESOURCES = """{-# dialect_resources: { builtin: {
  first: "0x040000000100000002000000", same: "0x040000000100000002000000", other: "0x040000000100000003000000"
} } #-}"""

# Arithmetic


def integer(w):
    op = w.random.choice(["addi", "addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minui"])
    w.emit(f"arith.{op} {w.pick('i32')}, {w.pick('i32')} : i32", "i32")


def promise(w):
    """An op that may give poison, whose result is dropped, beside the plain op."""
    operands = f"{w.pick('i32')}, {w.pick('i32')}"
    flagged = w.emit(f"arith.addi {operands} overflow<nsw> : i32", "i32", visible=False)
    plain = w.emit(f"arith.addi {operands} : i32", "i32")
    never = w.emit(f"arith.cmpi ne, {plain}, {plain} : i32", "i1", visible=False)
    w.emit(f"arith.select {never}, {flagged}, {plain} : i32", "i32")


def division(w):
    """It is defined only inside its branch."""
    dividend, divisor = w.pick("i32"), w.pick("i32")
    safe = w.emit(f"arith.cmpi ult, %zero, {divisor} : i32", "i1", visible=False)
    quotient = w.name()
    text = f"{quotient} = arith.{w.random.choice(['divui', 'remui'])} {dividend}, {divisor} : i32"
    w.lines.append(
        f"{w.declare('i32')} = scf.if {safe} -> i32 {{\n{text}\nscf.yield {quotient} : i32\n}} "
        "else {\nscf.yield %one : i32\n}"
    )


def floating(w):
    if w.chance(0.25):
        w.emit(f"math.{w.random.choice(['absf', 'tanh', 'floor'])} {w.pick('f32')} : f32", "f32")
    else:
        op = w.random.choice(["addf", "subf", "mulf", "divf", "maximumf", "minnumf"])
        w.emit(f"arith.{op} {w.pick('f32')}, {w.pick('f32')} : f32", "f32")


_SPECIAL = ("0.0", "-0.0", "1.0", "0x7F800000", "0xFF800000", "0x7FC00000", "0x00000001")


def special_float(w):
    """An op with a zero, an infinity, a NaN or the smallest number there is."""
    constant = w.emit(f"arith.constant {w.random.choice(_SPECIAL)} : f32", "f32")
    op = w.random.choice(["addf", "mulf", "divf", "minimumf", "maximumf"])
    w.emit(f"arith.{op} {w.pick('f32')}, {constant} : f32", "f32")


def other_width(w):
    type_, there, back = w.random.choice([("f64", "extf", "truncf"), ("bf16", "truncf", "extf")])
    left, right = (w.emit(f"arith.{there} {w.pick('f32')} : f32 to {type_}", type_) for _ in "lr")
    result = w.emit(f"arith.{w.random.choice(['addf', 'subf', 'mulf'])} {left}, {right} : {type_}", type_)
    w.emit(f"arith.{back} {result} : {type_} to f32", "f32")


def real_from_integer(w):
    w.emit(f"arith.sitofp {w.pick('i32')} : i32 to f32", "f32")
    special_float(w)


def comparison(w):
    if w.chance(0.6):
        test = w.random.choice(["eq", "ne", "slt", "sge", "ugt"])
        w.emit(f"arith.cmpi {test}, {w.pick('i32')}, {w.pick('i32')} : i32", "i1")
    else:
        test = w.random.choice(["oeq", "une", "one", "ord", "olt", "uge"])
        w.emit(f"arith.cmpf {test}, {w.pick('f32')}, {w.pick('f32')} : f32", "i1")


def choice(w):
    w.emit(f"arith.select {w.pick('i1')}, {w.pick('i32')}, {w.pick('i32')} : i32", "i32")


def literal(w):
    type_, values = w.random.choice([("i32", ["1", "2", "-1"]), ("f32", ["0.0", "-0.0", "1.0"])])
    w.emit(f"arith.constant {w.random.choice(values)} : {type_}", type_)


def table(w):
    data = w.random.choice(["dense_resource<first>", "dense_resource<same>", "dense_resource<other>"])
    w.emit(f"tensor.extract {w.emit(f'arith.constant {data} : {TABLE}', TABLE)}[%c1] : {TABLE}", "i32")


@nesting
def generic(w):
    """A linalg body that captures values from outside."""
    source = w.emit(f"tensor.from_elements {w.pick('i32')}, {w.pick('i32')} : {TABLE}", TABLE)
    result, kinds, same = w.name(), w.kinds, "affine_map<(i) -> (i)>"
    w.emit(f'{result} = linalg.generic {{indexing_maps = [{same}, {same}], iterator_types = ["parallel"]}}')
    with w.nested():
        history, w.history, w.kinds = w.history, [], [integer, comparison, choice]
        element = w.declare("i32")
        w.emit(f"ins({source} : {TABLE}) outs({source} : {TABLE}) {{\n^bb0({element}: i32, {w.name()}: i32):")
        w.emit(f"linalg.yield {w.body(2, element)} : i32\n}} -> {TABLE}")
        w.history, w.kinds = history, kinds
    w.emit(f"tensor.extract {result}[%c1] : {TABLE}", "i32")


# Control flow


def _region(w, opening, ending="scf.yield", checksum=None):
    w.emit(opening)
    with w.nested():
        w.emit(f"{ending} {w.body(w.random.randint(1, 3), checksum)} : i32")


def _result(w, name):
    w.emit("}")
    w.scope.append((name, "i32"))


@nesting
def branch(w):
    result = w.name()
    _region(w, f"{result} = scf.if {w.pick('i1')} -> i32 {{")
    _region(w, "} else {")
    _result(w, result)


@nesting
def switch(w):
    result = w.name()
    _region(w, f"{result} = scf.index_switch {w.pick('index')} -> i32\ncase 0 {{")
    _region(w, "}\ndefault {")
    _result(w, result)


@nesting
def loop(w):
    result, start = w.name(), w.pick("i32")
    dialect, bounds = w.random.choice(
        [("scf", "%c0 to %c2 step %c1"), ("scf", f"{w.pick('index')} to %c2 step %c1"), ("affine", "0 to 3")]
    )
    with w.nested():
        counter, carried = w.declare("index"), w.declare("i32")
        w.emit(f"{result} = {dialect}.for {counter} = {bounds} iter_args({carried} = {start}) -> i32 {{")
        w.emit(f"{dialect}.yield {w.body(w.random.randint(1, 4), carried)} : i32")
    _result(w, result)


@nesting
def while_loop(w):
    result, counter, carried = w.name(), w.name(), w.name()
    types = "index, i32"
    opening = f"({counter} = %c0, {carried} = {w.pick('i32')}) : ({types}) -> ({types})"
    w.emit(f"{w.name()}, {result} = scf.while {opening} {{")
    with w.nested():
        checksum = w.body(w.random.randint(0, 2), carried)
        more = w.emit(f"arith.cmpi ult, {counter}, %c2 : index", "i1", visible=False)
        w.emit(f"scf.condition({more}) {counter}, {checksum} : {types}")
    with w.nested():
        counter, carried = w.declare("index"), w.declare("i32")
        w.emit(f"}} do {{\n^bb0({counter}: index, {carried}: i32):")
        checksum = w.body(w.random.randint(1, 2), carried)
        following = w.emit(f"index.add {counter}, %c1", "index", visible=False)
        w.emit(f"scf.yield {following}, {checksum} : {types}")
    _result(w, result)


@nesting
def blocks(w):
    result = w.name()
    w.emit(f"{result} = scf.execute_region -> i32 {{")
    with w.nested():
        flow_graph(w, "scf.yield")
    _result(w, result)


def flow_graph(w, ending):
    """Blocks with any edges between them, irreducible loops too. A counter limits the backward jumps."""
    count = w.random.randint(3, 5)
    edges = [(n + 1, w.random.randrange(1, count)) for n in range(count - 1)]
    if w.chance(0.5) and count > 3:  # A diamond: block 1 skips block 2.
        edges[0], edges[1] = (1, 2), (3, w.random.choice([1, 3]))
    dominators = _dominators(edges, count)
    labels, outer, defined = [w.name("^") for _ in range(count)], list(w.scope), []
    for n in range(count):
        w.scope[:] = [*outer, *(value for d in sorted(dominators[n] - {n}) for value in defined[d])]
        known = len(w.scope)
        jumps, checksum = ("%c0", None) if n == 0 else (w.name(), w.name())
        if n:
            w.emit(f"{labels[n]}({jumps}: index, {checksum}: i32):")
        checksum = w.body(w.random.randint(1, 3), checksum)
        defined.append(w.scope[known:])
        if n == count - 1:
            w.emit(f"{ending} {checksum} : i32")
            break
        onward, other = edges[n]
        test = w.pick("i1")
        if other <= n:
            test = w.emit(f"arith.cmpi ult, {jumps}, %c2 : index", "i1", visible=False)
            jumps = w.emit(f"index.add {jumps}, %c1", "index", visible=False)
        carried = f"({jumps}, {checksum} : index, i32)"
        space = " " * (other <= n)  # Keeps echoes from swapping the ways out of a loop.
        w.emit(f"cf.cond_br {test}{space}, {labels[other]}{carried}, {labels[onward]}{carried}")
    w.scope[:] = outer


def _dominators(edges, count):
    found = [{0}] + [set(range(count)) for _ in range(1, count)]
    for _ in range(count):
        for n in range(1, count):
            found[n] = {n} | set.intersection(*(found[p] for p, targets in enumerate(edges) if n in targets))
    return found


# Memory. Every buffer has at least four elements, and every index is less than four.

PLAIN = "memref<4xi32>"
LONG = "memref<8xi32>"
VIEW = "memref<?xi32, strided<[?], offset: ?>>"
MEMORY_SYMBOLS = f"""memref.global "private" @weights : {PLAIN} = dense<[1, 2, 3, 4]>
memref.global "private" @biases : {PLAIN} = dense<[5, 6, 7, 8]>
func.func private @square(%x: i32) -> i32 {{
  %0 = arith.muli %x, %x : i32
  return %0 : i32
}}
func.func private @peek(%m: {VIEW}) -> i32 {{
  %0 = affine.load %m[0] : {VIEW}
  return %0 : i32
}}
func.func private @poke(%m: {VIEW}, %x: i32) -> i32 {{
  %0 = affine.load %m[0] : {VIEW}
  affine.store %x, %m[0] : {VIEW}
  return %0 : i32
}}
func.func private @relay(%read: {VIEW}, %written: {VIEW}) -> i32 {{
  %0 = func.call @peek(%read) : ({VIEW}) -> i32
  %1 = func.call @square(%0) : (i32) -> i32
  %2 = func.call @poke(%written, %1) : ({VIEW}, i32) -> i32
  return %2 : i32
}}
func.func private @swap_weight(%x: i32) -> i32 {{
  %m = memref.get_global @weights : {PLAIN}
  %0 = affine.load %m[0] : {PLAIN}
  affine.store %x, %m[0] : {PLAIN}
  return %0 : i32
}}
func.func private @through_scratch(%x: i32) -> i32 {{
  %m = memref.alloca() : {PLAIN}
  affine.store %x, %m[0] : {PLAIN}
  %0 = affine.load %m[0] : {PLAIN}
  return %0 : i32
}}
func.func private @itself(%m: {VIEW}) -> {VIEW} {{
  return %m : {VIEW}
}}
func.func private @fresh(%x: i32) -> {PLAIN} {{
  %m = memref.alloc() : {PLAIN}
  linalg.fill ins(%x : i32) outs(%m : {PLAIN})
  return %m : {PLAIN}
}}"""


def _buffer(w):
    buffers = [value for value in w.scope if value[1].startswith("memref")]
    return w.random.choice(w.random.choice([buffers, buffers[:2], buffers[-2:]]))


def _view(w):
    name, type_ = _buffer(w)
    return name if type_ == VIEW else w.emit(f"memref.cast {name} : {type_} to {VIEW}", VIEW)


def _place(w):
    name, type_ = _buffer(w)
    if w.chance(0.5):
        return "affine", f"{name}[{w.random.choice([0, 0, 0, 1])}] : {type_}"
    return "memref", f"{name}[{w.random.choice(['%c0', '%c0', '%c1', w.pick('index')])}] : {type_}"


def load(w):
    w.emit("{}.load {}".format(*_place(w)), "i32")


def store(w):
    dialect, place = _place(w)
    w.emit(f"{dialect}.store {w.emit(f'arith.addi {w.pick(w.WORD)}, %prime : i32', 'i32')}, {place}")


def _overwrite(w, buffer):
    """Something that may change the first element of a plain buffer, mostly by another name."""
    if w.chance(0.25):
        w.random.choice([store, bulk_write, call, type(w).statement])(w)
        return
    name, type_ = buffer, PLAIN
    if w.chance(0.6):
        name, type_ = _alias_of(w, buffer)
    if type_ == VIEW and w.chance(0.3):
        w.emit(f"func.call @relay({_view(w)}, {name}) : ({VIEW}, {VIEW}) -> i32", "i32")
    else:
        old = w.emit(f"memref.load {name}[%c0] : {type_}", "i32", visible=False)
        w.emit(f"affine.store {w.emit(f'arith.addi {old}, %prime : i32', 'i32')}, {name}[0] : {type_}")


def load_around(w):
    """What the alias analysis decides: a load, a write, and the same load."""
    buffer = w.pick(PLAIN)
    w.emit(f"affine.load {buffer}[0] : {PLAIN}", "i32")
    _overwrite(w, buffer)
    w.emit(f"affine.load {buffer}[0] : {PLAIN}", "i32")


@nesting
def load_in_loop(w):
    """The write comes after the second load in the text, and before it in the next round."""
    buffer, result = w.pick(PLAIN), w.name()
    start = w.emit(f"affine.load {buffer}[0] : {PLAIN}", "i32")
    with w.nested():
        counter, carried = w.name(), w.name()
        w.emit(f"{result} = scf.for {counter} = %c0 to %c2 step %c1 iter_args({carried} = {start}) -> i32 {{")
        checksum = w.mix(carried, w.emit(f"affine.load {buffer}[0] : {PLAIN}", "i32"), "i32")
        _overwrite(w, buffer)
        w.emit(f"scf.yield {checksum} : i32")
    _result(w, result)


@nesting
def load_across_blocks(w):
    """The write is in a block that doesn't dominate the second load: a side road, or the way round a loop."""
    buffer, result, (side, join, end) = w.pick(PLAIN), w.name(), (w.name("^") for _ in range(3))
    first, again = w.emit(f"affine.load {buffer}[0] : {PLAIN}", "i32"), w.name()
    w.emit(f"{result} = scf.execute_region -> i32 {{")
    once_more = w.emit(f"arith.constant {w.random.choice(['true', 'false'])}", "i1", visible=False)
    never = w.emit("arith.constant false", "i1", visible=False)
    w.emit(f"cf.cond_br {once_more} , {join}({once_more} : i1), {side}\n{side}:")
    with w.nested():
        _overwrite(w, buffer)
        w.emit(f"cf.br {join}({never} : i1)\n{join}({again}: i1):")
    with w.nested():
        checksum = w.mix(first, w.emit(f"affine.load {buffer}[0] : {PLAIN}", "i32"), "i32")
        w.emit(f"cf.cond_br {again}, {side}, {end}\n{end}:\nscf.yield {checksum} : i32")
    _result(w, result)


def bulk_write(w):
    (name, type_), value = _buffer(w), w.pick("i32")
    match w.random.randrange(4):
        case 0:
            w.emit(f"linalg.fill ins({value} : i32) outs({name} : {type_})")
        case 1:
            w.emit(f"memref.atomic_rmw addi {value}, {name}[%c0] : (i32, {type_}) -> i32", "i32")
        case 2:
            source = w.emit(f"func.call @fresh({value}) : (i32) -> {PLAIN}", PLAIN, visible=False)
            w.emit(f"memref.copy {source}, {w.pick(PLAIN)} : {PLAIN} to {PLAIN}")
        case 3:
            lanes = w.emit(f"vector.broadcast {value} : i32 to vector<2xi32>", "vector", visible=False)
            w.emit(f"vector.store {lanes}, {w.pick(PLAIN)}[%c0] : {PLAIN}, vector<2xi32>")


def allocation(w):
    type_ = w.random.choice([PLAIN, PLAIN, LONG])
    text = f"memref.{w.random.choice(['alloc', 'alloca'])}() : {type_}"
    for value in [w.pick("i32"), "%prime"][: w.random.randint(1, 2)]:
        w.emit(f"linalg.fill ins({value} : i32) outs({w.emit(text, type_)} : {type_})")


def alias(w):
    """A new name for memory that has one already."""
    match w.random.randrange(4):
        case 0:
            start = w.random.choice([0, 0, 1, 4])
            type_ = f"memref<4xi32, strided<[1], offset: {start}>>"
            w.emit(f"memref.subview {w.pick(LONG)}[{start}] [4] [1] : {LONG} to {type_}", type_)
        case 1:
            w.emit(f"memref.get_global @weights : {PLAIN}", PLAIN)
        case _:
            _alias_of(w, w.pick(PLAIN))


def _alias_of(w, buffer):
    """A value that may be a plain buffer, and its type."""
    way = w.random.randrange(7)
    if way == 0:
        square = "memref<2x2xi32>"
        text = f"memref.expand_shape {buffer} [[0, 1]] output_shape [2, 2] : {PLAIN} into {square}"
        folded = w.emit(text, square, visible=False)
        return w.emit(f"memref.collapse_shape {folded} [[0, 1]] : {square} into {PLAIN}", PLAIN), PLAIN
    if way == 1:  # The buffer escapes into memory, and comes back.
        shelf_type = f"memref<{PLAIN}>"
        shelf = w.emit(f"memref.alloca() : {shelf_type}", shelf_type, visible=False)
        w.emit(f"memref.store {buffer}, {shelf}[] : {shelf_type}")
        return w.emit(f"memref.load {shelf}[] : {shelf_type}", PLAIN), PLAIN
    other, test = _view(w), w.pick("i1")
    view = w.emit(f"memref.cast {buffer} : {PLAIN} to {VIEW}", VIEW)
    yields = [f"{{\nscf.yield {name} : {VIEW}\n}}" for name in (view, other)]
    loop = f"scf.for {w.name()} = {w.pick('index')} to %c2 step %c1 iter_args({w.name()} = {other})"
    texts = {
        2: f"arith.select {test}, {view}, {other} : {VIEW}",
        3: f"scf.if {test} -> {VIEW} {yields[0]} else {yields[1]}",
        4: f"func.call @itself({view}) : ({VIEW}) -> {VIEW}",
        5: f"{loop} -> {VIEW} {yields[0]}",
    }
    return w.emit(texts[way], VIEW) if way in texts else view, VIEW


def call(w):
    name, parameters, result = w.random.choice(
        [
            *((name, ["i32"], "i32") for name in ("square", "swap_weight", "through_scratch")),
            ("peek", [VIEW], "i32"),
            ("peek", [VIEW], "i32"),
            ("poke", [VIEW, "i32"], "i32"),
            ("relay", [VIEW, VIEW], "i32"),
            ("fresh", ["i32"], PLAIN),
        ]
    )
    arguments = ", ".join(_view(w) if type_ == VIEW else w.pick(type_) for type_ in parameters)
    w.emit(f"func.call @{name}({arguments}) : ({', '.join(parameters)}) -> {result}", result)


def position(w):
    bit = w.emit(f"arith.andi {w.pick('i32')}, %one : i32", "i32", visible=False)
    w.emit(f"arith.index_cast {bit} : i32 to index", "index")


ARITHMETIC = [integer, integer, floating, floating, comparison, choice, literal, promise, division, table]
CONTROL = [branch, loop, loop, while_loop, switch, blocks]
MEMORY = [
    *(load, load, load_around, load_around, load_around, load_in_loop, load_in_loop, load_across_blocks),
    *(store, store, bulk_write, allocation, alias, alias, call, call, position),
]
