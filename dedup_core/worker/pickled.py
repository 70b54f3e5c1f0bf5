"""Users' objects on their way to the worker. Their functions may exist only in a notebook."""

import pickle
import sys
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from dedup_core.model.errors import OptionError

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Pickled(Generic[_Value]):
    """A value as it is now, with the code of its functions and the variables that they use."""

    data: bytes
    path: tuple[str, ...]
    """Where to find the modules that it refers to."""

    @staticmethod
    def of(value: _Value, call: str) -> "Pickled[_Value]":
        """`call` is the function that the user gave the value to."""
        if not value:  # Nothing is registered, as a rule, and cloudpickle is slow to import.
            return Pickled(pickle.dumps(value), ())
        import cloudpickle

        try:
            return Pickled(cloudpickle.dumps(value), tuple(map(str, sys.path)))
        except Exception as error:
            raise OptionError(
                f"{call}: a function that it was given can't be sent to the worker process: {error}. "
                "Give a Python function that imports or creates what it needs in its own body."
            ) from None

    def load(self) -> _Value:
        value: _Value = _load(self)
        return value


@lru_cache(16)
def _load(pickled: Pickled[Any]) -> Any:
    sys.path += [folder for folder in pickled.path if folder not in sys.path]
    return pickle.loads(pickled.data)
