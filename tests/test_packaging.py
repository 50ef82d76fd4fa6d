import re
import shutil
import tomllib
import zipfile
from pathlib import Path

import yaml
from hatchling.builders.wheel import WheelBuilder

import reidlib
from reidlib.files import shipped

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
CONDA_SPELLING = {
    "jupyter-client": "jupyter_client{}",
    "matplotlib": "matplotlib-base{}",
    "nbconvert": "nbconvert-core{}",
    "opencv-python-headless": 'py-opencv[version="{}",build="headless*"]',
}


def for_conda(requirement):
    name = requirement.partition(">")[0].partition("=")[0]
    return CONDA_SPELLING.get(name, name + "{}").format(requirement.removeprefix(name))


def test_the_conda_environment_matches_pyproject():
    *packages, pip = yaml.safe_load((ROOT / "environment.yml").read_bytes())["dependencies"]
    project = PROJECT["project"]
    wanted = [*project["dependencies"], *PROJECT["dependency-groups"]["dev"]]
    wanted += project["optional-dependencies"]["docs"]
    assert set(packages) == {"python" + project["requires-python"], "pip", *map(for_conda, wanted)}
    assert pip == {"pip": ["-e ."]}


def test_the_citation_names_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["version"] == reidlib.__version__


def test_an_editable_install_reads_the_checkout():
    assert shipped("notebooks").resolve() == (ROOT / "notebooks").resolve()


def test_the_wheel_holds_notebooks_and_figures_but_no_leftovers(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "reidlib", source / "reidlib", ignore=shutil.ignore_patterns("*.tmp.*"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    wanted = {"notebooks/01_a.ipynb", "figures/a.csv", "figures/ward/a.json", "figures/ward/b/a.png"}
    for name in wanted | {"notebooks/results/a.csv", "notebooks/.ipynb_checkpoints/a.ipynb", "tests/a.py"}:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).touch()
    (wheel,) = WheelBuilder(str(source)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    code = {path.relative_to(source).as_posix() for path in (source / "reidlib").rglob("*.py")}
    assert names == code | {f"reidlib/{name}" for name in wanted | {"workflow/report.html"}}


def test_the_tests_run_with_the_cluster_extra():
    assert set(PROJECT["project"]["optional-dependencies"]["cluster"]) <= set(
        PROJECT["dependency-groups"]["dev"]
    )


def test_the_lock_names_only_pypi():
    hosts = set(re.findall(r"://([^/\"]+)", (ROOT / "uv.lock").read_text(encoding="utf-8")))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}
