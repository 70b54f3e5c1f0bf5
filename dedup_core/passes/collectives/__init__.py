"""The `allreduce` pass: send less data between devices."""

from dedup_core.passes.collectives.simplify import run

__all__ = ["run"]
