"""Find redundant work in MLIR programs, remove it, and say what changed and why.

`__init__.pyi` lists the names. Each loads on first use: the worker needs few of them, and must start quickly.
"""

from dedup_core import check
from dedup_core.model.exports import lazy_exports

del check  # Python binds this name to the subpackage only once. From here on it means the function.
__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
