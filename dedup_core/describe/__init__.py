"""From live IR to plain data."""

from dedup_core.describe.columns import snapshot
from dedup_core.describe.source import printed, source_of

__all__ = ["printed", "snapshot", "source_of"]
