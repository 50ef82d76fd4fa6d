"""The lessons' structure, their self-checks, and the students' copies."""

import ast
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest

from reidlib.course import check, fingerprint
from reidlib.workflow.handouts import BLANK, student_copy, write_course
from reidlib.workflow.runner import execute, read_notebook, shipped_notebooks

NOTEBOOKS = shipped_notebooks()
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS.values(), ids=NOTEBOOKS)


def halves(notebook):
    """The cells of the lesson, and those of its exercises."""
    (start,) = [i for i, cell in enumerate(notebook.cells) if re.search("^## Exercises$", cell.source, re.M)]
    return notebook.cells[:start], notebook.cells[start:]


def code(cells):
    return [cell.source for cell in cells if cell.cell_type == "code"]


def numbers(notebook):
    """The numbers in the exercises' headings."""
    text = "\n".join(cell.source for cell in notebook.cells)
    return [int(number) for number in re.findall(r"^### Exercise (\d+)", text, re.M)]


def verdicts(text):
    return re.findall(r"^Exercise (\d+): (passed|open|wrong)", text, re.M)


def all_say(verdict, notebook):
    return [(str(number), verdict) for number in numbers(notebook)]


def printed(notebook):
    return "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))


def run_exercises(notebook, answer=BLANK):
    """Run the lesson's imports and then the exercises alone, with `answer` in each blank."""
    lesson, exercises = halves(notebook)
    statements = [node for source in code(lesson) for node in ast.parse(source).body]
    imports = [ast.unparse(node) for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    exec("\n".join(imports + code(exercises)).replace(BLANK, answer), {})
    plt.close("all")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("assert True", "passed"),
        ("raise NotImplementedError", "open"),
        ("assert False, 'a hint'", "wrong: a hint"),
        ("assert False", "wrong: an assertion failed"),
        ("{}['a']", "wrong: KeyError: 'a'"),
    ],
)
def test_a_check_reports_and_goes_on(body, said, capsys):
    with check("Exercise 1"):
        exec(body)
    assert capsys.readouterr().out == f"Exercise 1: {said}\n"


def test_a_check_can_be_interrupted():
    with pytest.raises(KeyboardInterrupt), check("Exercise 1"):
        raise KeyboardInterrupt


def test_a_fingerprint_ignores_form_but_not_value():
    assert fingerprint([1, 0]) == fingerprint(np.array([1.0001, -1e-9])) != fingerprint([1.001, 0])
    assert fingerprint("Holds ") == fingerprint("holds") != fingerprint("fails")


@each_notebook
def test_a_lesson_has_all_its_parts(path):
    notebook = nbformat.read(path, 4)
    lesson, exercises = halves(notebook)
    for part in ("**Goals.**", "**Prerequisites.**", "**Running time.**"):
        assert part in lesson[0].source
    assert any("## Takeaways" in cell.source for cell in [*lesson, exercises[0]])
    assert numbers(notebook) in ([1, 2], [1, 2, 3], [1, 2, 3, 4])
    assert not re.search(r"\bout\.\w+\(", "\n".join(code(exercises))), "an exercise must change no result"


@each_notebook
def test_every_shipped_solution_passes(path):
    """nbval holds a rerun to these stored outputs."""
    notebook = nbformat.read(path, 4)
    assert verdicts(printed(notebook)) == all_say("passed", notebook) != []


@each_notebook
def test_a_students_copy_holds_no_solution(path):
    solved, copy = nbformat.read(path, 4), student_copy(path)
    nbformat.validate(copy)
    text = "\n".join(cell.source for cell in copy.cells)
    assert "SOLUTION" not in text
    assert text.count(BLANK) == "".join(code(solved.cells)).count("# BEGIN SOLUTION") >= len(numbers(solved))
    assert not re.search(r"\*\*(Worked )?solution", text, re.I), "tag the worked answer `solution`"
    assert not [cell for cell in copy.cells if "solution" in cell.metadata.get("tags", [])]
    assert not [cell for cell in copy.cells if cell.get("outputs") or cell.get("execution_count")]


@each_notebook
@pytest.mark.parametrize(("answer", "verdict"), [(BLANK, "open"), ("pass", "wrong"), ("return 0", "wrong")])
def test_no_check_passes_without_a_real_answer(path, answer, verdict, capsys):
    copy = student_copy(path)
    run_exercises(copy, answer)
    assert verdicts(capsys.readouterr().out) == all_say(verdict, copy)


def test_the_command_writes_copies_that_run_unsolved(tmp_path):
    subprocess.run([sys.executable, "-m", "reidlib", "course", "--out", tmp_path], check=True)
    assert sorted(path.stem for path in tmp_path.iterdir()) == list(NOTEBOOKS)
    notebook = read_notebook(tmp_path / "01_data_preparation.ipynb")
    assert execute(notebook, "copy", tmp_path, bar=False) is None
    assert verdicts(printed(notebook)) == all_say("open", notebook) != []


def test_a_second_run_keeps_a_students_work_and_restores_what_is_missing(tmp_path):
    list(write_course(tmp_path))
    edited, deleted, *_ = sorted(tmp_path.iterdir())
    edited.write_text("my answers")
    deleted.unlink()
    first, second, *_ = write_course(tmp_path)
    assert first.startswith("kept") and edited.read_text() == "my answers"
    assert second.startswith("wrote") and deleted.is_file()
