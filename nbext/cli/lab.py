"""`mlir-dedup lab`: copy the course to a folder and open JupyterLab there."""

import os
import sysconfig
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

from dedup_core import DedupError
from nbext.files import write_whole


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        type=Path,
        default="mlir-dedup-course",
        help="where the notebooks go; files that are there stay as they are (default: %(default)s)",
    )
    parser.add_argument("--solutions", action="store_true", help="add the solved lessons, in DIR/solutions")
    parser.add_argument("--no-launch", action="store_true", help="only copy the notebooks")
    parser.add_argument(
        "--no-browser", action="store_true", help="print JupyterLab's address, and open nothing"
    )
    parser.add_argument(
        "--port", type=_port, help="JupyterLab's port (default: the first free one from 8888)"
    )


def run(arguments: Namespace) -> int:
    from nbext.course.versions import notebooks

    folder = arguments.folder.expanduser().absolute()
    files = notebooks(solutions=False)
    tour = min(files)
    if arguments.solutions:
        files = files | {f"solutions/{name}": text for name, text in notebooks(solutions=True).items()}
    added = _add_missing(files, folder)
    kept = f", and kept the {len(files) - added} that were there" if added < len(files) else ""
    print(f"Copied {added} of {len(files)} notebooks to {folder}{kept}.", flush=True)
    if not arguments.no_launch:
        _launch(folder, tour, arguments)
    return 0


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port. Give a number up to 65535.")
    return int(text)


def _add_missing(files: Mapping[str, str], folder: Path) -> int:
    """Write the files that the folder lacks, and count them. What is there may be the user's work."""
    missing = [name for name in files if not os.path.lexists(folder / name)]
    try:
        for name in missing:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_whole(folder / name, files[name])
    except OSError as error:
        raise DedupError(
            f"{folder}: can't put the course here: {error.strerror}. Name another folder."
        ) from None
    return len(missing)


def _launch(folder: Path, notebook: str, arguments: Namespace) -> None:
    """Run JupyterLab until the user stops it. It makes up a token, and prints its address with it."""
    if not find_spec("jupyterlab"):
        raise DedupError(
            "JupyterLab is not installed. Run `pip install jupyterlab`, or open the notebooks elsewhere."
        )
    from jupyterlab.labapp import LabApp

    flags = [
        "--ip=127.0.0.1",
        "--allow-root",  # Containers have no other user.
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{quote(notebook)}",
    ]
    if arguments.no_browser:
        flags.append("--no-browser")
    if arguments.port is not None:
        flags.append(f"--port={arguments.port}")
    # Cells and terminals can then run `mlir-dedup` even though the environment was never activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    LabApp.launch_instance(flags)
