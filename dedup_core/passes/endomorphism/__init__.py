"""The rule g(f(x1), ..., f(xn)) -> f(g(x1, ..., xn)): do `f` once instead of n times."""

from dedup_core.passes.endomorphism.rule import Endomorphism

__all__ = ["Endomorphism"]
