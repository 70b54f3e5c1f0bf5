"""From live IR to plain data."""

from dedup_core.describe.columns import snapshot
from dedup_core.describe.printing import listing

__all__ = ["listing", "snapshot"]
