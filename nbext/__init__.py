"""The notebook extension and the command line of mlir-dedup.

Each function imports what it needs when called, so that the command line starts without IPython.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from dedup_core import Result

__all__ = ["load_ipython_extension", "save_html", "show"]


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Register `%%mlir_dedup` and `%mlir_dedup`. IPython calls this on `%load_ext nbext`."""
    from nbext.magics.dedup import DedupMagics

    shell.register_magics(DedupMagics)


def show(result: "Result", **options: Any) -> object:
    """The view of a result: the widget in a notebook, the summary and a text diff in a terminal.

    The options are `static`, `focus`, `max_nodes` and `verdict`.
    """
    from nbext import outputs

    return outputs.view_of(result, **options)


def save_html(result: "Result", path: str | Path, **options: Any) -> None:
    """Write the view of a result as one file that opens offline."""
    from nbext import view

    view.save_html(result, path, **options)
