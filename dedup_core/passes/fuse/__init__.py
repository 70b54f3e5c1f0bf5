"""The `fuse` pass. Start at `fusion`, which has the idea and names the other modules in reading order."""

from dedup_core.passes.fuse.fusion import run as run
