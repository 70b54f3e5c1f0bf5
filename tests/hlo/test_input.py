"""HLO as input: the way through StableHLO, and input that XLA can't take."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dedup_core import DedupError, dedup
from dedup_core.hlo.parse import parse
from dedup_core.hlo.stablehlo import stablehlo_text
from dedup_core.worker.supervisor import Limits
from tests.hlo.programs import REDUCERS, module, reduce, reducer, two_reduces
from tests.support import count_ops, outside_inputs


def entry(body, header="HloModule m"):
    return f"{header}\nENTRY main {{\n{body}\n}}\n"


def twice(parameter="x = f32[2] parameter(0)", root="f32[2] multiply(a, b)", header="HloModule m"):
    return entry(f"{parameter}\na = f32[2] tanh(x)\nb = f32[2] tanh(x)\nROOT r = {root}", header)


def test_the_result_of_merge_behaves_like_any_other():
    result = dedup(REDUCERS, "merge")
    assert result.language == "hlo"
    assert count_ops(result.before) == count_ops(result.after) != {}
    assert (result.stats.before.reducers, result.stats.after.reducers) == (2, 1)
    assert "reducers 2 → 1" in result.summary()
    assert [piece.outcome for piece in result.pieces] == [result]
    assert "main" in result.graph("after").source
    assert result.check().status == "same"


def test_the_other_passes_reach_hlo_through_stablehlo():
    result = dedup(REDUCERS)
    assert result.output.count(" reduce(") == result.output.count("to_apply") == 1
    assert count_ops(result.before)["stablehlo.reduce"] == 2
    assert result.rerun(steps=0).after == result.before
    assert "new names" in result.summary()
    assert result.check().status == "same"


def test_names_stay_when_the_other_passes_find_nothing():
    alone = two_reduces(reducer("f"), reducer("g", "maximum(a, b)"))
    assert dedup(alone).output == alone
    shared = REDUCERS.replace("two = f32[] reduce(x, zero)", "two = f32[] reduce(x, one)")
    assert dedup(shared).output == dedup(shared, "merge").output != shared


def test_what_only_the_conversion_repeats_is_no_finding():
    # In StableHLO each rng takes its shape from a constant of its own.
    draws = "\n".join(f"{name} = f32[4] rng(x, x), distribution=rng_uniform" for name in "ab")
    text = entry(f"x = f32[] parameter(0)\n{draws}\nROOT r = f32[4] subtract(a, b)")
    result = dedup(text)
    assert (result.output, result.rewrites) == (text, ())


@pytest.mark.parametrize(
    ("note", "expected"), [(', backend_config={"known_trip_count":{"n":"5"}}', (5, True)), ("", (1, False))]
)
def test_all_reduces_are_counted_through_the_trips_that_xla_noted(note, expected):
    callees = f"""HloModule m
{reducer("sum")}
more {{
  c = f32[] parameter(0)
  ROOT go = pred[] compare(c, c), direction=LT
}}
step {{
  s = f32[] parameter(0)
  ROOT total = f32[] all-reduce(s), to_apply=sum
}}"""
    text = entry(f"x = f32[] parameter(0)\nROOT w = f32[] while(x), condition=more, body=step{note}", callees)
    counts = dedup(text, "merge").stats.before
    assert (counts.all_reduces, counts.traffic_known) == expected


def test_without_merge_nothing_is_shared():
    assert dedup(REDUCERS, []).output == REDUCERS


@pytest.mark.parametrize(
    "text",
    [
        twice(root="(f32[2]) tuple(f32[2] add(a, b))"),
        twice(root="(f32[2], f32[2]) tuple(a, b)"),
        twice("p = (f32[2], s32[]) parameter(0)\nx = f32[2] get-tuple-element(p), index=0"),
        twice(header="HloModule m, input_output_alias={ {}: (0, {}, may-alias) }, replica_count=2"),
    ],
)
def test_the_signature_and_settings_survive_the_way_back(text):
    result = dedup(text)
    assert result.output.count(" tanh(") == 1
    assert result.calls("after").header == parse(text).header


def test_metadata_survives_the_way_back():
    assert (
        'op_name="layer/act"'
        in dedup(twice().replace("tanh(x)", 'tanh(x), metadata={op_name="layer/act"}')).output
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (twice(header="HloModule m, is_scheduled=true"), "a schedule"),
        (twice(root="f32[2] multiply(a, b), control-predecessors={x}"), "control dependencies"),
        (twice(root="(f32[2], (f32[2])) tuple(a, (f32[2]) tuple(b))"), "nested tuples"),
        (twice(root="f32[2] get-tuple-element(a), index=4"), "XLA can't convert it"),  # XLA aborts on this.
        (twice(root="f32[3] add(a, b)"), "XLA can't convert it"),
    ],
)
def test_what_would_not_come_back_is_left_to_merge(text, cause):
    result = dedup(text)
    assert result.output == text
    assert cause in result.summary()


@pytest.mark.parametrize(
    ("group", "attribute"),
    [
        ("replica_groups={{0,1},{2,3}}", "mhlo.num_replicas = 4"),
        ("channel_id=1, replica_groups=[2,2]<=[4], use_global_device_ids=true", "mhlo.num_partitions = 4"),
    ],
)
def test_the_number_of_devices_is_read_from_the_collectives(group, attribute):
    text = module(reducer("f") + reducer("g"), reduce("f"), f"all-reduce(one), {group}, to_apply=g")
    assert attribute in stablehlo_text(parse(text))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = f32[] parameter(0)\nb = f32[] ad(a)", r"line 4.*opcode.*\n.*ad\(a\)\n +\^"),
        ("a = f32[] parameter(0)\nb = f32[] add(a, c)", "line 4.*does not exist: c"),
        ("a = f32[2] constant({1, ...})", "line 3.*left out"),
        ("a = f32[] parameter(3)", "XLA can't read"),  # XLA aborts on this,
        (
            "a = " + "(" * 50_000 + "f32[]" + ")" * 50_000 + " parameter(0)",
            "XLA can't read",
        ),  # and overflows.
    ],
    ids=range(5),
)
def test_bad_input_is_explained_and_the_next_is_read(body, message):
    with pytest.raises(DedupError, match=message) as caught:
        dedup(entry(body))
    assert len(str(caught.value)) < 900
    assert len(dedup(REDUCERS, "merge").rewrites) == 1


def test_xla_is_stopped_when_it_takes_too_long(monkeypatch):
    monkeypatch.setattr("dedup_core.worker.client.Limits", lambda: Limits(seconds=0.001))
    with pytest.raises(DedupError, match="passed its time limit"):
        parse(entry("".join(f"c.{n} = f32[] constant({n})\n" for n in range(30_000))))


def test_threads_get_their_own_answers():
    texts = [REDUCERS.replace("HloModule m", f"HloModule m{n}") for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        headers = [hlo.header for hlo in pool.map(parse, texts)]
    assert [header.split(",")[0] for header in headers] == [f"HloModule m{n}" for n in range(12)]


@pytest.mark.parametrize("path", outside_inputs("hlo/[hp]*.hlo"), ids=lambda path: path.stem)
def test_real_programs_compute_the_same_after_all_passes(path):
    result = dedup(path)
    assert result.stats.after.ops < result.stats.before.ops
    assert result.check(trials=1).status == "same"
