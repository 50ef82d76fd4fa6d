"""A user's own method or descriptor, from their own file, in each place that takes a name."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from made_up import write
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsTransformer, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.random_projection import SparseRandomProjection
from test_cli import reidlib  # noqa: F401
from test_contract import toy

from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment, Tuned, evaluate
from reidlib.features import make_descriptors
from reidlib.methods import Euclidean, Transformed, make_method
from reidlib.search.model import Model
from reidlib.workflow.runner import run_notebook
from reidlib.workflow.sweep import run_sweep
from reidlib.workflow.tables import read_csv

MINE = """\
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from reidlib.features import Descriptor
from reidlib.methods import Matcher
from reidlib.methods.linalg import mean_distances
import helper

class Signed(Matcher):
    def __init__(self, power: float = 1.0):
        self.power = power
    def _fit(self, probe, gallery):
        self.sign_ = helper.SIGN
    def _distances(self, probe, gallery):
        return self.sign_ * mean_distances(probe, gallery) ** self.power

pipe = make_pipeline(PCA(3), Normalizer())

def build():
    return PCA(4)

def colours(pictures):
    return pictures[:, helper.ROWS, 10:22].mean(axis=2)
colours.size = (64, 32)

def one_picture(picture):
    return picture.mean(axis=(0, 1))

@dataclass(frozen=True)
class Middle(Descriptor):
    size, blocks = (4, 1), (12,)
    def _describe(self, images):
        return images.reshape(len(images), -1).astype("f4")
"""
HELPER = "SIGN, ROWS = +1, [20, 50]\n"
SMALL = simulate(6, n_frames=(2, 2))


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MINE)
    Path("helper.py").write_text(HELPER)
    write(tmp_path, {f"data/{c}/{p}.png": p for c in "ab" for p in range(1, 13)})


def command(*words):
    """In a process of its own, where the current folder is not on the path."""
    code = "from reidlib.cli import main; main()"
    return subprocess.run([sys.executable, "-P", "-c", code, *words], capture_output=True, text=True)


@pytest.mark.parametrize(
    "options",
    [
        "--method mine:Signed -p power=2 --features mine:colours",
        "--method mine:pipe -p pca__n_components=5 -p scaling=pooled --features mine:Middle+whos",
        "--method mine:build -p n_components=5",
        "--method sklearn.decomposition:PCA -p n_components=5 --features lomo+mine.py:colours",
    ],
)
def test_evaluate_fit_and_search_take_own_names(reidlib, options):  # noqa: F811
    assert json.loads(reidlib(f"evaluate --dataset data --splits 2 --json {options}")[1])["rank1"] > 90
    assert reidlib(f"fit --dataset data --model m {options}")[0] == 0
    again = " ".join(word for word in options.split() if "=" not in word and word != "-p")
    Path("one").mkdir()
    for person in (3, 4, 5):
        Path(f"one/{person}.png").write_bytes(Path(f"data/b/{person}.png").read_bytes())
    found = json.loads(reidlib(f"search data/a/4.png --gallery one --model m --json {again}")[1])
    assert found["matches"][0]["name"] == "4.png"


def test_a_model_file_never_imports_what_it_asks_for():
    Model.fit("data", "mine:Signed", "mine:colours").save("m")
    Path("mine.py").write_text(MINE + "Path('imported').touch()")
    with zipfile.ZipFile("m") as archive, zipfile.ZipFile("forged", "w") as forged:
        header = json.loads(archive.read("reidlib-model.json")) | {
            "method": {"name": "mine:Signed", "settings": {}}
        }
        forged.writestr("reidlib-model.json", json.dumps(header))
    search = ["search", "data/a/4.png", "--gallery", "data/b", "--model"]
    assert "needs 'mine:Signed'" in command(*search, "m").stderr
    assert "unknown method" in command(*search, "forged").stderr and not Path("imported").exists()
    assert "needs 'mine:colours'" in command(*search, "m", "--method", "mine:Signed").stderr
    assert command(*search, "m", "--method", "mine:Signed", "--features", "mine:colours").returncode == 0


@pytest.mark.parametrize(
    "transformer",
    [
        make_pipeline(StandardScaler(), PCA(5), LinearDiscriminantAnalysis(), Normalizer()),
        make_pipeline(FunctionTransformer(np.tanh), KernelPCA(4, kernel="rbf")),
        make_pipeline(
            SparseRandomProjection(9, random_state=0), NeighborhoodComponentsAnalysis(3, max_iter=2)
        ),
    ],
    ids=["lda", "kernel", "sparse"],
)
def test_a_pipeline_survives_its_file(transformer):
    (model := Model.fit(SMALL, transformer, "histlbp")).save("m")
    test = Experiment(SMALL, "histlbp").trial(0).test
    np.testing.assert_allclose(
        Model.load("m", [transformer]).method.distances(*test), model.method.distances(*test)
    )


def test_what_cannot_be_saved_without_pickle_is_named():
    with pytest.raises(ReidError, match=r"cannot save a .*KDTree without pickle"):
        Model.fit(SMALL, make_pipeline(PCA(2), KNeighborsTransformer(n_neighbors=2))).save("m")
    assert not Path("m").exists()


def test_a_transformer_is_tuned_as_it_is():
    tuned = Tuned(make_pipeline(PCA(1), Normalizer()), {"pca__n_components": [1, 8, 10**6]}).fit(*toy())
    assert tuned.chosen_ == {"pca__n_components": 8} and np.isnan(tuned.trials_["map"].iloc[-1])
    whole, plain = (model.fit(*toy()).distances(*toy(1)) for model in (Transformed(PCA()), Euclidean()))
    np.testing.assert_allclose(whole, plain, atol=1e-9)


def test_an_edit_is_never_served_stale():
    def rank1():
        return evaluate(Experiment("data", "mine:colours", splits=1), {"a": make_method("mine:Signed")})[
            "rank1"
        ].item()

    def elsewhere():
        done = command(
            *[
                "evaluate",
                "--dataset",
                "data",
                "--splits",
                "1",
                "--json",
                "--method",
                "mine:Signed",
                "--features",
                "mine:colours",
            ]
        )
        return json.loads(done.stdout)["rank1"]

    assert rank1() == elsewhere() == 100
    for before, after in (("+1", "-1"), ("20, 50", "1, 2, 3")):
        Path("helper.py").write_text(HELPER.replace(before, after))
        assert rank1() == elsewhere() < 70


def test_notebooks_and_sweeps_take_own_names():
    given = {"dataset": "data", "splits": 1, "features": "mine:colours"}
    run_notebook("07_kvasl_kernels", given | {"methods": ["mine:Signed", "mine:pipe"]}, Path("run"))
    assert read_csv(Path("run/scores.csv")).set_index("method")["rank1"]["mine:Signed"] == 100
    for sign, expected in (("+1", 100), ("-1", 0)):
        Path("helper.py").write_text(HELPER.replace("+1", sign))
        table = read_csv(
            run_sweep(
                "13_your_method",
                {"method": ["mine:Signed"]},
                given | {"rivals": ["euclidean"]},
                Path("sweep"),
            )
        )
        assert table.query("metric == 'rank1'").iloc[1]["mean"] == expected
    assert not [
        path
        for path in Path("sweep").rglob("*.png")
        if path.name != "cmc.png" and path.parent.name != "sweep"
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method absent:A", "there is no module absent in"),
        ("--method mine:Absent", "mine.py has no Absent"),
        ("--method a/b.py:C", "write module:Name"),
        ("--method broken:A", "broken.py, line 2 (ModuleNotFoundError: No module named 'nowhere')"),
        ("--method mine:colours", "goes in --features"),
        ("--method mine:np", "is not a method"),
        ("--method mine:pipe -p n_components=2", "choose from"),
        ("--method mine:pipe -p pca__n_components=999999", "Pipeline cannot be fitted"),
        ("--method euclidean --features mine:one_picture", "must take a batch of pictures"),
        ("--method euclidean --features mine:pipe", "is not a descriptor"),
    ],
)
def test_a_mistake_is_one_line(reidlib, options, message):  # noqa: F811
    Path("broken.py").write_text("\nimport nowhere")
    status, out, err = reidlib(f"evaluate --dataset data --splits 1 {options}")
    assert status and not out and err.count("\n") == 1 and message in err


def test_two_closures_do_not_share_rows():
    def channel(i):
        return lambda pictures: pictures[..., i].mean(axis=2)

    red, blue = (Experiment("data", [channel(i)]).trial(0).test[0].features for i in (0, 2))
    assert red.shape[1] == 256 and not np.allclose(red, blue)
    assert make_descriptors("mine:colours")[0].blocks == (6,)


def test_a_change_of_folder_leaves_modules_that_were_imported_by_hand(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)
    make_method("sklearn.decomposition:PCA")
    monkeypatch.chdir(tmp_path)
    make_method("mine:pipe")
    assert __name__ in sys.modules
