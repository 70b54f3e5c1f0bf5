"""Repair of loops that are tiled already and repeat work. Start at `loops`."""

from dedup_core.passes.fuse.repair.loops import repair_loops as repair_loops
