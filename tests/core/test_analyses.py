"""The graph algorithms, against their definitions."""

from hypothesis import given, settings
from hypothesis import strategies as st

from dedup_core.analysis.dominance import FlowGraph
from dedup_core.analysis.partition import refine
from dedup_core.ir.navigate import blocks_in, walk
from dedup_core.model.graphs import components
from tests.support import read

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def graphs(lowest_target=0):
    def of_size(size):
        targets = st.lists(st.integers(lowest_target, size - 1), max_size=2)
        return st.lists(targets, min_size=size, max_size=size)

    return st.integers(2, 12).flatmap(of_size)


def reach(edges, starts, avoiding=None):
    found, stack = set(), list(starts)
    while stack:
        if (node := stack.pop()) not in found and node != avoiding:
            found.add(node)
            stack += edges[node]
    return found


@seeded
@given(graphs(), st.data())
def test_refine_finds_the_coarsest_stable_partition(edges, data):
    keys = [data.draw(st.integers(0, 1)) for _ in edges]
    labels = keys
    for _ in edges:
        described = [(labels[node], *(labels[each] for each in edges[node])) for node in range(len(edges))]
        labels = [described.index(each) for each in described]
    expected = [[node for node, each in enumerate(labels) if each == label] for label in sorted(set(labels))]
    assert refine(keys, edges) == expected


@seeded
@given(graphs())
def test_components_hold_the_cycles_and_follow_what_they_reach(edges):
    place = {node: i for i, group in enumerate(components(dict(enumerate(edges)))) for node in group}
    for node in range(len(edges)):
        for other in range(len(edges)):
            if other in reach(edges, [node]):
                assert place[other] <= place[node]
                assert (place[other] == place[node]) == (node in reach(edges, [other]))


@seeded
@given(graphs(lowest_target=1))
def test_dominators_and_the_blocks_between(edges):
    ends = ["return", "cf.br ^b{}", "cf.cond_br %c, ^b{}, ^b{}"]
    blocks = [f"^b{i}: " * (i > 0) + ends[len(targets)].format(*targets) for i, targets in enumerate(edges)]
    module = read("func.func @f(%c: i1) {\n" + "\n".join(blocks) + "\n}").open()
    flow = FlowGraph(blocks_in(walk(module.operation)[1]))

    reachable = reach(edges, [0])
    assert set(flow.dominated) == reachable
    for block in reachable:
        assert reach(flow.dominated, [block]) == reachable - reach(edges, [0], avoiding=block)
        for child in flow.dominated[block]:
            leads_on = {each for each in reachable - {block} if child in reach(edges, edges[each], block)}
            assert set(flow.between(child)) == leads_on
