"""The command line."""

from nbext.cli.main import main

__all__ = ["main"]
