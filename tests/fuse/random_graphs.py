"""Random graphs of linalg ops, with everything that `fuse` has to handle or decline."""

import math
import random

from tests.fuse.programs import Program

EXTENTS = (1, 2, 3, 4, 4, 6, 6, 7, 12)
BINARY = ("arith.addf", "arith.subf", "arith.mulf", "arith.maximumf")


def random_graph(seed, steps=14):
    """The text of a function, and options to fuse it with."""
    graph = _Graph(random.Random(seed))
    return graph.write(steps), graph.options()


class _Graph:
    def __init__(self, rng):
        self.rng = rng
        self.p = Program(rng.sample(EXTENTS[1:], rng.choice([0, 0, 1, 3])))
        self.tensors = [self.p.argument(*rng.choices(EXTENTS, k=rng.choice([1, 2, 2, 2, 3, 3])))]
        self.scalars = []

    def write(self, most):
        steps = [
            *[self.unary, self.binary] * 3,
            *[self.reduce, self.broadcast, self.reshape, self.normalise] * 2,
            *(self.named, self.transpose, self.matmul, self.indexed, self.two_results, self.accumulate),
            *(self.outside_user, self.scaled, self.store, self.gather, self.reverse, self.row, self.filled),
            *(self.mirror, self.fork),
        ]
        for _ in range(self.rng.randint(3, most)):
            made = self.rng.choice(steps)(self.recent())
            self.tensors += [made] if made else []
        # Each value that nothing reads is returned, so that the check sees all of the work.
        text = "\n".join(self.p.lines).replace(",", " ").replace("[", " ")
        computed = self.tensors[1:] or self.tensors
        kept = [
            t for t in computed if f" {t.name} " not in text.replace("(", " ") or self.rng.random() < 0.15
        ]
        return self.p.text(*(kept or computed), *self.scalars)

    def options(self):
        sizes = [self.rng.choice([0, 1, 2, 3, 5, 100]) for _ in range(self.rng.randint(1, 3))]
        return {"tile": sizes} if self.rng.random() < 0.5 else {}

    def recent(self):
        return self.rng.choice(self.tensors[-self.rng.choice([1, 1, 2, 20]) :])

    def of_shape(self, shape):
        found = [each for each in self.tensors if each.shape == tuple(shape)]
        return self.rng.choice(found) if found and self.rng.random() < 0.9 else self.p.argument(*shape)

    def dim(self, x):
        return self.rng.randrange(len(x.shape))

    def unary(self, x):
        return self.p.pointwise(self.rng.choice(["arith.negf", "math.absf"]), x)

    def binary(self, x):
        order = self.rng.sample(range(len(x.shape)), len(x.shape))
        order = sorted(order) if self.rng.random() < 0.7 else order
        return self.p.combine(self.rng.choice(BINARY), x, self.of_shape([x.shape[i] for i in order]), order)

    def mirror(self, x):
        """Read one tensor both straight and with two dimensions swapped."""
        if len(x.shape) not in (2, 3):
            return None
        *batch, rows, columns = x.shape
        if rows != columns:
            x = self.p.matmul(x, self.of_shape([*batch, columns, rows]))
        return self.p.combine("arith.subf", x, x, [0, 2, 1] if batch else [1, 0])

    def named(self, x):
        init, other = self.p.empty(x.shape, like=x), self.of_shape(x.shape)
        if self.rng.random() < 0.3:
            return self.p.named("map { arith.subf }", [x, other], init, "")
        return self.p.named(self.rng.choice(["add", "sub", "mul"]), [x, other], init)

    def accumulate(self, x):
        return self.p.pointwise("%y0 = arith.subf %x0, %x1 : f32", self.of_shape(x.shape), init=x)

    def fork(self, x):
        """Two ops start from one tensor."""
        self.tensors.append(self.accumulate(x))
        return self.p.pointwise("%y0 = arith.mulf %x0, %x1 : f32", self.of_shape(x.shape), init=x)

    def filled(self, x):
        return self.p.pointwise("arith.addf", x, self.p.fill(x.shape, self.rng.choice([0.0, 2.0])))

    def reduce(self, x):
        if not x.shape:
            return None
        dim = self.dim(x)
        if self.rng.random() < 0.6:
            return self.p.sum(x, dim, keep=self.rng.random() < 0.5)
        shape = x.shape[:dim] + x.shape[dim + 1 :]
        init = self.p.fill(shape) if self.rng.random() < 0.7 else self.of_shape(shape)
        return self.p.named("reduce { arith.addf }", [x], init, f"dimensions = [{dim}]")

    def normalise(self, x):
        if not x.shape:
            return None
        dim = self.dim(x)
        indices = ["0" if each == dim else each for each in range(len(x.shape))]
        return self.p.combine("arith.subf", x, self.p.sum(x, dim, keep=True), indices)

    def broadcast(self, x):
        if len(x.shape) > 2:
            return None
        dim = self.rng.randint(0, len(x.shape))
        shape = (*x.shape[:dim], self.rng.choice(EXTENTS), *x.shape[dim:])
        if self.rng.random() < 0.5:
            return self.p.named("broadcast", [x], self.p.empty(shape, like=x), f"dimensions = [{dim}]")
        return self.p.combine(
            "arith.mulf", self.of_shape(shape), x, [i for i in range(len(shape)) if i != dim]
        )

    def transpose(self, x):
        return self.p.transpose(x, self.rng.sample(range(len(x.shape)), len(x.shape))) if x.shape else None

    def matmul(self, x):
        if len(x.shape) not in (2, 3):
            return None
        *batch, rows, columns = x.shape
        if self.rng.random() < 0.5:
            return self.p.matmul(x, self.of_shape([*batch, columns, self.rng.choice([rows, 4])]))
        return self.p.matmul(self.of_shape([*batch, self.rng.choice([columns, 6]), rows]), x)

    def reshape(self, x):
        for _ in range(self.rng.randint(1, 3) if x.shape else 0):
            dim = self.dim(x)
            if dim + 1 < len(x.shape) and self.rng.random() < 0.7:
                x = self.p.collapse(x, dim)
            elif len(x.shape) < 4:
                outer = self.rng.choice([n for n in range(1, x.shape[dim] + 1) if x.shape[dim] % n == 0])
                x = self.p.expand(x, dim, outer)
            self.tensors.append(x)
        return self.unary(x)

    def row(self, x):
        if len(x.shape) < 2 or "?" in x.type:
            return None
        dim = self.dim(x)
        return self.unary(self.p.row(x, dim, self.rng.randrange(x.shape[dim])))

    def indexed(self, x):
        if not x.shape:
            return None
        body = (
            f"%i = linalg.index {self.dim(x)} : index %n = arith.index_cast %i : index to i32 "
            "%f = arith.sitofp %n : i32 to f32 %y0 = arith.addf %x0, %f : f32"
        )
        return self.p.pointwise(body, x)

    def two_results(self, x):
        loops = list(range(len(x.shape)))
        order = self.rng.sample(loops, len(loops))
        inits = [(self.p.empty(x.shape), loops), (self.p.empty([x.shape[i] for i in order]), order)]
        body = "%y0 = arith.negf %x0 : f32 %y1 = arith.addf %x0, %x0 : f32"
        first, second = self.p.generic([(x, loops)], inits, body)
        self.tensors += [first] * self.rng.randint(0, 1)
        return second

    def outside_user(self, x):
        self.scalars.append(self.p.corner(x))

    def scaled(self, x):
        scalar = self.rng.choice([*self.scalars, self.p.corner(self.recent())])
        return self.p.pointwise(f"%y0 = arith.subf %x0, {scalar.name} : f32", x)

    def store(self, x):
        """Pass an element through memory: the stores and loads must keep their order."""
        cell, value = (
            self.p.once("cell", lambda: self.p.emit("memref.alloca() : memref<f32>")),
            self.p.corner(x),
        )
        self.p.lines.append(f"memref.store {value.name}, {cell}[] : memref<f32>")
        self.scalars.append(value._replace(name=self.p.emit(f"memref.load {cell}[] : memref<f32>")))

    def gather(self, x):
        source = self.recent()
        zeros = ", ".join([self.p.index(0)] * len(source.shape))
        read = f"%far = tensor.extract {source.name}[{zeros}] : {source.type}"
        return self.p.pointwise(f"{read} %y0 = arith.subf %x0, %far : f32", x)

    def reverse(self, x):
        if not x.shape or math.prod(x.shape) == 1:
            return None
        dim = self.dim(x)
        indices = [f"{extent - 1} - d{i}" if i == dim else i for i, extent in enumerate(x.shape)]
        return self.p.combine("arith.subf", x, self.of_shape(x.shape), indices)
