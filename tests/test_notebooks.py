"""What nbval leaves unchecked in the shipped notebooks, and proof that the checks can fail."""

import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from toys import toy

from reidlib.errors import ReidError
from reidlib.workflow.parameters import declared
from reidlib.workflow.runner import shipped_notebooks
from scripts.refresh_notebooks import refresh

ROOT = Path(__file__).parent.parent
each_notebook = pytest.mark.parametrize("path", shipped_notebooks().values(), ids=shipped_notebooks())


def assert_executed(path):
    """nbval passes any cell that has no execution count, so require one clean run from the top."""
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1)), "run `make refresh`"
    for cell in cells:
        assert "nbval-skip" not in cell.metadata.get("tags", [])
        assert not [out for out in cell.outputs if out.output_type == "error" or out.get("name") == "stderr"]


def nbval(path):
    """Check one notebook under the project's own pytest settings."""
    command = [sys.executable, "-m", "pytest", "-c", "pyproject.toml", "-p", "no:cacheprovider", path]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A notebook with a result, an address and a widget, and fresh outputs."""
    widget = "import ipywidgets\nipywidgets.IntSlider()"
    path = toy(tmp_path_factory.mktemp("stored") / "toy.ipynb", "print(41 + seed)", "object()", widget)
    notebook = nbformat.read(path, 4)
    notebook.cells[-1].metadata.tags = ["nbval-ignore-output"]
    nbformat.write(notebook, path)
    refresh(path)
    return path


def test_every_notebook_is_in_the_numbered_sequence():
    assert list(shipped_notebooks().values()) == sorted((ROOT / "notebooks").glob("*.ipynb")) != []


@each_notebook
def test_notebook_is_stored_executed(path):
    assert_executed(path)


@each_notebook
def test_notebook_takes_the_common_parameters(path):
    notebook = nbformat.read(path, 4)
    assert {"dataset", "seed", "output_dir"} <= declared(notebook, path.stem).keys()
    assert notebook.metadata.kernelspec.name == "python3"


def test_a_refreshed_notebook_passes(stored):
    assert_executed(stored)
    assert "4 passed" in nbval(stored).stdout


def test_a_changed_result_fails(stored, tmp_path):
    changed = tmp_path / "changed.ipynb"
    changed.write_text(stored.read_text().replace("seed = 0", "seed = 1"))
    result = nbval(changed)
    assert result.returncode == 1 and "1 failed, 3 passed" in result.stdout


def test_an_unexecuted_notebook_fails(tmp_path):
    with pytest.raises(AssertionError, match="make refresh"):
        assert_executed(toy(tmp_path / "toy.ipynb", "print(seed)"))


def test_a_second_refresh_changes_no_byte(stored):
    before = stored.read_bytes()
    refresh(stored)
    assert stored.read_bytes() == before


def test_a_failed_refresh_leaves_the_notebook_alone(tmp_path):
    path = toy(tmp_path / "toy.ipynb", "1 / 0")
    before = path.read_bytes()
    with pytest.raises(ReidError, match=r"cell 3 .*ZeroDivisionError"):
        refresh(path)
    assert path.read_bytes() == before
