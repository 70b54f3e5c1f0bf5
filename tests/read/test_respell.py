"""Each old spelling reads as the same module as today's spelling, and the user is told."""

# ruff: noqa: E501 (a case reads best with its op on one line)

from dataclasses import replace

import pytest

from dedup_core import DedupError
from dedup_core.ir.bindings import TORCH_MLIR, UPSTREAM
from dedup_core.ir.navigate import line_of, walk
from dedup_core.read.respell import respell
from tests.support import CASES, outside_inputs, read

M, T, V = "memref<4xf32>", "tensor<4xf32>", "vector<4xf32>"
SQUARE, CUBE = "tensor<2x2xf32>", "tensor<2x2x2xf32>"
ARGUMENTS = (
    f"%f: f32, %n: i32, %i: index, %c: i1, %m: {M}, %t: {T}, %v: {V}, %s: {SQUARE}, %b: {CUBE}, "
    "%z: tensor<f32>, %k: tensor<1x1xi32>"
)
MATMUL = f"ins(%s, %s : {SQUARE}, {SQUARE}) outs(%s : {SQUARE}) -> {SQUARE}"
BATCHED = f"ins(%b, %b : {CUBE}, {CUBE}) outs(%b : {CUBE}) -> {CUBE}"
CONVOLUTION = (
    "input_batch_dimension = 0 : i64, input_feature_dimension = 2 : i64, "
    "input_spatial_dimensions = dense<1> : tensor<1xi64>, kernel_input_feature_dimension = 1 : i64, "
    "kernel_output_feature_dimension = 2 : i64, kernel_spatial_dimensions = dense<0> : tensor<1xi64>, "
    "output_batch_dimension = 0 : i64, output_feature_dimension = 2 : i64, "
    "output_spatial_dimensions = dense<1> : tensor<1xi64>"
)


def maps(loops, *results):
    return f"indexing_maps = [{', '.join(f'affine_map<({loops}) -> ({result})>' for result in results)}]"


# An op in which «old|new» marks what is spelled in two ways.
OPS = [
    "%0 = «|arith.»addf %f, %f : f32",
    '%0 = "«std|arith».addi"(%n, %n) : (i32, i32) -> i32\n%1 = «|arith.»addi %0, %0 : i32',
    "%0 = «|arith.»constant 1 : i32",
    "%0 = «|func.»constant @g : () -> ()\n%1 = «|arith.»constant 1 : i32",
    "%0 = «and|arith.andi» %n, %n : i32",
    "%0 = «divi_signed|arith.divsi» %n, %n : i32",
    "%0 = «sexti|arith.extsi» %n : i32 to i64",
    '%0 = «cmpf "olt"|arith.cmpf olt», %f, %f : f32',
    "%0 = «|arith.»select %c, %f, %f : f32",
    "%0 = «|math.»exp %f : f32",
    f"%0 = «|memref.»load %m[%i] : {M}",
    f"%0 = «|memref.»alloc() : {M}",
    f"%0 = «|memref.»dim %m, %i : {M}",
    f"%0 = «|tensor.»dim %t, %i : {T}",
    f"%0 = «|tensor.»splat %f : {T}",
    "«|cf.»cond_br %c, ^a, ^a\n^a: «|cf.»br ^b\n^b:",
    "«loop|scf».for %j = %i to %i step %i { %0 = «|arith.»mulf %f, %f : f32 }",
    "%0 = arith.«maxf|maximumf» %f, %f : f32",
    "%0 = arith.«minf|minimumf» %f, %f : f32",
    "%0 = «linalg.init_tensor [4, %i]|tensor.empty(%i)» : tensor<4x?xf32>",
    "%0 = «linalg.init_tensor []|tensor.empty()» : tensor<f32>",
    f"linalg.fill«(%f, %m) : f32, {M}| ins(%f : f32) outs(%m : {M})»",
    f"linalg.fill«(%m, %f) : {M}, f32| ins(%f : f32) outs(%m : {M})»",
    f"%0 = linalg.fill«(%f, %t) : f32, {T}| ins(%f : f32) outs(%t : {T})» -> {T}",
    f"linalg.copy«(%m, %m) : {M}, {M}| ins(%m : {M}) outs(%m : {M})»",
    f"%0 = linalg.matmul«_transpose_a| {maps('m, n, k', 'k, m', 'k, n', 'm, n')}» {MATMUL}",
    f"%0 = linalg.matmul«_transpose_b| {maps('m, n, k', 'm, k', 'n, k', 'm, n')}» {{tag}} {MATMUL}",
    f"%0 = linalg.batch_matmul«_transpose_a| {maps('b, m, n, k', 'b, k, m', 'b, k, n', 'b, m, n')}» {BATCHED}",
    f"%0 = linalg.batch_matmul«_transpose_b| {maps('b, m, n, k', 'b, m, k', 'b, n, k', 'b, m, n')}» {BATCHED}",
    f"%0 = «tensor|linalg».pack %t inner_dims_pos = [0] inner_tiles = [2] into %s : {T} -> {SQUARE}",
    f"%0 = «tensor|linalg».unpack %s inner_dims_pos = [0] inner_tiles = [2] into %t : {SQUARE} -> {T}",
    f"%0 = tensor.expand_shape %t [[0, 1]]«| output_shape [2, 2]»\n : {T} into {SQUARE}",
    "%0 = tensor.expand_shape %z []«| output_shape [1]» : tensor<f32> into tensor<1xf32>",
    f"%0 = memref.expand_shape %m [[0, 1]]«| output_shape [1, 4]» : {M} into memref<1x4xf32>",
    f"%0 = «linalg.tensor_|tensor.»collapse_shape %s [[0, 1]] : {SQUARE} into {T}",
    f"%0 = «linalg.pad_tensor|tensor.pad» %t low[1] high[0] {{\n^bb0(%j: index):\n«linalg|tensor».yield %f : f32\n"
    f"}} : {T} to tensor<5xf32>",
    f"%0 = memref.cast %m : {M} to memref<4xf32, «offset: ?, strides: [1]|strided<[1], offset: ?>»>",
    f"%0 = «memref.tensor_load|bufferization.to_tensor» %m : {M}«| to {T}»",
    f"%0 = bufferization.to_tensor %m restrict : {M}«| to {T}»",
    f"%0 = bufferization.«to_memref|to_buffer» %t : «|{T} to »{M}",
    f"%0 = bufferization.«to_memref|to_buffer» %t : {T} to {M}",
    '%0 = "memref.alloc"(%i) {«operand_segment_sizes = dense<[1, 0]> : vector<2xi32>|'
    "operandSegmentSizes = array<i32: 1, 0>»} : (index) -> memref<?xf32>",
    f"%0 = vector.extract %v[1] : «|f32 from »{V}",
    f"%0 = vector.«splat %f :|broadcast %f : f32 to» {V}",
    f"%0 = vector.«extractelement %v[%i : index] :|extract %v[%i] : f32 from» {V}",
    f"%0 = vector.«insertelement %f, %v[%i : index] :|insert %f, %v[%i] : f32 into» {V}",
    f'%0 = vector.reduction «"add"|<add>», %v : {V} into f32',
    f"%0 = vector.reduction <«maxf|maximumf»>, %v : {V} into f32",
    f"%0 = vector.reduction <«maxf|maxnumf»>, %v : {V} into f32\n"
    f"%1 = vector.reduction <maximumf>, %v : {V} into f32",
    f"%0 = vector.multi_reduction <«maxf|maximumf»>, %v, %f [0] : {V} to f32",
    f"%0 = vector.multi_reduction <«minf|minimumf»>, %v, %f [0] : {V} to f32",
    f"%0 = vector.outerproduct %v, %f, %v {{kind = #vector.kind<«minf|minimumf»>}} : {V}, f32",
    "%0 = vector.broadcast %f : f32 to vector<f32>\n%1:2 = vector.scan <«maxf|maximumf»>, %v, %0 "
    f"{{inclusive = true, reduction_dim = 0 : i64}} : {V}, vector<f32>",
    f"%0 = memref.atomic_rmw «maxf|maximumf» %f, %m[%i] : (f32, {M}) -> f32",
    f'%0 = «atomic_rmw "minf"|memref.atomic_rmw minimumf» %f, %m[%i] : (f32, {M}) -> f32',
    '%0:2 = affine.parallel (%j) = (0) to (4) reduce ("addf", "«maxf|maximumf»") -> (f32, f32) '
    "{ affine.yield %f, %f : f32, f32 }",
    "%0 = gpu.subgroup_reduce «maxf|maxnumf» %f : (f32) -> f32",
    f"%0 = «mesh|shard».all_reduce %t on @devices «mesh|grid»_axes = [0] reduction = «<max>|max» : {T} -> {T}",
    f"%0 = «mesh|shard».reduce_scatter %t on @devices «mesh|grid»_axes = [0] scatter_«axis|dim» = 0"
    f" : {T} -> tensor<2xf32>",
    '%0 = "stablehlo.transpose"(%s) {permutation = «dense<[1, 0]> : tensor<2xi64>|array<i64: 1, 0>»}'
    f" : ({SQUARE}) -> {SQUARE}",
    '%0 = "stablehlo.broadcast_in_dim"(%z) {broadcast_dimensions = «dense<> : tensor<0xi64>|array<i64>»}'
    f" : (tensor<f32>) -> {T}",
    '%0 = "stablehlo.reduce_window"(%s, %z) ({\n^bb0(%p: tensor<f32>, %q: tensor<f32>):\n'
    "%1 = arith.addf %p, %q : tensor<f32>\nstablehlo.return %1 : tensor<f32>\n"
    "}) {window_dimensions = «dense<1> : tensor<2xi64>|array<i64: 1, 1>», padding = dense<0> : tensor<2x2xi64>}"
    f" : ({SQUARE}, tensor<f32>) -> {SQUARE}\n"
    f'%2 = linalg.generic {{{maps("i", "i")}, iterator_types = ["parallel"]}} outs(%t : {T})'
    f" attrs = {{strides = dense<1> : tensor<2xi64>}} {{\n^bb0(%e: f32):\nlinalg.yield %e : f32\n}} -> {T}",
    '%0 = "mhlo.compare"(%t, %t) {comparison_direction = «"LT"|#mhlo<comparison_direction LT>», '
    f'compare_type = #mhlo<«"comparison_type FLOAT"|comparison_type FLOAT»>}} : ({T}, {T}) -> tensor<4xi1>',
    '%0 = "stablehlo.compare"(%t, %t) {comparison_direction = «"GE"|#stablehlo<comparison_direction GE>»}'
    f" : ({T}, {T}) -> tensor<4xi1>",
    '%0 = "mhlo.dot_general"(%s, %s) {dot_dimension_numbers = «{lhs_batching_dimensions = dense<> : '
    "tensor<0xi64>, lhs_contracting_dimensions = dense<1> : tensor<1xi64>, rhs_contracting_dimensions = "
    "dense<0> : tensor<1xi64>}|#mhlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>», "
    'precision_config = [«"HIGH", "DEFAULT"|#mhlo<precision HIGH>, #mhlo<precision DEFAULT>»]}'
    f" : ({SQUARE}, {SQUARE}) -> {SQUARE}",
    f'%0 = "mhlo.convolution"(%b, %b) {{dimension_numbers = «{{{CONVOLUTION}}}|'
    "#mhlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>», batch_group_count = 1, feature_group_count = 1}"
    f" : ({CUBE}, {CUBE}) -> tensor<2x1x2xf32>",
    f"%0 = linalg.«elemwise_binary {{fun = #linalg.binary_fn<sub>}}|sub» {MATMUL}",
    f'«check.expect_eq_const %t, dense<1.0> : {T}|"check.expect_eq_const"(%t) {{value = dense<1.0> : {T}}}'
    f" : ({T}) -> ()»",
    f"«check.expect_almost_eq_const %t, dense<1.0> : {T} {{tolerance = 0.1 : f64}}|"
    f'"check.expect_almost_eq_const"(%t) {{value = dense<1.0> : {T}, tolerance = 0.1}} : ({T}) -> ()»',
    f'«check.expect_eq %t, %t : {T}|"check.expect_eq"(%t, %t) : ({T}, {T}) -> ()»',
    f"«check.expect_close %t, %t, max_ulp_difference = 3 : {T}, {T}|"
    f'"check.expect_close"(%t, %t) {{max_ulp_difference = 3}} : ({T}, {T}) -> ()»',
    "affine.for %j = 0 to 2 { %0 = affine.load %m[«symbol(%j)|%j» + 1] : memref<4xf32> }",
    "affine.for %j = 0 to 2 { %0 = affine.apply affine_map<«(d)[s]|(d, s)» -> (d + s)>«(%i)[%j]|(%i, %j)» }",
    "scf.for %j = %i to %i step %i { «|func.»call @g() : () -> () }",
    "scf.parallel (%j) = (%i) to (%i) step (%i) { scf.for %l = %i to %i step %i { scf.yield }\nscf.«yield|reduce» }",
    "%0 = scf.parallel (%j) = (%i) to (%i) step (%i) init (%f) -> f32 {\nscf.reduce(%f«) : f32| : f32)» {\n"
    "^bb0(%p: f32, %q: f32):\nscf.reduce.return %p : f32\n}\n«scf.yield|» }",
    f'%0 = arith.constant «opaque<"_", "0xDEADBEEF">|dense_resource<__elided__>» : {T}',
    "%0 = tensor.from_elements %f, %f : «f32|tensor<2xf32>»",
    f"«memref.tensor_store %t, %m : {M}|"
    f"bufferization.materialize_in_destination %t in writable %m : ({T}, {M}) -> ()»",
    f"%0 = linalg.map ins(%t : {T}) outs(%t : {T}) (%p: f32«|, %q: f32») {{ linalg.yield %p : f32 }}",
    f"%0 = linalg.map outs(%t : {T}) («|%q: f32») {{ linalg.yield %f : f32 }}",
    f"%0 = linalg.«elemwise_binary {{fun = #linalg.binary_fn<max_signed>}}|max» {MATMUL}",
    "%0 = linalg.«elemwise_binary {fun = #linalg.binary_fn<sub>}|elementwise kind=#linalg.elementwise_kind<sub> "
    f"{maps('i', '', 'i', 'i')}» ins(%f, %t : f32, {T}) outs(%t : {T}) -> {T}",
    f"%0 = memref.alloc() : memref<f32>\nlinalg.dot«(%m, %m, %0) : {M}, {M}, memref<f32>|"
    f" ins(%m, %m : {M}, {M}) outs(%0 : memref<f32>)»",
    "%1 = tensor.empty() : tensor<2x1x2xf32>\n"
    f"%0 = linalg.conv_1d_«input_nwc_filter_wcf|nwc_wcf» ins(%b, %b : {CUBE}, {CUBE})"
    " outs(%1 : tensor<2x1x2xf32>) -> tensor<2x1x2xf32>",
    '%0 = "gpu.thread_id"() {dimension = «"y"|#gpu<dim y>»} : () -> index',
    f"%0 = mhlo.convert«(%t)| %t» : ({T}) -> tensor<4xi32>",
    f"%0 = «xla_hlo|mhlo».add %t, %t : {T}",
    f'«check.expect_almost_eq(%t, %t, %f) : {T}, {T}, f32|"check.expect_almost_eq"(%t, %t, %f) : ({T}, {T}, f32) -> ()»',
    f"%0 = vector.extract %v[1« : i32|»] : «|f32 from »{V}",
    'gpu.printf "%d"«|,» %n : i32',
    '%0 = «mhlo.reduce %t, %z|"mhlo.reduce"(%t, %z)» ({\n^bb0(%p: tensor<f32>, %q: tensor<f32>):\n'
    f"mhlo.return %p : tensor<f32>\n}}) {{dimensions = dense<0> : tensor<1xi64>}} : ({T}, tensor<f32>) -> tensor<f32>",
    f"%0 = shard.reduce_scatter %t on @devices grid_axes = [0] scatter_«axis|dim» = 0 : {T} -> tensor<2xf32>",
    "%«größe|0» = arith.addf«\xa0| »%f, %f : f32",
]
GRID = "shard.grid @devices(shape = 2)\n"
MODULES = [
    *(
        f"{GRID * ('@devices' in op)}func.func private @g()\nfunc.func @f({ARGUMENTS}) {{\n{op}\nreturn\n}}"
        for op in OPS
    ),
    "«|func.»func @f() { return }",
    "«builtin|func».func @f() { return }",
    "«func|func.func private» @declared(i32) -> i32\n«|func.»func @f() { return }",
    'func.func private @«größe|"größe"»()',
    "!t = «type |»tensor<4xf32>\nfunc.func private @f(!t)",
    'func.func «|private »@f() attributes {a«, sym_visibility = "private"|»} { return }',
    '"«|builtin.»module"() ({\n"«|func.»func"() ({ "«std|func».return"() : () -> () })'
    ' {sym_name = "f", «|function_»type = () -> ()} : () -> ()\n«"module_terminator"() : () -> ()|» }) : () -> ()',
    f"!t = {SQUARE}\nfunc.func @f(%t: {T}) {{\n"
    f"%0 = tensor.expand_shape %t [[0, 1]]«| output_shape [2, 2]» : {T} into !t\nreturn }}",
    'sdy.mesh @mesh = <«"x"=2, "y"=4|["x"=2, "y"=4]»>',
    'module attributes {a.b = #dlti.target_system_spec<"CPU"«:| =» #dlti.target_device_spec<"size" = 4>>} {}',
    "«mesh.mesh|shard.grid» @devices(shape = 2)",
    "module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<f64, dense<64> : vector<2x«i32|i64»>>>} {}",
]


@pytest.fixture(autouse=True)
def todays_build(monkeypatch):
    monkeypatch.setenv("MLIR_DEDUP_BINDINGS", "torch_mlir")


def spelled(template, side):
    first, *rest = template.split("«")
    return first + "".join(part.split("»")[0].split("|")[side] + part.split("»")[1] for part in rest)


def printed(program):
    return program.print(program.open())


@pytest.mark.parametrize("template", MODULES, ids=lambda text: spelled(text[text.index("«") :], 0)[:30])
def test_old_spelling(template):
    old, new = read(spelled(template, 0)), read(spelled(template, 1))
    assert old.notes and not new.notes
    assert printed(old) == printed(new)
    assert old.text.count("\n") == template.count("\n")
    assert respell(new.text, new.build) == (new.text, ())


def test_strings_comments_and_names_stay():
    program = read(
        '// func @a, and one " quote\n'
        'func @addf(%addf: f32) attributes {addf = "arith.maxf", b = "x // func @f \\" addf", load} {\n'
        "  %0 = addf %addf, %addf : f32 // mulf\n  return\n}"
    )
    assert (
        '@addf(%arg0: f32) attributes {addf = "arith.maxf", b = "x // func @f \\22 addf", load}'
        in printed(program)
    )
    assert program.notes == ("Read func as func.func (line 2).", "Read addf as arith.addf (line 3).")


def test_ops_stay_on_their_lines():
    program = read(f"func @f(%f: f32, %m: {M}) {{\n linalg.fill(%f,\n %m)\n : f32, {M}\n return\n}}")
    lines = {op.name: line_of(op) for op in walk(program.open().operation)}
    assert (lines["linalg.fill"], lines["func.return"]) == (2, 5)


def test_caret_points_into_the_users_own_line():
    with pytest.raises(DedupError) as caught:
        read("func @f(%a: f32) {\n  %0 = addf %a, %typo : f32\n  return\n}")
    _, line, caret, _ = str(caught.value).splitlines()
    assert line[caret.index("^") :] == "%typo : f32"


def test_shard_is_read_as_mesh_by_a_build_that_has_only_mesh():
    class MeshBuild:
        knows = staticmethod(lambda dialect: dialect == "mesh")
        has_op = staticmethod(lambda name: name.startswith("mesh."))

    template = next(text for text in MODULES if "all_reduce" in text)
    build = UPSTREAM if UPSTREAM.imports() else MeshBuild
    text, _ = respell(spelled(template, 1), build)
    assert text == spelled(template, 0).replace("shard.grid", "mesh.mesh")
    if build is UPSTREAM:
        assert "mesh.all_reduce" in printed(replace(read(text), text=text, build=build, parsed=[]))


def test_todays_text_is_left_alone():
    for path in [*CASES.glob("*.mlir"), *outside_inputs("linalg/*.mlir"), *outside_inputs("jax/*_dp.mlir")]:
        assert respell(path.read_text(), TORCH_MLIR)[1] == (), path.name
