"""A user's own folders, manifests and features."""

import json
import os
import shutil
from unicodedata import normalize

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy import sparse
from scipy.io import savemat

from reidlib.cli import cli
from reidlib.data import load
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment
from reidlib.evaluation.check import check
from reidlib.evaluation.record import as_text, record_evaluation
from reidlib.methods import Euclidean
from reidlib.workflow.output_folder import publish
from reidlib.workflow.reproduce import NEED_PICTURES, NEED_VIDEOS, default_folder, unsuited

PEOPLE = ["007", "7", "NA", "Zoë", "a,b"]
FRAMES = [f"{c}/{p}/frame{i}.PNG" for c in ("cam2", "cam10") for p in PEOPLE for i in (2, 10)]
ROWS = [f'"{name}","{name.split("/")[1]}",{name.split("/")[0]}' for name in FRAMES]
CSV = "\n".join(["path,person,camera", *ROWS]) + "\n"


def pictures(root, names):
    rng = np.random.default_rng(len(names))
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (16, 8, 3), np.uint8)).save(root / name)
    return root


def layout(dataset):
    return [(t.name, t.person, t.camera, t.frames.digest()) for t in dataset.tracklets]


def record(path, **options):
    return record_evaluation(Experiment(path, **{"splits": 1} | options), "euclidean", Euclidean())


@pytest.fixture
def tree(tmp_path):
    return pictures(tmp_path / "données", FRAMES)


def test_a_tree_keeps_ids_as_text_and_counts_what_it_skips(tree):
    for name in ("Thumbs.db", "cam2/7/._frame2.PNG", "cam2/7/notes.txt"):
        (tree / name).touch()
    pictures(tree, ["loose.png", "cam2/7/again/1.png"])
    dataset = load(tree)
    assert dataset.people() == PEOPLE and dataset.cameras == ("cam2", "cam10") and not dataset.stills
    assert [path.name for path in dataset.tracklets[0].frames.paths] == ["frame2.PNG", "frame10.PNG"]
    assert [len(t) for t in dataset.view("cam2") if t.person == "7"] == [2, 1]
    assert [note.split(": ")[1] for note in dataset.notes] == ["1 ('cam2/7/notes.txt')", "1 ('loose.png')"]


@pytest.mark.parametrize("name", ["{}/{}.png", "{}/{}/1.png"])
def test_single_pictures_are_stills(tmp_path, name):
    dataset = load(pictures(tmp_path, [name.format(c, p) for c in "ab" for p in PEOPLE]))
    assert dataset.stills and dataset.people() == PEOPLE and unsuited(dataset).keys() == NEED_VIDEOS.keys()


def test_clips_set_the_step_by_their_rate_and_a_bad_one_is_listed(tmp_path):
    rng = np.random.default_rng(0)
    for path in (tmp_path / camera / f"{person}.avi" for camera in "ab" for person in "1234"):
        path.parent.mkdir(exist_ok=True)
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (16, 32))
        for frame in rng.integers(0, 256, (3, 32, 16, 3), np.uint8):
            writer.write(frame)
        writer.release()
    assert record(tmp_path)["step_frames"] == [4, 8]
    (tmp_path / "a/1.avi").write_bytes(b"no video")
    (problem,) = check(load(tmp_path)).problems
    assert "1.avi" in problem


def test_settings_lie_beside_the_data(tree):
    (tree / "reidlib.toml").write_text("step_frames = [2.5, 6]\nstills = true")
    dataset = load(tree)
    assert (dataset.step_frames, len(dataset.tracklets), dataset.notes) == ((2.5, 6), len(FRAMES), ())
    (tree / "reidlib.toml").write_text("step_frames = [6, 2]")
    with pytest.raises(ReidError, match="SHORTEST, LONGEST"):
        load(tree)


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.replace('",', '"\t').replace("path,person,", "path\tperson\t").encode("utf-16"),
        ("sep=;\n" + CSV.replace('",', '";').replace("path,person,", " Path ;PERSON;")).encode(),
        ('My "list\n\n' + CSV.replace("\n", ",,\n,,\n").replace("/", "\\")).encode(),
        normalize("NFD", CSV).replace('"NA"', '"NA\0"', 1).encode(),
        "\n".join(["path,person,camera", *ROWS[::-1], ROWS[0]]).encode(),
    ],
    ids=["clean", "excel", "utf-16", "semicolons", "title", "decomposed", "shuffled"],
)
def test_a_manifest_gives_the_same_data_as_the_tree(tree, content):
    expected = layout(load(tree))
    (tree / "list.csv").write_bytes(content)
    assert layout(load(tree / "list.csv")) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.encode("cp1252"), "line 8 is not UTF-8"),
        (CSV.replace("camera", "view").encode(), "no column named camera"),
        ((CSV + "gone.png,1,cam2").encode(), "line 22: there is no file 'gone.png'"),
        ((CSV + f"{FRAMES[0]},other,cam2").encode(), "line 22: line 2 gives the same file"),
        ((CSV + f"{FRAMES[0]},,cam2").encode(), "line 22: the person is empty"),
        ((CSV + f"{FRAMES[0]},a,b,cam2").encode(), "line 22: it has more cells"),
        (f"path,person,camera,frame\n{FRAMES[0]},a,b,1.000".encode(), "line 2: the frame is '1.000'"),
        (b"path,person,camera\n", "lists no person"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_manifest_names_the_cause(tree, content, message):
    (tree / "list.csv").write_bytes(content)
    with pytest.raises(ReidError, match=message):
        load(tree / "list.csv")


def test_the_frame_column_orders_each_track(tree):
    rows = [f"{name},p,c,{i // 2},{10 - i}" for i, name in enumerate(FRAMES[:4])]
    (tree / "list.csv").write_text("\n".join(["path,person,camera,track,frame", *rows]))
    names = [[path.name for path in t.frames.paths] for t in load(tree / "list.csv").tracklets]
    assert names == [["frame10.PNG", "frame2.PNG"]] * 2


def test_market_names_follow_their_folders(tmp_path):
    def names(folder, people, cameras):
        return [f"{folder}/{p}_c{c}s1_{i}_00.jpg" for p in people for c in cameras for i in (1, 2)]

    train = names("bounding_box_train", ["0002", "0007"], "12") + names("bounding_box_train", ["0009"], "2")
    test = names("bounding_box_test", ["0001", "0003", "0000", "-1"], "123")
    pictures(tmp_path, train + test + names("query", ["0001", "0003"], "1"))
    experiment = Experiment(tmp_path, cameras="1,2")
    probe, gallery = experiment.trial(0).test
    assert [(s.train, s.test) for s in experiment.splits] == [(("0002", "0007"), ("0001", "0003"))]
    assert sorted(probe.people) == ["0001", "0001", "0003", "0003"]
    assert sorted(gallery.people) == ["0000", "0000", "0001", "0001", "0003", "0003"]
    for part in ("junk (id -1): 6", "outside cameras 1 and 2: 6", "both cameras: 1 ('0009')"):
        assert part in "\n".join(experiment.notes)
    before = load(tmp_path).digest()
    (tmp_path / test[0]).rename(tmp_path / "query/0001_c1s1_3_00.jpg")
    assert load(tmp_path).digest() != before


def test_mars_names_form_tracklets(tmp_path):
    people = ["00-1", "0000", "0001", "0002", "0003", "0004"]
    names = [f"{p}/{p}C{c}T000{t}F00{f}.jpg" for p in people for c in "12" for t in "12" for f in "12"]
    experiment = Experiment(pictures(tmp_path, names), splits=1)
    assert experiment.distractors == ("0000",) and {len(t) for t in experiment.dataset.tracklets} == {2}
    assert (len(experiment.probes), len(experiment.videos)) == (8, 10)


@pytest.mark.parametrize("name", ["000{}_c{}s1_1_00.jpg", "000{}C{}T0001F001.jpg"])
def test_one_benchmark_name_in_two_folders_is_not_merged(tmp_path, name):
    pictures(
        tmp_path, [f"{d}/{name.format(p, c)}" for d in ("detected", "labeled") for p in "1234" for c in "12"]
    )
    with pytest.raises(ReidError, match=r"both detected.0001.* and labeled.0001"):
        load(tmp_path)


def test_results_inside_the_data_are_not_data(tmp_path):
    root = pictures(tmp_path / "stills", [f"{c}/{p}.png" for c in "ab" for p in PEOPLE])
    before = layout(load(root))
    (root / "results/toy").mkdir(parents=True)
    publish(pictures(tmp_path / "run", ["cmc.png", "leads.png"]), root / "results/toy")
    assert layout(load(root)) == before and "'results/toy'" in load(root).notes[0]


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_dead_links_are_listed_with_the_other_problems(tree):
    for name in ("cam2/7/frame3.png", "cam10/gone", "cam2/.#lock"):
        (tree / name).symlink_to("nowhere")
    (tree / "cam2/NA/frame2.PNG").write_bytes(b"")
    problems = check(load(tree, strict=False)).problems
    for part, problem in zip(["frame3.png leads", "gone leads", "cannot read"], problems, strict=True):
        assert part in problem
    with pytest.raises(ReidError, match=r"leads nowhere.*all 2 faults"):
        load(tree)


def test_a_fit_counts_what_it_leaves_out(tree, tmp_path):
    pictures(tree, ["cam2/alone/1.png"])
    options = ["--dataset", str(tree), "--model", str(tmp_path / "m"), "--method", "euclidean"]
    assert "not seen by both cameras: 1 ('alone')" in CliRunner().invoke(cli, ["fit", *options]).stderr


def test_a_copy_in_another_format_is_no_probe(tree):
    Image.open(tree / "cam10/7/frame2.PNG").save(tree / "cam2/7/frame5.bmp")
    pictures(tree, ["cam2/alone/1.png"])
    (probe,) = (f.tracklet for f in Experiment(tree, splits=1).probes if f.tracklet.person == "7")
    assert np.array_equal(probe.read((16, 8)), [Image.open(tree / f"cam2/7/frame{i}.PNG") for i in (2, 10)])
    text = as_text(record(tree))
    assert "also in the gallery: 1 ('cam2/7, frame 2')" in text and "both cameras: 1 ('alone')" in text
    (tree / "cam2/7/frame2.PNG").write_bytes((tree / "cam2/7/frame2.PNG").read_bytes()[:80])
    problems = check(load(tree)).problems
    for part, problem in zip(["cannot read", "frame5.bmp", "'alone'"], problems, strict=True):
        assert part in problem


def test_too_little_data_is_one_line(tree):
    shutil.rmtree(tree / "cam10")
    with pytest.raises(ReidError, match="0 people with a match"):
        Experiment(tree)
    shutil.copytree(tree / "cam2", tree / "copy")
    with pytest.raises(ReidError, match="10 of the 10 pictures of camera cam2 are copies"):
        Experiment(tree)
    with pytest.raises(ReidError, match="cannot tell the people and cameras"):
        load(tree / "cam2")
    with pytest.raises(ReidError, match="1 people in both cameras"):
        Experiment(pictures(tree / "one", ["a/p/1.png", "b/p/1.png"]))


def test_a_splits_file_may_decompose_accents_and_leave_people_out(tree, tmp_path):
    path = tmp_path / "splits.json"
    path.write_text(json.dumps([{"train": ["007", "7"], "test": ["NA", normalize("NFD", "Zoë")]}]))
    experiment = Experiment(tree, splits=path)
    assert experiment.splits[0].test == ("NA", "Zoë")
    assert experiment.notes == ("left out, people who are in no split: 1 ('a,b')",)


def test_own_data_takes_no_benchmarks_name_and_no_other_sets_folder(tmp_path):
    a, b = (pictures(tmp_path / parent / "viper", FRAMES) for parent in "ab")
    assert load(a).name == "viper (own)" and unsuited(load(a)) == {}
    assert default_folder(load(a), a) != default_folder(load(b), b)
    assert tmp_path.name not in json.dumps(Experiment(a, splits=1).settings())


IDS, CAMERAS = np.tile(np.arange(1, 9), 4), np.repeat([1, 2], 16)
FEATURES = np.eye(8, 9)[IDS - 1] + np.random.default_rng(0).normal(0, 0.01, (32, 9))
ARRAYS = {"features": FEATURES, "ids": IDS, "cameras": CAMERAS}


@pytest.mark.parametrize(
    "ids", [IDS * 1.0, sparse.csc_array([IDS * 1.0]), IDS.astype(str), IDS.astype(str).astype(object)]
)
def test_matlab_columns_give_the_same_data_as_numpy_rows(tmp_path, ids):
    np.savez(tmp_path / "f.npz", **ARRAYS)
    savemat(tmp_path / "f.mat", {"X": FEATURES.T, "labels": ids, "cams": CAMERAS * 1.0})
    assert layout(load(tmp_path / "f.mat")) == layout(load(tmp_path / "f.npz"))


@pytest.mark.parametrize("tracks", [{}, {"tracks": IDS}])
def test_features_are_scored_and_cannot_be_fitted_for_search(tmp_path, tracks):
    np.savez(path := tmp_path / "f.npz", **ARRAYS, **tracks)
    found = record(path)
    assert (found["rank1"], found["features"], found["videos"]) == (100, "given", 8 if tracks else 0)
    assert NEED_PICTURES.keys() <= unsuited(load(path)).keys()
    with pytest.raises(ReidError, match="lomo needs pictures"):
        Experiment(path, "lomo")
    result = CliRunner().invoke(cli, ["fit", "--dataset", str(path), "--model", str(tmp_path / "m")])
    assert "fit on pictures" in str(result.exception)


def test_a_square_matrix_is_settled_by_its_name(tmp_path):
    square = np.arange(32.0 * 32).reshape(32, 32)
    np.savez(path := tmp_path / "f.npz", features_columns=square, ids=IDS, cameras=CAMERAS)
    assert np.array_equal(load(path).tracklets[0].frames.features, square.T[:1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": np.ones((32, 32))}, "features_rows or features_columns"),
        ({"features": FEATURES[1:]}, "there are 32 ids"),
        ({"features": np.where(IDS[:, None] == 3, np.nan, FEATURES)}, "sample 3 .* NaN.*all 4 faults"),
        ({"cameras": CAMERAS[1:]}, "32 ids, 31 cameras"),
        ({"ids": np.where(IDS == 2, np.nan, IDS)}, "entry 2 of ids"),
        ({"ids": IDS.astype(object)}, "Python objects"),
        ({"labels": IDS}, "both ids and labels"),
    ],
)
def test_bad_features_name_the_cause(tmp_path, change, message):
    np.savez(tmp_path / "f.npz", **ARRAYS | change)
    with pytest.raises(ReidError, match=message):
        load(tmp_path / "f.npz")


def test_a_file_that_is_cut_short_says_so(tmp_path):
    (tmp_path / "f.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(512))
    with pytest.raises(ReidError, match="damaged"):
        load(tmp_path / "f.mat")
