"""The notebook extension and the command line of mlir-dedup.

`__init__.pyi` lists the names. Each loads on first use, so that the command line starts without IPython.
"""

from dedup_core.model.exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
