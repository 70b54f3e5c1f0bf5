"""The text of whatever the user passes: a string, a file, its bytes, or an object of MLIR or JAX."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from dedup_core.hlo.xla import text_of_live
from dedup_core.model.errors import DedupError
from dedup_core.read import bytecode
from dedup_core.read.explain import TORCH_EXPORT
from dedup_core.read.lexical import abridge, without_locations
from dedup_core.read.limits import MAX_BYTES, check_size
from dedup_core.read.split import unwrap

_ACCEPTED = "Pass MLIR or HLO text, a pathlib.Path, an MLIR module, or jax.jit(f).lower(*args)."
# A location that says more than where the op stood in a string that was once parsed.
_TELLING_LOCATION = re.compile(r'loc\((?<!\wloc\()(?!unknown\)|#loc|"-":)')


class Source(NamedTuple):
    text: str
    name: str | None = None
    """The file, for messages."""
    notes: tuple[str, ...] = ()


def source_of(given: object) -> Source:
    """The text with Unix line ends, and without a byte order mark or a Markdown fence."""
    source = _raw(given)
    text = source.text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text[:8192]:  # Colours of a terminal, from a tool's saved output.
        text = re.sub(r"\x1b\[[\d;]*+[mK]", "", text)
    if "\0" in text[:8192]:
        raise _not_text(source.name)
    return source._replace(text=unwrap(text))


def _raw(given: object) -> Source:
    if isinstance(given, str):
        check_size(len(given), None)
        return Source(given) if given.isascii() else _decode(given.encode(errors="surrogatepass"), None)
    if isinstance(given, os.PathLike):
        return _read_file(Path(given))
    if isinstance(given, bytes | bytearray | memoryview):
        return _decode(bytes(given), None)
    if isinstance(given, type):
        raise DedupError(f"{given.__name__} is a class, not IR. {_ACCEPTED}")
    return _of_object(given)


def _read_file(path: Path) -> Source:
    try:
        size = path.stat().st_size
        check_size(size, str(path))
        with path.open("rb") as file:
            content = file.read(size or MAX_BYTES + 1)  # A pipe has no size, and may have no end.
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise DedupError(
            f"{path}: {reason[0].lower()}{reason[1:]}. Give the path of an MLIR or HLO file."
        ) from None
    return _decode(content, str(path))


def _decode(content: bytes, name: str | None) -> Source:
    check_size(len(content), name)
    if content.startswith(bytecode.MAGIC):
        return Source(
            _tidy(bytecode.to_text(content, name)),
            name,
            ("Read MLIR bytecode. Lines are those of its text.",),
        )
    try:
        return Source(content.decode(), name)
    except UnicodeDecodeError as error:
        if b"\0" in content:
            raise _not_text(name) from None
        line = content.count(b"\n", 0, error.start) + 1
        place = f"{name}:{line}" if name else f"line {line}"
        raise DedupError(f"{place}: the text is not UTF-8 here. Save it as UTF-8.") from None


def _not_text(name: str | None) -> DedupError:
    return DedupError(
        f"{name or 'The input'} is binary, and not MLIR bytecode. "
        "Give MLIR or HLO as text; if it is text in UTF-16, save it as UTF-8."
    )


def _of_object(given: Any) -> Source:
    """Objects are known by what they can do, so that no package is imported to ask for its classes."""
    if hasattr(getattr(given, "operation", None), "get_asm"):
        return Source(_tidy(given.operation.get_asm(enable_debug_info=True)))
    kinds = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(given).__mro__}
    if "jax.Lowered" in kinds:
        return _of_object(given.compiler_ir())
    if "jax.Traced" in kinds:
        return _of_object(given.lower())
    if "jax.Exported" in kinds:
        return Source(given.mlir_module())
    if kinds & {"jax.Compiled", "jaxlib.HloModule", "jaxlib.XlaComputation"}:
        return Source(text_of_live(given))
    if kinds & {"torch.Module", "torch.ExportedProgram", "torch.Graph"}:
        raise DedupError(f"A PyTorch {type(given).__name__} is not IR yet. Pass {TORCH_EXPORT}.")
    if kinds & {"jax.Jaxpr", "jax.ClosedJaxpr"}:
        raise DedupError("A jaxpr is not MLIR yet. Pass jax.jit(f).lower(*args).")
    if callable(given):
        raise DedupError("A function is not IR yet. For JAX, pass jax.jit(f).lower(*args).")
    if hasattr(given, "read"):
        try:
            return _raw(given.read())
        except (OSError, ValueError) as error:
            raise DedupError(f"The open file can't be read: {error}. Pass its pathlib.Path.") from None
    if "dedup_core.Result" in kinds:
        raise DedupError("A Result is not IR. To run the passes on what it made, pass result.output.")
    raise DedupError(f"An object of type {type(given).__name__} is not IR. {_ACCEPTED}")


def _tidy(printed: str) -> str:
    """A module that was printed with its locations keeps them only if they tell something."""
    return printed if _TELLING_LOCATION.search(abridge(printed)) else without_locations(printed).lstrip()
