"""Common subexpression elimination. Read `simplify` first, then `table` and `dead_code`."""

from dedup_core.passes.cse.simplify import run as run
