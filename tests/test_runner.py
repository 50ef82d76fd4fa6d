import json
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
from toys import SAVE, toy

from reidlib.errors import ReidError
from reidlib.workflow import reproduce, runner
from reidlib.workflow.parameters import check, declared, literal, parse_assignments
from reidlib.workflow.runner import read_notebook, run_notebook


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def kinds():
    return declared(read_notebook(toy(Path("toy.ipynb"))), "toy")


@pytest.fixture
def no_kernel(monkeypatch):
    monkeypatch.setattr(runner, "execute", lambda *_: pytest.fail("a kernel started"))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*") if path.is_file()}


def test_assignments_split_at_the_first_equals_sign():
    assert parse_assignments(["a=1", "b=x=y", "c="]) == {"a": "1", "b": "x=y", "c": ""}
    for bad in (["a"], ["=1"], ["a=1", "a=2"]):
        with pytest.raises(ReidError):
            parse_assignments(bad)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("false", False), ("True", True), ("none", None), ("12", 12), ("1e-3", 0.001), ("1e3", 1000)],
        *[("1.0", 1.0), ("[1,2]", [1, 2]), ("[a, [1e-3]]", ["a", [0.001]]), ("{a: no}", {"a": False})],
        *[("mean", "mean"), ("", ""), ("[1", "[1"), ("{a: [1", "{a: [1")],
    ],
)
def test_untyped_text(text, value):
    assert repr(literal(text)) == repr(value)


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        *[("tune", "false", False), ("tune", np.bool_(False), False), ("seed", "007", 7)],
        *[("seed", np.int64(3), 3), ("alpha", "1e-3", 0.001), ("alpha", 2, 2.0)],
        *[("alpha", np.float32(0.5), 0.5), ("limit", "none", None), ("limit", "3", 3.0)],
        *[("dataset", "007", "007"), ("dataset", "false", "false"), ("dataset", Path("a"), "a")],
        *[("cameras", "1,2", "1,2"), ("splits", "10", 10), ("splits", "my.json", "my.json")],
        *[("methods", "007, no", ["007", "no"]), ("methods", "['a,b', c]", ["a,b", "c"])],
        *[("methods", "phdl", ["phdl"]), ("methods", "", []), ("pair", "(1, 2)", [1, "2"])],
        *[("sizes", given, [1, 2]) for given in ("[1,2]", "1,2", (1, 2), range(1, 3), np.array([1, 2]))],
        *[("extra", "1e-3", 0.001), ("extra", (np.int8(1), Path("a")), [1, "a"])],
    ],
)
def test_values_arrive_in_the_type_of_their_parameter(kinds, name, given, value):
    assert repr(check({name: given}, kinds, "toy")[name]) == repr(value)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sede": 1}, "no parameter 'sede'; did you mean 'seed'"),
        ({"zzz": 1}, "choose from dataset, seed"),
        *[({"seed": bad}, "must be int") for bad in ("1.5", "true", True, "", None, "[1]")],
        *[({"sizes": bad}, r"must be list\[int\]") for bad in ("1,x", "[1", 3, "{a: 1}")],
        ({"alpha": "nan"}, "must be float"),
        ({"tune": "maybe"}, "must be bool"),
        ({"pair": "1,2,3"}, "must be tuple"),
        ({"extra": object()}, "'extra'"),
        ({"output_dir": "other"}, "give only --out"),
    ],
)
def test_bad_parameters_are_refused_before_a_kernel_starts(no_kernel, parameters, message):
    with pytest.raises(ReidError, match=message):
        run_notebook(toy(Path("toy.ipynb")), parameters, Path("out"))
    assert not Path("out").exists()


def test_bad_notebooks_and_folders_are_refused_before_a_kernel_starts(no_kernel):
    Path("text.ipynb").write_text("not JSON")
    nbformat.write(nbformat.v4.new_notebook(), "untagged.ipynb")
    for notebook, out, message in [
        ("absent", "out", "unknown notebook 'absent'"),
        ("text.ipynb", "out", "as a notebook"),
        ("untagged.ipynb", "out", "tag exactly one"),
        (toy(Path("derived.ipynb"), parameters="a = 1\nb = 2 * a"), "out", "derived values"),
        (toy(Path("bare.ipynb"), parameters="a = 1"), "out", "no parameter 'output_dir'"),
        (toy(Path("toy.ipynb")), ".", r"toy\.ipynb is not as reidlib wrote it"),
        ("toy.ipynb", "text.ipynb", "cannot write"),
    ]:
        with pytest.raises(ReidError, match=message):
            run_notebook(notebook, {}, Path(out))


def test_a_run_uses_this_interpreter_and_the_callers_folder_quietly(monkeypatch, capfd):
    Path("kernels/python3").mkdir(parents=True)
    Path("kernels/python3/kernel.json").write_text('{"argv": ["absent"], "display_name": "x"}')
    monkeypatch.setenv("JUPYTER_PATH", str(Path.cwd()))
    dataset = Path("d'é {x}")
    dataset.write_text("found")
    report = "import json, sys\nprint(json.dumps([sys.executable, Path(dataset).read_text(), tune, sizes]))"
    given = {"dataset": dataset, "tune": "false", "sizes": "1,2", "output_dir": "o {x}"}
    executed = run_notebook(toy(Path("elsewhere/toy.ipynb"), SAVE, report), given)
    assert executed == Path("o {x}/toy.ipynb")
    cells = nbformat.read(executed, as_version=4).cells
    assert json.loads(cells[-1].outputs[0].text) == [sys.executable, "found", False, [1, 2]]
    assert 'output_dir = "o {x}"' in cells[2].source
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("raise KeyError('a')", r"toy failed in cell 4 \(`raise KeyError.*`\): KeyError: 'a'"),
        ("assert 0, 'two\\nlines'", "cell 4 .*: AssertionError: two lines"),
        ("import sys; sys.exit(0)", "cell 4 .*: SystemExit: 0"),
        ("import os; os._exit(0)", "cell 4 .*: the kernel died"),
    ],
)
def test_a_failure_names_its_cell_and_publishes_only_the_notebook(source, message):
    with pytest.raises(ReidError, match=message) as failure:
        run_notebook(toy(Path("toy.ipynb"), SAVE, source, "1"), {}, Path("out"))
    assert "\n" not in str(failure.value)
    assert list(contents("out")) == ["toy.failed.ipynb"]


def test_reruns_replace_only_what_reidlib_wrote():
    path, out = Path("toy.ipynb"), Path("out")
    run_notebook(toy(path, SAVE, "(out / 'old.csv').touch()"), {}, out)
    (out / "notes.txt").write_text("mine")
    first = contents(out)

    with pytest.raises(ReidError, match=r"wrote no results\.csv"):
        run_notebook(toy(path, "1"), {}, out)
    with pytest.raises(ReidError, match=r"notes\.txt is not as reidlib wrote it"):
        run_notebook(toy(path, SAVE, "(out / 'notes.txt').touch()"), {"seed": 1}, out)
    assert first.items() <= contents(out).items()
    assert next(out.glob("run-*/results.csv")).read_text() == "seed\n1\n"

    run_notebook(toy(path, SAVE), {"seed": 2}, out)
    assert sorted(contents(out)) == ["notes.txt", "results.csv", "toy.ipynb"]
    assert (out / "results.csv").read_text() == "seed\n2\n"

    with pytest.raises(ReidError, match="results of another notebook"):
        run_notebook(toy(Path("other.ipynb"), SAVE), {}, out)

    (out / "results.csv").write_text("edited")
    with pytest.raises(ReidError, match=r"results\.csv is not as reidlib wrote it"):
        run_notebook(path, {}, out)


def test_reproduce_writes_a_report_in_which_names_stay_text(monkeypatch):
    name = "<img src=x>"
    table = "(out / 'a b.csv').write_text(f'id,x\\n007,0.123456789\\n{dataset},1'); (out / 'p.png').touch()"
    toy(Path("notebooks/01_toy.ipynb"), SAVE, table, "print(dataset)")
    monkeypatch.setattr(runner, "shipped", Path)
    monkeypatch.setattr(
        reproduce.data,
        "load",
        lambda name: SimpleNamespace(name=name, synthetic=False, stills=False, precomputed=False),
    )
    index = reproduce.reproduce(name, Path("out")).read_text(encoding="utf-8")
    for part in ("A toy</h2>", "<td>007</td><td>0.1235</td>", '"01_toy/a%20b.csv"', 'src="01_toy/p.png"'):
        assert part in index
    for page in (index, Path("out/01_toy.html").read_text(encoding="utf-8")):
        assert name not in page and "&lt;img src=x&gt;" in page


def test_reproduce_leaves_out_the_video_notebooks_on_stills(monkeypatch, capsys):
    assert reproduce.NEED_VIDEOS.keys() <= runner.shipped_notebooks().keys()
    toy(Path("notebooks/01_data_preparation.ipynb"), "1 / 0")
    toy(Path("notebooks/06_toy.ipynb"), SAVE)
    monkeypatch.setattr(runner, "shipped", Path)
    stills = SimpleNamespace(name="viper", synthetic=False, stills=True, precomputed=False)
    monkeypatch.setattr(reproduce.data, "load", lambda name: stills)
    reproduce.reproduce("viper", Path("out"))
    assert sorted(path.stem for path in Path("out").glob("*.html")) == ["06_toy", "index"]
    assert "leaving out 01_data_preparation: it is mostly about walking cycles" in capsys.readouterr().err


def test_reproduce_checks_the_data_set_first(no_kernel):
    with pytest.raises(ReidError, match="absent"):
        reproduce.reproduce("absent")
    assert not Path("results").exists()
