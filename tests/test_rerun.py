"""In Jupyter, cells run again and in any order, and parameters change between them."""

import json
import re

import nbformat
import pytest
from live_kernel import kernel
from toys import toy

from reidlib.workflow.names import names_in
from reidlib.workflow.runner import shipped_notebooks
from reidlib.workflow.tables import read_csv

each_notebook = pytest.mark.parametrize("path", shipped_notebooks().values(), ids=shipped_notebooks())
PARAMETERS = 'output_dir = "out"\nseed = 0\nlam: float | None = None\ndataset = "synthetic"'
START = """\
import pandas as pd
from types import SimpleNamespace
from reidlib.methods import PHDL
from reidlib.workflow.output import Output
out = Output(output_dir, "toy.ipynb", globals())"""
DRAW = "def draw():\n    return seed"
DATA = "drawn = draw()\ndataset = [dataset]"
MODEL = "model = PHDL(**out.settings(PHDL))"
FIT = "%time table = pd.DataFrame({'seed': [drawn], 'lam': [str(model.lam)]})"
FINISH = "out.finish(table, SimpleNamespace(settings=dict, notes=()))"
CELLS = START, DRAW, DATA, MODEL, FIT, FINISH


def code_cells(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@each_notebook
def test_a_name_that_cells_share_is_set_by_one_cell(path):
    """So that no order of cells can change what another sees."""
    cells = [names_in(source) for source in code_cells(path)]
    shared = {name for cell in cells for name in cell.reads.union(*cell.later.values())}
    assert [name for name in sorted(shared) if sum(name in cell.sets for cell in cells) > 1] == []


@each_notebook
def test_every_cell_gives_its_output_again_after_run_all(path, tmp_path):
    cells = code_cells(path)
    with kernel(tmp_path) as run:
        first = [run(source) for source in cells]
        assert not [output for output in first if re.search(r"^(\w+Error|reidlib):", output, re.MULTILINE)]
        for source, expected in reversed(list(zip(cells, first, strict=True))):
            again = run(source)
            if "draw_costs(costs, axes, title)\nout" not in source:  # a plot of measured times
                assert again == expected, source


def record(folder):
    parameters = json.loads((folder / "provenance.json").read_bytes())["parameters"]
    row = read_csv(folder / "results.csv").iloc[0]
    assert (parameters["seed"], str(parameters["lam"])) == (row["seed"], row["lam"])
    assert parameters["dataset"] == "synthetic"
    return parameters["seed"], parameters["lam"]


def test_a_changed_parameter_takes_effect_and_the_provenance_describes_the_numbers(tmp_path):
    toy(tmp_path / "toy.ipynb", *CELLS, parameters=PARAMETERS)
    out = tmp_path / "out"
    with kernel(tmp_path) as run:
        assert "Error" not in "".join(map(run, [PARAMETERS, *CELLS])) and record(out) == (0, None)

        run(PARAMETERS.replace("seed = 0", "seed = 1").replace("= None", "= 0.5"))
        assert "Error" not in "".join(map(run, CELLS[1:]))
        assert (record(out), record(out / "previous")) == ((1, 0.5), (0, None))

        run("lam = 2 * lam")  # the data need not be drawn again
        assert "`model` was computed with lam=0.5, which is now 1.0" in run(FIT)
        assert f"run the cells again from `{MODEL}` down" in run(FINISH) and record(out) == (1, 0.5)
        assert "reidlib" not in "".join(map(run, [MODEL, FIT, FINISH])) and record(out) == (1, 1.0)

        run("seed = 2")
        for cells in ([], [START], [MODEL, FIT], ["1 / 0\ndrawn = draw()", FIT]):
            assert "nothing was written" in [*map(run, [*cells, FINISH])][-1] and record(out) == (1, 1.0)

        run('output_dir = "other"')
        assert "Error" not in "".join(map(run, [DATA, FIT, FINISH]))
        assert (record(tmp_path / "other"), record(out)) == ((2, 1.0), (1, 1.0))


@pytest.mark.parametrize(
    ("source", "reads", "sets"),
    [
        ("a = b\nc = a", "b", "a c"),
        ("a += 1\nb[i].x = 2\nc.append(d)", "a b c d i", "a b c"),
        ("for i in a:\n    b = i\n    c(b)", "a c", "b i"),
        ("with f() as a:\n    g(a, b := 1, b)", "f g", "a b"),
        ("a = [i + b for i in c]\nimport d.e", "b c", "a d"),
        ("%%capture\na = b", "b", "a"),
        ("def f(x):\n    return x + a", "", "f"),
        ("class A:\n    x = a\n    def f(self): b", "a", "A"),
        ("not python", "python", ""),
        ("a = (", "", ""),
    ],
)
def test_the_names_in_a_cell(source, reads, sets):
    assert names_in(source)[:2] == (set(reads.split()), set(sets.split()))


def test_no_lesson_has_an_output_widget():
    """Plain papermill can wait for ever at one."""
    sources = [source for path in shipped_notebooks().values() for source in code_cells(path)]
    assert sum("plots.explore(" in source for source in sources) >= 2
    assert not [source for source in sources if re.search(r"\binteract|widgets\.Output", source)]
