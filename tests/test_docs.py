"""The README's and the manual's examples: Python is run, commands are parsed, and links are followed."""

import re
import shlex
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

import click
import numpy as np
import pytest
from click.exceptions import BadOptionUsage, Exit, MissingParameter, NoArgsIsHelpError
from PIL import Image

from reidlib import cli, data
from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.features import DESCRIPTORS, feature_names, make_descriptors
from reidlib.methods import METHODS
from reidlib.methods.linalg import squared_distances
from reidlib.search.model import Model
from reidlib.workflow import runner
from reidlib.workflow.parameters import check, parse_assignments

ROOT = Path(__file__).parent.parent
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
MAKEFILE = (ROOT / "Makefile").read_text(encoding="utf-8")
INCOMPLETE = MissingParameter, BadOptionUsage, NoArgsIsHelpError, Exit


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, *languages):
    return [code for _, language, code in FENCE.findall(read(page)) if language in languages]


def prose(page):
    return FENCE.sub("", read(page))


def check_notebook(notebook, parameters=None, out=None):
    """What `run_notebook` does before it starts a kernel. nbval runs the notebooks themselves."""
    check(parameters or {}, runner.open_notebook(notebook)[2], notebook)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """The files and variables that the examples take the reader to have. Benchmarks are simulated."""
    small = simulate(n_people=4, n_frames=(2, 2))
    monkeypatch.setattr(data, "load_benchmark", lambda name: replace(small, name=name))
    monkeypatch.setattr(runner, "run_notebook", check_notebook)
    monkeypatch.chdir(tmp_path)
    Path("tracklets").mkdir()
    for tracklet in small.view("2"):
        Image.fromarray(next(tracklet.frames.images([0]))).save(f"tracklets/{tracklet.person}.png")
    Image.fromarray(next(small.view("1")[0].frames.images([0]))).save("person.jpg")
    return {"np": np, "features": np.eye(8), "ids": np.arange(8) // 2, "cameras": np.arange(8) % 2}


def run_examples(page, names):
    for code in blocks(page, "python"):
        exec(compile(code, page, "exec"), names)
    return names


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_run(page, desk):
    run_examples(page, {"__name__": __name__, **desk})


def test_the_example_extensions_work_once_they_are_named(desk, monkeypatch):
    names = run_examples("docs/extending.md", {"__name__": __name__})
    assert names["scores"].groupby("method")["rank1"].mean().min() > 2 * 100 / 30  # twice chance
    monkeypatch.setitem(METHODS, "transfer", names["Transfer"])
    monkeypatch.setitem(DESCRIPTORS, "stripes", names["Stripes"])
    command = "fit --dataset ward --method transfer --features stripes -p ridge=2 --model a.model"
    cli.cli(command.split(), standalone_mode=False)
    model = Model.load("a.model")
    assert (model.method.ridge, model.image_descriptors) == (2, [names["Stripes"]()])


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """The reader's mine.py, made of the examples that the manual puts there."""
    (tmp_path / "mine.py").write_text("\n".join(blocks("docs/your-method.md", "python")), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_the_example_network_is_a_descriptor(mine):
    pytest.importorskip("transformers", reason="needs the deep extra")
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.snapshot_download("microsoft/resnet-50", allow_patterns=["config.json", "model.safetensors"])
    except (OSError, hub.errors.HfHubHTTPError):
        pytest.skip("Hugging Face did not supply microsoft/resnet-50")
    (resnet,), tracklets = make_descriptors("mine:resnet"), simulate(n_people=4).view("1")
    first, later = (resnet(np.concatenate([t.read(resnet.size, [i]) for t in tracklets])) for i in (0, 1))
    assert resnet.blocks == (2048,) and squared_distances(first, later).argmin(axis=1).tolist() == [
        0,
        1,
        2,
        3,
    ]


def check_reidlib(words, whole):
    """Parse a command as the real one does, and look up what it names."""
    command, values = cli.cli, {}
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command, words = command.resolve_command(click.Context(command, **cli.cli.context_settings), words)[
            1:
        ]
    try:
        values = command.make_context("reidlib", words, **cli.cli.context_settings).params
    except INCOMPLETE:
        if whole and not {"--help", "--version"} & set(words):
            raise
    for method in filter(None, values.get("methods") or [values.get("method")]):
        cli._matcher(method, values.get("assignments", ()))
    if values.get("features"):
        feature_names(values["features"])
    if values.get("notebook") and not values["notebook"].isupper():
        axes = {name: text.split(",")[0] for name, text in parse_assignments(values.get("axes", ())).items()}
        check_notebook(values["notebook"], axes | parse_assignments(values["assignments"]))


def check_command(line, whole=True):
    """Unless `whole`, as in running text, required arguments may be left out."""
    match shlex.split(re.sub(r"^(\w+=\S+ +)+", "", line), comments=True):
        case ["reidlib", *words]:
            check_reidlib(words, whole)
        case ["make", *words]:
            variables = [word.partition("=")[0] for word in words if "=" in word]
            assert all(re.search(rf"\$[($]{name}\b", MAKEFILE) for name in variables), line
            assert all(f"\n{word}:" in MAKEFILE for word in words if "=" not in word), line
        case ["python", "-m", module, *_] if module.startswith("reidlib"):
            assert find_spec(module), line
        case ["python", script, *_] if script.endswith(".py"):
            assert (ROOT / script).is_file(), line


@pytest.fixture
def any_path(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_parse(page, any_path, mine):
    for code in blocks(page, "sh", "bash", ""):
        for line in code.replace("\\\n", " ").splitlines():
            check_command(line)
    for line in re.findall(r"`((?:reidlib|make|python) [^`]+)`", prose(page)):
        check_command(line, whole=False)


@pytest.mark.parametrize(
    "line",
    [
        "reidlib reproduse",
        "reidlib data fetch",
        "reidlib reproduce --data ward",
        "reidlib run 03_phdl_benchmark -p sead=1",
        "reidlib sweep 03_phdl_benchmark --grid seed=a,b",
        "reidlib evaluate --dataset ward --method xqda -p rige=1",
        "reidlib evaluate --dataset ward --method xqda --features whose",
        "make tests",
        "make refresh NOTEBOOK=01",
        "python -m reidlib.figures",
        "python benchmarks/absent.py",
    ],
)
def test_a_wrong_command_is_caught(line, any_path):
    with pytest.raises((AssertionError, ReidError, click.UsageError)):
        check_command(line)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_the_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        name, _, anchor = unquote(link).partition("#")
        target = (ROOT / page).parent / (name or Path(page).name)
        assert target.exists(), link
        assert not anchor or target.suffix != ".md" or anchor in anchors(target), link
