"""Folders as benchmarks distribute them and as people repack them. A reader is right, or it refuses."""

import json
import shutil
from itertools import product

import numpy as np
import pytest
from made_up import figure, score, write
from PIL import Image
from scipy.io import savemat

from reidlib.data import load
from reidlib.data.dataset import ALL
from reidlib.data.images import read_image
from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment
from reidlib.evaluation.check import check
from reidlib.search.model import Model

PEOPLE, SHOTS = range(1, 13), list(enumerate((1, 1, 2, 2)))


def market(folder, name="{p:04}_c{c}s1_{n:06}_00.jpg"):
    """Six people train. Each of six more has a query and three gallery pictures."""
    parts = ((p, n, c, 0 if p <= 6 else 2 if n else 1) for p in PEOPLE for n, c in SHOTS)
    return {f"{folder[part]}/{name}".format(p=p, c=c, n=n): p for p, n, c, part in parts}


def summary(data):
    found = score(data)
    return len(Experiment(data).splits[0].train), found["queries"], found["gallery"], found["rank1"]


USUAL = "bounding_box_train", "query", "bounding_box_test"


@pytest.mark.parametrize(
    "names",
    [
        market(USUAL),
        market(USUAL, "{p:04}_c{c}_{n}.png"),  # CUHK03-NP
        market(USUAL, "{p:04}_c1s1_{n:06}_00.jpg"),  # cameras unknown
        market([f"a/b/{part}" for part in ("Train", "query_set", "gallery")], "{p}/{p}_c{c}_f{n}.jpg"),
        market(("image_train", "image_query", "image_test"), "{p:04}_c00{c}_{n:08}_0.jpg"),
        market(("train", "query", "gallery"), "{p}/{n}.png"),
        market(("train", "probe", "test"), "cam{c}/{p}/{n}/1.png"),
        market(("data/train", "data/query", "data/gallery"), "p{p}/cam{c}/{n}/1.png"),
        {
            name.replace("_c1", f"_c{USUAL.index(name.split('/')[0]) + 1}"): p
            for name, p in market(USUAL, "{p}_c1_{n}.png").items()
        },
    ],
    ids=lambda names: next(iter(names)),
)
def test_stated_queries_are_matched_against_the_stated_gallery(tmp_path, names):
    assert summary(write(tmp_path, names)) == (6, 6, 18, 100)
    report = check(load(tmp_path))
    assert load(tmp_path).cameras == ALL and not report.problems and report.facts[1].startswith("labels: ")


def test_junk_goes_and_distractors_stay(tmp_path):
    others = {
        f"bounding_box_test/{p}_c1s1_{n}_00.jpg": 50 + n + len(p) * 9
        for p in ("-1", "0000")
        for n in range(5)
    }
    assert summary(write(tmp_path, market(USUAL) | others)) == (6, 6, 23, 100)
    notes = "\n".join(Experiment(tmp_path, cameras="1,2").notes)
    assert (
        "junk (id -1): 5" in notes
        and "in the probe camera 1 and queries in the gallery camera 2: 11" in notes
    )
    assert "outside" not in notes


def test_a_second_arrangement_of_the_same_files_counts_once(tmp_path):
    write(tmp_path, market(USUAL))
    plain = Experiment(tmp_path).selections[0].digest
    copies = {
        "bounding_box_train": ("train_all", "train"),
        "query": ("query", "multi-query"),
        "bounding_box_test": ("gallery",),
    }
    for path in list(tmp_path.glob("*/*.jpg")):
        for part in copies[path.parent.name]:
            (folder := tmp_path / "pytorch" / part / path.name[:4]).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
    assert {Experiment(root).selections[0].digest for root in (tmp_path, tmp_path / "pytorch")} == {plain}


def msmt17(root, folders=("train", "test"), strangers=100):
    name = "{p:04}/{p:04}_{n:03}_{c:02}_0303morning_0008_0.jpg"
    names = {name.format(p=p, n=n, c=c): (p, n) for p in range(8) for n, c in SHOTS}
    for folder, offset in zip(folders, (0, strangers), strict=True):
        write(root / folder, {name: p + offset for name, (p, _) in names.items()})
    for part, first in (("val", True), ("train", False), ("query", True), ("gallery", False)):
        (root / f"list_{part}.txt").write_text(
            "".join(f"{k} {p}\r\n" for k, (p, n) in names.items() if (n == 0) == first)
        )
    return root


@pytest.mark.parametrize("folders", [("train", "test"), ("mask_train_v2", "mask_test_v2")])
def test_msmt17_numbers_its_test_people_afresh(tmp_path, folders):
    assert summary(msmt17(tmp_path / "MSMT17", folders).parent) == (8, 8, 24, 100)
    assert "16 people, 2 cameras" in str(check(load(tmp_path)))
    next(tmp_path.glob(f"*/{folders[1]}/0003/*")).unlink()
    with pytest.raises(ReidError, match="1 listed pictures are missing"):
        load(tmp_path)


def test_people_in_both_parts_are_refused_unless_their_ids_restart(tmp_path):
    with pytest.raises(ReidError, match="look like the same people"):
        Experiment(msmt17(tmp_path / "leak", strangers=0))
    assert check(load(tmp_path / "leak")).problems
    root = write(tmp_path / "one", market(USUAL) | {"bounding_box_train/0009_c1s1_9_00.jpg": 77})
    with pytest.raises(ReidError, match=r"'0009' is in both.*ids_restart = true"):
        load(root)
    (root / "reidlib.toml").write_text("ids_restart = true")
    assert summary(root) == (7, 6, 18, 100)


@pytest.mark.parametrize("name_lists", [True, False])
def test_mars_takes_its_queries_from_info(tmp_path, name_lists):
    tracks = [(p, c, t) for p in (-1, 0, 7, 8, 9) for c, t in ((1, 1), (2, 1), (2, 2))]

    def frames(part, tracks):
        label = {p: f"{p:04}".replace("-001", "00-1") for p, *_ in tracks}
        return {
            f"{part}/{label[p]}/{label[p]}C{c}T000{t}F00{f}.jpg": p + 1 for p, c, t in tracks for f in (1, 2)
        }

    test = frames("bbox_test", tracks)
    write(tmp_path, test | frames("bbox_train", list(product((1, 2, 3), (1, 2), (1,)))))
    (info := tmp_path / "info").mkdir()
    savemat(
        info / "tracks_test_info.mat",
        {"a": [(2 * i + 1, 2 * i + 2, p, c) for i, (p, c, _) in enumerate(tracks)]},
    )
    savemat(info / "query_IDX.mat", {"query_IDX": [7, 10, 14]})
    if name_lists:
        (info / "test_name.txt").write_text("\n".join(name.split("/")[-1] for name in test))
    assert summary(tmp_path) == (3, 3, 9, 100) and score(tmp_path)["query"] == "video"
    assert Experiment(tmp_path).trial(0, "frames").test[0].sizes.tolist() == [2, 2, 2]
    assert Experiment(tmp_path, query="image").trial(0, "frames").test[0].sizes.tolist() == [1, 1, 1]
    (tmp_path / "reidlib.toml").write_text("queries_in_gallery = true")
    assert summary(tmp_path) == (3, 3, 12, 100)
    next(tmp_path.glob("bbox_test/0007/*")).unlink()
    with pytest.raises(ReidError, match="do not describe the test pictures"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("cam{c}/{p:03}/{n:04}_c{c}_track{p:03}.jpg", 'layout = "camera/person"'),
        ("{door}/{p:03}/{p}{c}_c{c}_{n}.jpg", 'layout = "camera/person"'),
        ("{p:03}/{door}/{n}.png", 'layout = "person/camera"'),
        ("site/{door}/{p:03}/{n}.png", 'layout = "*/camera/person"'),
        ("{door}/{p:03}_{n}.png", "person_field = 1"),
        ("{door}/x_{p:03}_{c}{n}.png", "person_field = 2"),
        ("{p:03}/{n}.png", 'layout = "person"'),
    ],
)
def test_a_reader_that_is_not_sure_names_the_setting_that_is_right(tmp_path, name, setting):
    door = {1: "door", 2: "hall"}
    write(
        tmp_path,
        {
            name.format(p=p, c=c, n=n % 2 if "door" in name else n, door=door[c]): p
            for p in PEOPLE
            for n, c in SHOTS
        },
    )
    with pytest.raises(ReidError, match="Choose in") as refusal:
        load(tmp_path)
    assert setting in str(refusal.value) and str(refusal.value).count("write `") > 1
    (tmp_path / "reidlib.toml").write_text(setting)
    assert len(load(tmp_path).people()) == 12 and score(tmp_path)["rank1"] == 100


@pytest.mark.parametrize(
    "name",
    [
        "{p:03}/cam{c}/{n}.png",
        "wrapper/camera_{c}/{p}/{n}.png",
        "cam{c}/{p:03}_{angle}.bmp",
        "cam{c}/cam{c}_{p:03}.png",
        "cam{c}/{p:04}/{p:04}_c{c}_{n}.png",
        "cam{c}/{p:04}_c{c}_{n}.png",
        "{p:04}/{c}/{p:04}_C{c}_F000{n}_X1.jpg",
        "images/1_{p:03}_{c}_0{n}.png",
    ],
)
def test_other_layouts_are_read(tmp_path, name):
    write(
        tmp_path,
        {
            name.format(p=p, c=c, n=n, angle=45 * (1 + (c * p) % 4 // 2 * c)): p
            for p in PEOPLE
            for n, c in SHOTS
        },
    )
    assert (len(load(tmp_path).people()), len(load(tmp_path).camera_names), score(tmp_path)["rank1"]) == (
        12,
        2,
        100,
    )


def test_torchreids_splits_of_stills_go_by_their_paths(tmp_path):
    root = write(tmp_path / "v", {f"cam_{c}/{p:03}.bmp": p for c in "ab" for p in PEOPLE})

    def rows(people, cameras):
        return [[f"C:\\data\\VIPeR\\cam_{c}\\{p:03}.bmp", p % 6, 0] for p in people for c in cameras]

    splits = [
        {"train": rows(PEOPLE[:6], "ab"), "query": rows(PEOPLE[6:], q), "gallery": rows(PEOPLE[6:], g)}
        for q, g in ("ab", "ba")
    ]
    (path := tmp_path / "splits.json").write_text(json.dumps(splits))
    experiment = Experiment(root, splits=path)
    assert experiment.splits[0].train == ("001", "002", "003", "004", "005", "006")
    assert [set(experiment.trial(i).test[0].cameras) for i in (0, 1)] == [{"cam_a"}, {"cam_b"}]
    path.write_text(json.dumps(splits).replace("012", "099"))
    with pytest.raises(ReidError, match=r"0 pictures of v fit .*099"):
        Experiment(root, splits=path)


@pytest.fixture
def walkers(tmp_path):
    for tracklet in simulate(12, n_frames=(3, 3)).tracklets:
        (tmp_path / tracklet.name).mkdir(parents=True)
        for i, frame in enumerate(tracklet.read()):
            Image.fromarray(frame).save(tmp_path / tracklet.name / f"{i}.png")
    return tmp_path


@pytest.mark.parametrize(("size", "quality"), [((64, 128), 75), ((48, 96), 90), ((128, 256), 60)])
def test_a_resized_or_recompressed_copy_is_no_probe(walkers, size, quality):
    assert not check(load(walkers)).problems

    def copy(source, name):
        Image.open(source).resize(size).save(walkers / "cam1" / source.parent.name / name, quality=quality)

    copy(walkers / "cam2/005/1.png", "9.jpg")
    (problem,) = check(load(walkers)).problems
    assert (
        "9.jpg" in problem and "also in the gallery: 1 ('cam1/005, frame 4')" in Experiment(walkers).notes[0]
    )
    for source in walkers.glob("cam2/*/*"):
        (walkers / "cam1" / source.parent.name / source.name).unlink()
        copy(source, f"{source.stem}.jpg")
    for cameras in (None, "all"):
        with pytest.raises(ReidError, match="are copies of gallery pictures"):
            Experiment(walkers, cameras=cameras)


def test_shots_that_differ_only_by_noise_are_not_copies(tmp_path):
    write(tmp_path, {f"{c}/{p}.{kind}": p for c in "ab" for p, kind in enumerate(["png", "jpg"] * 100)})
    assert not check(load(tmp_path)).problems


def test_fit_scores_held_out_people_and_refuses_a_trackers_numbers(tmp_path):
    people = np.arange(1, 25)
    for folder, second in (("right", people), ("wrong", np.random.default_rng(0).permutation(people))):
        write(
            tmp_path / folder,
            {f"{c}/{i}.png": p for c, own in (("a", people), ("b", second)) for i, p in enumerate(own)},
        )
    assert Model.fit(str(tmp_path / "right"), "euclidean").held_out == pytest.approx((24, 100, 100, 12.5))
    with pytest.raises(ReidError, match="no better than chance"):
        Model.fit(str(tmp_path / "wrong"), "xqda")


def test_fit_learns_from_the_training_part_only(tmp_path):
    model = Model.fit(str(write(tmp_path, market(USUAL))), "kvasl")
    model.save(tmp_path / "a.model")
    assert Model.load(tmp_path / "a.model").trained_on["people"] == 6 and list(
        model.method.view_cameras_
    ) == ["1", "2"]


@pytest.mark.parametrize(("every", "step"), [(1, 10), (2, 5), (3, 10 / 3)])
def test_the_step_is_estimated_from_the_motion(tmp_path, every, step):
    for tracklet in simulate(6, n_frames=(30 * every, 30 * every)).tracklets:
        (tmp_path / tracklet.name).mkdir(parents=True)
        for i, frame in enumerate(tracklet.read(indices=range(0, 30 * every, every))):
            Image.fromarray(frame).save(tmp_path / tracklet.name / f"{i}.bmp")
    shortest, longest = score(tmp_path)["step_frames"]
    assert 0.5 * step < shortest < 0.87 * step and 1.15 * step < longest < 1.9 * step
    (tmp_path / "reidlib.toml").write_text("step_frames = [3, 30]")
    assert score(tmp_path)["step_frames"] == [3, 30]


def test_ward_as_a_folder_is_ward(real, tmp_path):
    rows = [f"{path},{t.person},{t.camera}" for t in real("ward").tracklets for path in t.frames.paths]
    (path := tmp_path / "ward.csv").write_text("\n".join(["path,person,camera", *rows]))
    own, named = (Experiment(data, splits=2) for data in (path, real("ward")))
    assert own.dataset.step_frames == named.dataset.step_frames
    assert own.settings()["split_digests"] == named.settings()["split_digests"]


def test_a_phones_heic_is_named(tmp_path):
    (path := tmp_path / "IMG.HEIC").write_bytes(b"\0\0\0\x1cftypheic" + figure(1).tobytes())
    for read, given in ((read_image, path), (load, tmp_path)):
        with pytest.raises(ReidError, match=r"HEIC.*JPEG"):
            read(given)


def test_role_folders_are_never_cameras(tmp_path):
    write(tmp_path, {f"{part}/{p}/{n}.png": p for part in ("train", "val") for p in PEOPLE for n in (1, 2)})
    assert load(tmp_path).camera_names == [] and len(load(tmp_path).tracklets) == 48
    with pytest.raises(ReidError, match="the folder extra stands among roles"):
        load(write(tmp_path, {"extra/1/1.png": 1}))
