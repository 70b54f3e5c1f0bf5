"""What the handles of one run of a user's pass share, and the limits that stop a pass that runs away."""

import time
from collections.abc import Hashable
from itertools import count

from dedup_core.analysis.effects import Effects
from dedup_core.analysis.equivalence import Equivalence
from dedup_core.extend.scope import Scopes
from dedup_core.ir import bindings
from dedup_core.ir.rewriter import Rewriter
from dedup_core.model.errors import DedupError
from dedup_core.ops.table import info_of
from dedup_core.worker.client import raise_if_stopped

# Each limit is a base, and a share for every op of the module.
STEPS, STEPS_PER_OP = 1000, 10
SECONDS, SECONDS_PER_OP = 10.0, 0.005


class Misuse(DedupError):
    """A pass asked for something that would break the module. Nothing has been changed."""


class Session:
    """Lasts from the first call of a pass's function until the pass has nothing left to do."""

    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter
        self.scopes = Scopes(rewriter.ids)
        self.is_open = True
        size = len(rewriter.ids.ops)
        self._first_step, self._steps = rewriter.steps, STEPS + STEPS_PER_OP * size
        # Processor time, so that a pause in a debugger doesn't count.
        self._started, self._seconds = time.thread_time(), SECONDS + SECONDS_PER_OP * size
        self._effects: Effects | None = None
        self._equivalence = Equivalence()
        self._fingerprints: dict[Hashable, int] = {}
        self._bodies: dict[Hashable, int] = {}
        self._numbers = count()

    def check(self) -> None:
        """Raise if the pass may not go on."""
        raise_if_stopped()
        if not self.is_open:
            raise Misuse("This belongs to a run that is over. A pass can't keep ops or values for later.")
        if self.rewriter.steps - self._first_step > self._steps:
            last = self.rewriter.since(self.rewriter.steps - 1)[0].reason
            raise Misuse(
                f"It is still rewriting after {self._steps:,} steps; the last said {last!r}. A pass is "
                "called until it changes nothing, so its rule must not match its own output."
            )
        if time.thread_time() - self._started > self._seconds:
            raise Misuse(f"It has not finished after {self._seconds:.0f} seconds. Look for an endless loop.")

    def is_pure(self, op: bindings.Op) -> bool:
        self._effects = self._effects or self.rewriter.analysis(Effects)
        return not info_of(op).terminator and self._effects.of(op).pure

    def fingerprint(self, op: bindings.Op) -> int:
        head = self._equivalence.head(op, (), commutes=False)
        body = self._equivalence.body(op) if len(op.regions) or info_of(op).hidden_properties else None
        if head[0].elided or (body is not None and body.elided is not None):
            return self._fingerprints.setdefault(self.rewriter.id(op), next(self._numbers))
        if body is None:
            return self._fingerprints.setdefault(head, next(self._numbers))
        return self._bodies.setdefault((head, body.key), next(self._numbers))

    def forget(self) -> None:
        """Drop what speaks of particular ops and values: a new one may take an erased one's address."""
        self._effects = None
        self._bodies.clear()
