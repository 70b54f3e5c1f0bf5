"""The op table against the dialects' own definitions, and the entries that depend on the op."""

import re
from pathlib import Path

import pytest

from dedup_core import DedupError, OpInfo, dedup, register_op
from dedup_core.ir.bindings import JAXLIB, TORCH_MLIR, UPSTREAM
from dedup_core.ir.llvm19 import attributes
from dedup_core.ir.navigate import walk
from dedup_core.ops.semantics import ANYWHERE
from dedup_core.ops.table import BUILT_IN, info_of
from tests.support import count_ops, outside_inputs, read

BUILDS = [build for build in (UPSTREAM, TORCH_MLIR, JAXLIB) if build.imports()]
each_build = pytest.mark.parametrize("build", BUILDS, ids=lambda build: build.package)

COVERED = re.compile(
    r"(arith|math|index|complex|affine|scf|cf|func|memref|tensor|linalg|vector|tosa|shard|\w+hlo|sdy)\..*"
)
OPAQUE_ON_PURPOSE = re.compile(r".*\.(dma_\w+|async_\w+|custom|warp_execute_on_lane_0)")
# Their definitions forget to say that they are pure.
PURE_FOR_US_ALONE = re.compile(
    r"mhlo\.(acos|acosh|asin|asinh|atanh|cosh|sinh|fusion|partition_id)|scf.execute_region|shape.is_broadcastable"
)


def blank_ops(build):
    """One op of each name that the table and the build share, each in a module of its own."""
    ir, context = build.ir, build.new_context()
    with context, ir.Location.unknown():
        for name in filter(context.is_registered_operation, BUILT_IN):
            module = ir.Module.create()
            yield name, module, ir.Operation.create(name, ip=ir.InsertionPoint(module.body)).operation


@each_build
def test_every_op_of_a_covered_dialect_is_known(build):
    generated = Path(build.ir.__file__).parent.glob("dialects/_*_ops_gen.py")
    names = {name for file in generated for name in re.findall(r'OPERATION_NAME = "(.*)"', file.read_text())}
    covered = set(filter(COVERED.fullmatch, names))
    assert len(covered) > 300
    assert [name for name in covered - BUILT_IN.keys() if not OPAQUE_ON_PURPOSE.fullmatch(name)] == []


@each_build
def test_upstream_erases_what_the_table_calls_pure(build):
    kept = []
    for name, module, _ in blank_ops(build):
        info = BUILT_IN[name]
        has_effect = info.reads or info.writes or info.allocates or info.observable or info.collective
        if not (has_effect or info.refine or info.terminator or name == "func.call" or "torch" in name):
            passes = build.load("passmanager").PassManager.parse("builtin.module(cse)")
            passes.enable_verifier(False)
            passes.run(module.operation)
            kept += [name] * len(module.body.operations)
    assert [name for name in kept if not PURE_FOR_US_ALONE.fullmatch(name)] == []


@each_build
def test_properties_that_the_bindings_hide_are_marked(build):
    hiding = set()
    for name, _, op in blank_ops(build):
        printed = re.search(r"<\{(.*)\}>", op.get_asm(print_generic_op_form=True, assume_verified=True))
        if printed and set(re.findall(r"(\w+) = ", printed[1])) - dict(attributes(op)).keys():
            hiding.add(name)
    assert "llvm.add" in hiding
    assert [name for name in hiding if not BUILT_IN[name].hidden_properties] == []


def test_terminators_are_the_dialects_own():
    trait = TORCH_MLIR.ir.IsTerminatorTrait
    ours = {name for name, _, op in blank_ops(TORCH_MLIR) if BUILT_IN[name].terminator != op.has_trait(trait)}
    assert ours == {"tensor.parallel_insert_slice"}  # It is part of scf.forall's terminator.


def function(arguments, body, results=""):
    """A function that returns %0 and %1 if it has `results`, their type."""
    if not results:
        return f"func.func @main({arguments}) {{\n{body}\nreturn\n}}"
    both = f"{results}, {results}"
    return f"func.func @main({arguments}) -> ({both}) {{\n{body}\nreturn %0, %1 : {both}\n}}"


def info(name, arguments, body):
    module = read(function(arguments, body)).open()
    return next(info_of(op) for op in walk(module.operation) if op.name == name)


COMPARISONS = [
    ("arith.cmpi {}, %a, %b : i32", "i32", "eq ne", "slt sle sgt sge ult ule ugt uge"),
    (
        "arith.cmpf {}, %a, %b : f32",
        "f32",
        "false oeq one ord ueq une uno true",
        "ogt oge olt ole ugt uge ult ule",
    ),
    ("index.cmp {}(%a, %b)", "index", "eq ne", "slt sle sgt sge ult ule ugt uge"),
    ('llvm.icmp "{}" %a, %b : i32', "i32", "eq ne", "slt sle sgt sge ult ule ugt uge"),
    ('llvm.fcmp "{}" %a, %b : f32', "f32", "oeq one ord ueq une uno", "ogt oge olt ole ugt uge ult ule"),
    *(
        (
            name + " {}, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>",
            "tensor<f32>",
            "EQ NE",
            "LT LE GT GE",
        )
        for name in ("stablehlo.compare", "mhlo.compare")
    ),
]


@pytest.mark.parametrize(("text", "type_", "symmetric", "ordered"), COMPARISONS)
def test_only_symmetric_comparisons_commute(text, type_, symmetric, ordered):
    for predicate in f"{symmetric} {ordered}".split():
        found = info(text.split()[0], f"%a: {type_}, %b: {type_}", "%0 = " + text.format(predicate))
        assert found.commutes == (predicate in symmetric.split()), predicate


M, T = "memref<4xf32>", "tensor<4xf32>"
BUFFERS = f"%a: {M}, %b: {M}, %c: {M}, %s: memref<f32>, %t: {T}, %i: index, %x: f32, %v: vector<4xf32>"
POINTERS = "%p: !llvm.ptr, %q: !llvm.ptr, %n: i64"
MAPS = f'indexing_maps = [{", ".join(["affine_map<(i) -> (i)>"] * 3)}], iterator_types = ["parallel"]'


@pytest.mark.parametrize(
    ("arguments", "text", "reads", "writes"),
    [
        (BUFFERS, f"linalg.add ins(%a, %b : {M}, {M}) outs(%c : {M})", (0, 1, 2), (2,)),
        (BUFFERS, f"%0 = linalg.add ins(%t, %t : {T}, {T}) outs(%t : {T}) -> {T}", (), ()),
        (BUFFERS, f"linalg.fill ins(%x : f32) outs(%c : {M})", (1,), (1,)),
        (BUFFERS, f"linalg.map {{ math.exp }} ins(%a : {M}) outs(%c : {M})", (0, 1), (1,)),
        (
            BUFFERS,
            f"linalg.reduce {{ arith.addf }} ins(%a : {M}) outs(%s : memref<f32>) dimensions = [0]",
            (0, 1),
            (1,),
        ),
        (
            BUFFERS,
            f"linalg.generic {{{MAPS}}} ins(%a : {M}) outs(%b, %c : {M}, {M}) "
            "{ ^bb0(%e: f32, %f: f32, %g: f32): linalg.yield %e, %e : f32, f32 }",
            (0, 1, 2),
            (1, 2),
        ),
        (BUFFERS, f"%0 = vector.transfer_read %a[%i], %x : {M}, vector<4xf32>", (0,), ()),
        (BUFFERS, f"%0 = vector.transfer_read %t[%i], %x : {T}, vector<4xf32>", (), ()),
        (BUFFERS, f"vector.transfer_write %v, %a[%i] : vector<4xf32>, {M}", (), (1,)),
        (BUFFERS, f"%0 = vector.transfer_write %v, %t[%i] : vector<4xf32>, {T}", (), ()),
        (BUFFERS, f"%0 = memref.atomic_rmw addf %x, %a[%i] : (f32, {M}) -> f32", ANYWHERE, ANYWHERE),
        (POINTERS, "%0 = llvm.load %p : !llvm.ptr -> i64", (0,), ()),
        (POINTERS, "%0 = llvm.load volatile %p : !llvm.ptr -> i64", ANYWHERE, ANYWHERE),
        (POINTERS, "%0 = llvm.load %p atomic acquire {alignment = 8} : !llvm.ptr -> i64", ANYWHERE, ANYWHERE),
        (POINTERS, "llvm.store %n, %p : i64, !llvm.ptr", (), (1,)),
        (POINTERS, "llvm.store volatile %n, %p : i64, !llvm.ptr", ANYWHERE, ANYWHERE),
        (
            POINTERS,
            '"llvm.intr.memcpy"(%p, %q, %n) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()',
            (1,),
            (0,),
        ),
        (
            POINTERS,
            '"llvm.intr.memcpy"(%p, %q, %n) <{isVolatile = true}> : (!llvm.ptr, !llvm.ptr, i64) -> ()',
            ANYWHERE,
            ANYWHERE,
        ),
    ],
)
def test_memory_effects(arguments, text, reads, writes):
    found = info(re.search(r"[a-z]+\.[\w.]+", text)[0], arguments, text)
    assert (found.reads, found.writes, found.observable) == (reads, writes, writes == ANYWHERE)


V, LIST = "!torch.vtensor<[4],f32>", "!torch.list<int>"
TORCH = "%one = torch.constant.int 1\n%p = torch.constant.float 0.5\n%no = torch.constant.bool false\n"
TORCH += "%yes = torch.constant.bool true\n%none = torch.constant.none\n"
NEW_LIST = f"torch.prim.ListConstruct %one : (!torch.int) -> {LIST}"
DROPOUT = f"torch.aten.dropout %a, %p, %{{}} : {V}, !torch.float, !torch.bool -> {V}"
QUANTIZED, PAIR = "!quant.uniform<i8:f32, 0.5>", "!torch.tuple<int, float>"
GROUPS = "replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>"
CUSTOM_CALL = f"stablehlo.custom_call @f(%a) {{}} : ({T}) -> {T}"


@pytest.mark.parametrize(
    ("type_", "text", "left"),
    [
        (T, CUSTOM_CALL.format(""), 2),
        (T, CUSTOM_CALL.format("").replace("@f", "@lapack_spotrf_ffi"), 1),
        (T, CUSTOM_CALL.format("{has_side_effect = false}"), 1),
        (T, CUSTOM_CALL.format("{has_side_effect = true}"), 2),
        (T, CUSTOM_CALL.format("{called_computations = [@main]}"), 2),
        ("!stablehlo.token", "stablehlo.custom_call @f(%a) : (!stablehlo.token) -> !stablehlo.token", 2),
        (V, f"torch.aten.tanh %a : {V} -> {V}", 1),
        ("!torch.tensor", "torch.aten.tanh %a : !torch.tensor -> !torch.tensor", 2),
        ("!torch.tensor", "torch.aten.tanh_ %a : !torch.tensor -> !torch.tensor", 2),
        (V, f"torch.aten.bernoulli %a, %none : {V}, !torch.none -> {V}", 2),
        (V, DROPOUT.format("no"), 1),
        (V, DROPOUT.format("yes"), 2),
        (QUANTIZED, f"quant.qcast %f : f32 to {QUANTIZED}", 1),
        ("f32", f"quant.dcast %q : {QUANTIZED} to f32", 1),
        ("i8", f"quant.scast %q : {QUANTIZED} to i8", 1),
        (PAIR, f"torch.prim.TupleConstruct %one, %p : !torch.int, !torch.float -> {PAIR}", 1),
        ("!torch.optional<int>", "torch.derefine %one : !torch.int to !torch.optional<int>", 1),
        ("!torch.optional<tensor>", "torch.derefine %none : !torch.none to !torch.optional<tensor>", 2),
        (LIST, NEW_LIST, 2),  # The caller may change one of them.
    ],
)
def test_an_op_written_twice(type_, text, left):
    setup = TORCH if "torch" in text else ""
    quantized = f", %f: f32, %q: {QUANTIZED}" if "quant" in text else ""
    result = dedup(function(f"%a: {type_}{quantized}", f"{setup}%0 = {text}\n%1 = {text}", type_), "cse")
    assert count_ops(result.after)[text.split()[0]] == left


@pytest.mark.parametrize(("returned", "left"), [("tensor<4xf32>", 1), ("", 2)])
def test_sharding_constraints_merge_but_an_unused_one_stays(returned, left):
    constraint = 'sdy.sharding_constraint %a <@mesh, [{"x"}]> : tensor<4xf32>'
    main = function("%a: tensor<4xf32>", f"%0 = {constraint}\n%1 = {constraint}", returned)
    result = dedup(f'sdy.mesh @mesh = <["x"=2]>\n{main}', "cse")
    assert result.after.count("sdy.sharding_constraint") == left


@pytest.mark.parametrize("changed", [None, "%k", "%l"])
def test_a_torch_list_is_shared_only_while_nobody_changes_it(changed):
    append = f"%_ = torch.aten.append.t {changed}, %one : {LIST}, !torch.int -> {LIST}" if changed else ""
    view = f"torch.aten.repeat %a, {{}} : {V}, {LIST} -> !torch.vtensor"
    body = f"{TORCH}%k = {NEW_LIST}\n%l = {NEW_LIST}\n"
    body += f"%0 = {view.format('%k')}\n{append}\n%1 = {view.format('%l')}"
    counts = count_ops(dedup(function(f"%a: {V}", body, "!torch.vtensor"), "cse").after)
    assert counts["torch.aten.repeat"] == counts["torch.prim.ListConstruct"] == (2 if changed else 1)


@pytest.mark.parametrize("changed", [False, True])
def test_a_torch_list_may_change_through_an_optional(changed):
    optional = "!torch.optional<list<int>>"
    total = f"torch.aten.sum.dim_IntList %a, {{}}, %no, %none : {V}, {optional}, !torch.bool, !torch.none"
    body = TORCH
    for name in "kl":
        body += f"%{name} = {NEW_LIST}\n%maybe_{name} = torch.derefine %{name} : {LIST} to {optional}\n"
    body += f"%0 = {total.format('%maybe_k')} -> !torch.vtensor\n"
    if changed:
        body += f"%same = torch.prim.unchecked_cast %maybe_l : {optional} -> {LIST}\n"
        body += f"%_ = torch.aten.append.t %same, %one : {LIST}, !torch.int -> {LIST}\n"
    body += f"%1 = {total.format('%maybe_l')} -> !torch.vtensor"
    counts = count_ops(dedup(function(f"%a: {V}", body, "!torch.vtensor"), "cse").after)
    assert counts["torch.aten.sum.dim_IntList"] == counts["torch.prim.ListConstruct"] == 1 + changed


@pytest.mark.parametrize(
    ("inside", "left"),
    [
        (f"stablehlo.tanh %a : {T}", 1),
        (CUSTOM_CALL.format("{has_side_effect = true}"), 2),
        (
            f'"stablehlo.collective_broadcast"(%a) {{{GROUPS}}} : ({T}) -> {T}',
            2,
        ),
    ],
    ids=["pure", "effect", "collective"],
)
def test_a_composite_has_the_effects_of_its_decomposition(inside, left):
    composite = f'stablehlo.composite "my.op" %a {{decomposition = @inside}} : ({T}) -> {T}'
    text = function(f"%a: {T}", f"%0 = {composite}\n%1 = {composite}", T)
    text += f"func.func private @inside(%a: {T}) -> {T} {{\n%0 = {inside}\nreturn %0 : {T}\n}}"
    counts = count_ops(dedup(text).after)
    assert (counts["stablehlo.composite"], counts["func.func"]) == (left, 2)


def test_a_torch_list_is_read_again_after_it_changes():
    length = f"torch.aten.len.t %l : {LIST} -> !torch.int"
    body = f"%0 = {length}\n%_ = torch.aten.append.t %l, %0 : {LIST}, !torch.int -> {LIST}\n%1 = {length}"
    assert count_ops(dedup(function(f"%l: {LIST}", body, "!torch.int"), "cse").after)["torch.aten.len.t"] == 2


def test_flags_in_native_properties_keep_ops_apart():
    body = "%0 = llvm.add %a, %a overflow<nsw> : i32\n%1 = llvm.add %a, %a : i32"
    assert count_ops(dedup(function("%a: i32", body, "i32"), "cse").after)["llvm.add"] == 2


def test_the_index_of_an_inner_linalg_op_is_not_that_of_the_outer():
    head = 'linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}'
    head += " outs(%m : memref<4xindex>) {"
    body = f"""{head} ^bb0(%e: index):
        %i = linalg.index 0 : index
        {head} ^bb0(%f: index):
          %j = linalg.index 0 : index
          linalg.yield %j : index
        }}
        linalg.yield %i : index
      }}"""
    assert count_ops(dedup(function("%m: memref<4xindex>", body), "cse").after)["linalg.index"] == 2


def test_a_registered_op_is_no_longer_opaque():
    body = (
        '%0 = "registered.add"(%a, %b) : (i32, i32) -> i32\n%1 = "registered.add"(%b, %a) : (i32, i32) -> i32'
    )
    text = function("%a: i32, %b: i32", body, "i32")
    assert dedup(text, "cse").rewrites == ()
    register_op("registered.add", OpInfo(commutes=True))
    assert count_ops(dedup(text, "cse").after)["registered.add"] == 1


@pytest.mark.parametrize("arguments", [("arith.subi", OpInfo(commutes=True)), ("add",), ("toy.add", "pure")])
def test_a_wrong_registration_is_refused(arguments):
    with pytest.raises(DedupError, match="register_op"):
        register_op(*arguments)


for_jax_files = pytest.mark.parametrize("path", outside_inputs("jax/*.mlir"), ids=lambda path: path.stem)


@for_jax_files
def test_every_op_of_real_jax_programs_is_known(path):
    assert count_ops(path).keys() - BUILT_IN.keys() == set()
