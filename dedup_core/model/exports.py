"""Re-exports that import their module on first use."""

import importlib
import re
from collections.abc import Callable


def lazy_exports(
    package: str, file: str
) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, from the imports in its stub."""
    with open(f"{file}i", encoding="utf-8") as stub:
        modules = {name: module for module, name in re.findall(r"from (\S+) import (\w+)", stub.read())}

    def load(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(modules[name]), name)

    return load, lambda: list(modules), list(modules)
