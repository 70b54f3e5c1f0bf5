"""Loops that are tiled already, whose linalg ops repeat each other, or nearly.

The bodies use their own arguments, values of the loop and values of the function alike, so that a
numbering that confuses the three shows.
"""

WHOLE, TILE = "tensor<4x2xf32>", "tensor<2x2xf32>"
_PART = "[2, 2] [1, 1]"
_SAME = "affine_map<(i, j) -> (i, j)>"
_GENERIC = f'linalg.generic {{indexing_maps = [{_SAME}, {_SAME}], iterator_types = ["parallel", "parallel"]}}'
_SCALARS = ("%u", "%u", "%u", "%old", "%k", "%half", "%s", "%s", "%s", "%t")
_OF_THE_LOOP = {"%s": "%k", "%t": "%half"}
"""Each value of a loop, and what stands for it outside."""
_VALUES = {
    "%s": f"tensor.extract %b[%i, %c0] : {WHOLE}",
    "%t": f"tensor.extract %a[%i, %c0] : {WHOLE}",
    "%x": f"tensor.extract_slice %a[%i, 0] {_PART} : {WHOLE} to {TILE}",
    "%y": f"tensor.extract_slice %b[%i, 0] {_PART} : {WHOLE} to {TILE}",
    "%fixed": f"tensor.extract_slice %a[0, 0] {_PART} : {WHOLE} to {TILE}",
    "%own": f"tensor.extract_slice %out[%i, 0] {_PART} : {WHOLE} to {TILE}",
    "%fresh": f"tensor.empty() : {TILE}",
}


def tiled_loops(random):
    common = (random.choice(["mulf", "subf", "addf"]), "%u", random.choice(["%u", random.choice(_SCALARS)]))

    def generic(name, source, init, type_):
        op, *operands = common
        if random.random() < 0.4:
            operands[random.choice([0, 1, 1])] = random.choice(_SCALARS)
        if random.random() < 0.2:
            operands.reverse()
        if type_ == WHOLE:
            operands = [_OF_THE_LOOP.get(each, each) for each in operands]
        if "%old" in operands and init == "%fresh":
            init = "%y"
        return (
            f"{name} = {_GENERIC} ins({source} : {type_}) outs({init} : {type_}) {{\n"
            "^bb0(%u: f32, %old: f32):\n"
            f"%v = arith.{op} {', '.join(operands)} : f32\nlinalg.yield %v : f32\n}} -> {type_}"
        )

    def loop(name):
        work = [
            generic(f"%r{n}", random.choice(["%x"] * 6 + ["%y", "%fixed"]), random.choice(inits), TILE)
            for n, inits in enumerate([["%own", "%fresh", "%y"], ["%fresh", "%y"]][: random.randint(1, 2)])
        ]
        if len(work) == 2:
            work.append(f"%r2 = linalg.sub ins(%r0, %r1 : {TILE}, {TILE}) outs(%y : {TILE}) -> {TILE}")
        used = [value for value in _VALUES if any(f"{value}{end}" in "".join(work) for end in " ,")]
        if random.random() < 0.3:  # Otherwise the scalars come first, and get numbers as low as a body's own.
            random.shuffle(used)
        values = [f"{value} = {_VALUES[value]}" for value in used]
        init, end = random.choice(["%a", "%b", "%b", "%b", *results]), random.choice([4] * 3 + [2])
        insert = (
            f"tensor.parallel_insert_slice %r{len(work) - 1} into %out[%i, 0] {_PART} : {TILE} into {WHOLE}"
        )
        head = f"{name} = scf.forall (%i) = (0) to ({end}) step (2) shared_outs(%out = {init}) -> {WHOLE} {{"
        return "\n".join([head, *values, *work, f"scf.forall.in_parallel {{\n{insert}\n}}\n}}"])

    lines, results = [], []
    if random.random() < 0.3:
        lines.append(generic("%whole", "%a", "%b", WHOLE))
        results.append("%whole")
    for name in ["%p", "%q"][: random.choice([1, 2, 2])]:
        lines.append(loop(name))
        results.append(name)
    types = ", ".join([WHOLE] * len(results))
    return "\n".join(
        [
            f"func.func @main(%a: {WHOLE}, %b: {WHOLE}, %k: f32) -> ({types}) {{",
            "%c0 = arith.constant 0 : index\n%half = arith.constant 0.5 : f32",
            *lines,
            f"return {', '.join(results)} : {types}\n}}",
        ]
    )
