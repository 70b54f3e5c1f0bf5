"""The long search counts each program once, and finds a pass that is wrong."""

from functools import partial

from dedup_core import dedup, register_pass
from tests.properties.search import GENERATORS, search


def test_each_program_is_counted(tmp_path):
    few = {name: each._replace(count=2) for name, each in GENERATORS.items() if name.startswith("cse f")}
    *_, counts = search(5, 0, tmp_path, few)
    assert counts == {"cse floats": {"programs": 5, "rewritten": 5, "same": 5}}
    assert not list(tmp_path.iterdir())


def test_a_wrong_rewrite_is_found_and_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("dedup_core.passes.registry._REGISTERED", {})

    @register_pass("forget-stores")
    def forget_stores(module):
        for op in module.ops("memref.store"):
            module.erase(op, "Nobody will notice.")

    monkeypatch.setattr("tests.properties.search.dedup", partial(dedup, passes="forget-stores"))
    *_, counts = search(4, 0, tmp_path, {"memory": GENERATORS["cse memory"]})
    assert counts["memory"]["different"] == len(list(tmp_path.glob("different_*.mlir"))) > 0
