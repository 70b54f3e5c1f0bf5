"""Merging identical functions. Read `functions` first, then `identical`."""

from dedup_core.passes.merge.functions import run as run
