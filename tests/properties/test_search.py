"""The long search counts each program once, and finds a pass that is wrong."""

from dedup_core.passes.cse.reuse import Reuse
from tests.properties.search import GENERATORS, search


def test_each_program_is_counted(tmp_path):
    few = {name: each._replace(count=2) for name, each in GENERATORS.items() if name.startswith("cse f")}
    *_, counts = search(5, 0, tmp_path, few)
    assert counts == {"cse floats": {"programs": 5, "rewritten": 5, "same": 5}}
    assert not list(tmp_path.iterdir())


def test_a_wrong_rewrite_is_found_and_saved(tmp_path, monkeypatch):
    objection = Reuse._objection

    def blind_to_writes(*arguments):
        found = objection(*arguments)
        return None if found and found.rule == "write in between" else found

    monkeypatch.setattr(Reuse, "_objection", blind_to_writes)
    *_, counts = search(4, 0, tmp_path, {"memory": GENERATORS["cse memory"]})
    assert counts["memory"]["different"] == len(list(tmp_path.glob("different_*.mlir"))) > 0
