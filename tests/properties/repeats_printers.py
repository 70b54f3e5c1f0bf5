"""Spells the trees of `repeats` in `scf` or in StableHLO."""

from itertools import count

EFFECTS = ("load", "store")


class _Printer:
    """Has a method for each kind of step. Equal callees are one function, which then has several callers."""

    def __init__(self):
        self.lines, self.functions, self.callees = [], [], {}
        self.numbers = count()

    def module(self, main):
        self.function("@main", main)
        return "\n".join([self.PREAMBLE, *self.functions])

    def function(self, name, block):
        outer, self.lines = self.lines, []
        parameters = ", ".join(f"{argument}: {self.TYPE}" for argument in block.arguments)
        self.lines.append(f"func.func {name}({parameters}) -> ({self.types(block.results)}) {{")
        self.body(block, "func.return")
        self.functions.append("\n".join([*self.lines, "}"]))
        self.lines = outer

    def body(self, block, terminator):
        self.steps(block)
        self.lines.append(f"{terminator} {', '.join(block.results)} : {self.types(block.results)}")

    def steps(self, block):
        for step in block.steps:
            getattr(self, step.kind)(step, *step.operands)

    def types(self, values):
        return ", ".join([self.TYPE] * len(values))

    def temporary(self, text):
        name = f"%t{next(self.numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def define(self, step, text):
        self.lines.append(f"{', '.join(step.results)} = {text}")

    def call(self, step, *operands):
        [callee] = step.blocks
        if callee not in self.callees:
            self.callees[callee] = f"@f{len(self.callees)}"
            self.function(f"private {self.callees[callee]}", callee)
        name, listed = self.callees[callee], ", ".join(operands)
        head = f"func.call {name}({listed})"
        if step.detail == "composite":
            head = f'stablehlo.composite "test.{name[1:]}" {listed} {{decomposition = {name}}}'
        self.define(step, f"{head} : ({self.types(operands)}) -> ({self.types(step.results)})")


class ScfPrinter(_Printer):
    TYPE, EFFECTS, CALLS = "i32", EFFECTS, ("call",)
    PREAMBLE = "memref.global @cell : memref<i32> = dense<5>"

    def literal(self, number):
        return self.temporary(f"arith.constant {number} : i32")

    def constant(self, step):
        self.define(step, f"arith.constant {step.detail} : i32")

    def binary(self, step, left, right):
        name = {"subtract": "subi", "multiply": "muli", "divide": "divui"}.get(step.detail, f"{step.detail}i")
        self.define(step, f"arith.{name} {left}, {right} : i32")

    def product(self, step, left, right):
        """The only float work. It is exact, and its operands don't commute."""
        factors = [self.temporary(f"arith.remui {each}, {self.literal(251)} : i32") for each in (left, right)]
        factors = [self.temporary(f"arith.uitofp {each} : i32 to f32") for each in factors]
        product = self.temporary(f"arith.mulf {', '.join(factors)} : f32")
        self.define(
            step, f"arith.addi {self.temporary(f'arith.fptoui {product} : f32 to i32')}, {left} : i32"
        )

    def cell(self):
        return self.temporary("memref.get_global @cell : memref<i32>") + "[] : memref<i32>"

    def load(self, step):
        self.define(step, f"memref.load {self.cell()}")

    def store(self, step, value):
        """It adds to the cell, so that a store that is lost, repeated or moved shows."""
        scaled = self.temporary(
            f"arith.muli {self.temporary(f'memref.load {self.cell()}')}, {self.literal(3)} : i32"
        )
        self.lines.append(
            f"memref.store {self.temporary(f'arith.addi {scaled}, {value} : i32')}, {self.cell()}"
        )

    def branch(self, step, left, right):
        predicate = step.detail if step.detail == "ne" else f"s{step.detail}"
        test = self.temporary(f"arith.cmpi {predicate}, {left}, {right} : i32")
        self.define(step, f"scf.if {test} -> ({self.types(step.results)}) {{")
        for arm, closing in zip(step.blocks, ("} else {", "}"), strict=True):
            self.body(arm, "scf.yield")
            self.lines.append(closing)

    def loop(self, step, bound, *starts):
        trips, (body,) = step.detail, step.blocks
        if trips.upper is None:
            upper = self.temporary(f"arith.andi {bound}, {self.literal(3)} : i32")
        else:
            upper = self.literal(trips.upper)
        counter, *arguments = body.arguments
        carried = ", ".join(map("{} = {}".format, arguments, starts))
        head = f"scf.for {counter} = {self.literal(trips.lower)} to {upper} step {self.literal(trips.step)}"
        self.define(step, f"{head} iter_args({carried}) -> ({self.types(starts)}) : i32 {{")
        self.body(body, "scf.yield")
        self.lines.append("}")


class HloPrinter(_Printer):
    TYPE, EFFECTS, CALLS = "tensor<2x2xi32>", ("barrier",), ("call", "call", "composite")
    PREAMBLE = ""
    SCALAR, REAL = "tensor<i32>", "tensor<2x2xf32>"

    def literal(self, number, type_=SCALAR):
        return self.temporary(f"stablehlo.constant dense<{number}> : {type_}")

    def corner(self, matrix):
        corner = self.temporary(f"stablehlo.slice {matrix} [0:1, 0:1] : ({self.TYPE}) -> tensor<1x1xi32>")
        return self.temporary(f"stablehlo.reshape {corner} : (tensor<1x1xi32>) -> {self.SCALAR}")

    def low_bits(self, matrix):
        return self.temporary(f"stablehlo.and {self.corner(matrix)}, {self.literal(3)} : {self.SCALAR}")

    def compare(self, predicate, left, right):
        types = f"({self.SCALAR}, {self.SCALAR}) -> tensor<i1>"
        return self.temporary(f"stablehlo.compare {predicate.upper()}, {left}, {right}, SIGNED : {types}")

    def constant(self, step):
        self.define(step, f"stablehlo.constant dense<{step.detail}> : {self.TYPE}")

    def binary(self, step, left, right):
        self.define(step, f"stablehlo.{step.detail} {left}, {right} : {self.TYPE}")

    def product(self, step, left, right):
        """The factors are small whole numbers, so XLA can't round the sums differently."""
        matrix, real, modulus = self.TYPE, self.REAL, self.literal(251, self.TYPE)
        factors = [self.temporary(f"stablehlo.remainder {x}, {modulus} : {matrix}") for x in (left, right)]
        factors = [self.temporary(f"stablehlo.convert {x} : ({matrix}) -> {real}") for x in factors]
        dot = f"stablehlo.dot_general {', '.join(factors)}, contracting_dims = [1] x [0]"
        product = self.temporary(f"{dot} : ({real}, {real}) -> {real}")
        whole = self.temporary(f"stablehlo.convert {product} : ({real}) -> {matrix}")
        self.define(step, f"stablehlo.add {whole}, {left} : {matrix}")

    def barrier(self, step, value):
        self.define(step, f"stablehlo.optimization_barrier {value} : {self.TYPE}")

    def branch(self, step, left, right):
        test = self.compare(step.detail, self.corner(left), self.corner(right))
        index = self.temporary(f"stablehlo.convert {test} : (tensor<i1>) -> {self.SCALAR}")
        self.define(step, f'"stablehlo.case"({index}) ({{')
        closings = "}, {", f"}}) : ({self.SCALAR}) -> ({self.types(step.results)})"
        for arm, closing in zip(step.blocks[::-1], closings, strict=True):
            self.body(arm, "stablehlo.return")
            self.lines.append(closing)

    def loop(self, step, bound, *starts):
        trips, (body,) = step.detail, step.blocks
        upper = self.low_bits(bound) if trips.upper is None else None
        (counter, *arguments), types = body.arguments, f"{self.SCALAR}, {self.types(starts)}"
        carried = ", ".join(map("{} = {}".format, arguments, starts))
        head = f"stablehlo.while({counter}_i = {self.literal(trips.lower)}, {carried}) : {types}"
        self.lines.append(f"{counter}_end, {', '.join(step.results)} = {head}\ncond {{")
        more = self.compare("lt", f"{counter}_i", upper or self.literal(trips.upper))
        if trips.stops_early:
            nonzero = self.compare("ne", self.low_bits(arguments[0]), self.literal(3))
            more = self.temporary(f"stablehlo.and {more}, {nonzero} : tensor<i1>")
        self.lines.append(f"stablehlo.return {more} : tensor<i1>\n}} do {{")
        spread = f"stablehlo.broadcast_in_dim {counter}_i, dims = [] : ({self.SCALAR}) -> {self.TYPE}"
        self.lines.append(f"{counter} = {spread}")
        self.steps(body)
        following = self.temporary(f"stablehlo.add {counter}_i, {self.literal(trips.step)} : {self.SCALAR}")
        self.lines.append(f"stablehlo.return {following}, {', '.join(body.results)} : {types}\n}}")
