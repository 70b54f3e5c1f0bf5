"""Structure and control flow: builtin, func, scf, cf, affine's loops and gpu's ids."""

from dedup_core.ops.rows import BARRIER, BRANCH, LOOP, OBSERVABLE, TERMINATOR, rows
from dedup_core.ops.semantics import PURE, OpInfo, Regions, Role

INDIRECT_CALL = "func.call_indirect"
"""Its first operand is the function, and the others are the arguments."""
RETURN = "func.return"

OPS = {
    "builtin.module": OpInfo(observable=True, role=Role.SYMBOL_TABLE),
    "gpu.module": OpInfo(observable=True, role=Role.SYMBOL_TABLE),
    # A thread's place in the launch. The rest of gpu stays opaque: it depends on which lanes are active.
    **rows(
        "gpu",
        """block_dim block_id cluster_block_id cluster_dim cluster_dim_blocks cluster_id global_id grid_dim
        lane_id num_subgroups subgroup_id subgroup_size thread_id""",
        PURE,
    ),
    **rows("gpu", "return terminator yield", TERMINATOR),
    "builtin.unrealized_conversion_cast": PURE,
    "func.func": OpInfo(observable=True, role=Role.FUNCTION),
    "func.call": OpInfo(role=Role.CALL),
    INDIRECT_CALL: BARRIER,
    "func.constant": PURE,
    RETURN: TERMINATOR,
    **rows("affine", "apply delinearize_index max min", PURE),
    "affine.linearize_index": OpInfo(hidden_properties=True),
    **rows("affine", "for parallel", LOOP),
    "affine.if": BRANCH,
    "affine.yield": TERMINATOR,
    **rows("scf", "for forall parallel while", LOOP),
    **rows("scf", "execute_region if index_switch", BRANCH),
    **rows("scf", "condition reduce.return yield", TERMINATOR),
    "scf.forall.in_parallel": OpInfo(terminator=True, regions=Regions.BRANCHES),
    "scf.reduce": OpInfo(terminator=True, regions=Regions.REPEATED),
    **rows("cf", "br cond_br switch", TERMINATOR),
    "cf.assert": OBSERVABLE,
}
