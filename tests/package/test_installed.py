"""What an install must provide. CI runs this on the editable install, and on the wheel."""

import os
import shutil
import subprocess
import sysconfig
from importlib import metadata, resources
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect

from nbext.course import notebooks
from tests.jupyterlab import Lab, serve
from tests.shell.programs import SWAPPED

SCRIPTS = sysconfig.get_path("scripts")
COMMAND = shutil.which("mlir-dedup", path=SCRIPTS)


def output_of(*arguments, text=""):
    """Runs the command with nothing else on PATH, so with no system Graphviz and no Node."""
    environment = {**os.environ, "PATH": SCRIPTS}
    return subprocess.check_output([COMMAND, *arguments], input=text, env=environment, encoding="utf-8")


def test_version():
    assert output_of("--version").split() == ["mlir-dedup", metadata.version("mlir-dedup")]


@pytest.mark.parametrize(("emit", "part"), [("mlir", "arith.muli"), ("svg", "<svg"), ("html", "<script")])
def test_opt_needs_no_other_program(emit, part):
    assert part in output_of("opt", "-", "--emit", emit, text=SWAPPED)


@pytest.mark.parametrize("package", ["dedup_core", "nbext"])
def test_types_are_shipped(package):
    assert (resources.files(package) / "py.typed").is_file()


@pytest.fixture(scope="module")
def course_server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("course"), [COMMAND, "lab", "my course", "--no-browser"]) as server:
        yield server


def test_lab_opens_the_tour_on_loopback_behind_a_token(browser, course_server):
    assert urlsplit(course_server.url).hostname == "127.0.0.1"
    with browser.new_context() as context:
        assert context.request.get(f"{course_server.url}api/contents").status == 403
        start = context.request.get(f"{course_server.url}?token={course_server.token}")
        assert start.ok
        assert unquote(urlsplit(start.url).path) == f"/lab/tree/{min(notebooks(solutions=False))}"
    assert course_server.root.name == "my course"


def test_the_magic_draws_in_that_lab(browser, course_server):
    count_widgets = "from nbext.view.outputs import _live; len(_live)"
    cells = ["%load_ext nbext", f"%%mlir_dedup\n{SWAPPED}", count_widgets]
    with Lab(browser, course_server).open(cells) as notebook:
        notebook.run_all()
        expect(notebook.output(1).locator("svg").get_by_text("muli")).to_have_count(2)
        notebook.run(1)  # This closes the first widget, which must not disturb the second.
        expect(notebook.output(1).locator("svg").get_by_text("muli")).to_have_count(2)
        expect(notebook.run(2).locator(".jp-OutputArea-output")).to_have_text("1")
        assert notebook.errors == []


def test_a_long_run_shows_progress_and_can_be_interrupted(lab):
    endless_pass = (
        "import time, nbext.magics.dedup\nfrom dedup_core.worker.client import call\n"
        "nbext.magics.dedup.run = lambda *_, **__: call(time.sleep, 600)"
    )
    with lab.open([f"%load_ext nbext\n{endless_pass}", f"%%mlir_dedup\n{SWAPPED}"]) as notebook:
        notebook.run(0)
        notebook.cell(1).locator(".cm-content").press("Control+Enter")
        expect(notebook.output(1)).to_contain_text("Reading and rewriting…")
        notebook.command("kernelmenu:interrupt")
        expect(notebook.output(1)).to_contain_text("Interrupted.")
        expect(notebook.output(1)).not_to_contain_text("Reading and rewriting…")
