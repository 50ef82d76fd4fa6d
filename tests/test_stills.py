import json
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from test_benchmarks import ILIDS_PEOPLE, write_official

from reidlib import plots
from reidlib.cli import cli
from reidlib.data import Dataset, Tracklet, load
from reidlib.data.benchmarks import benchmark_folder, listing
from reidlib.data.dataset import DRAWN
from reidlib.data.frames import ImageFiles
from reidlib.data.simulator import simulate
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment
from reidlib.evaluation.check import check
from reidlib.evaluation.record import record_evaluation
from reidlib.features import Descriptor, Footage
from reidlib.methods import Euclidean

NAMES = {
    "viper": [f"VIPeR/cam_{c}/{p + p // 3:03}_{45 * (p % 5)}.bmp" for c in "ab" for p in range(632)],
    "caviar4reid": [f"CAVIARa/{p:04}{n + 1:03}.jpg" for p in range(1, 73) for n in range(20 - 10 * (p > 50))],
    "ilids": [
        f"i-LIDS_Pedestrian/Persons/{p + 1:04}{n + 1:03}.jpg"
        for p, count in enumerate([2, 2, 2, 3, 4, 7, 8] * 17)
        for n in range(count)
    ],
    "ethz": [
        f"seq{seq}/p{p:03}/frame{n:04}Person{p:02}.png"
        for seq, people in enumerate((83, 35, 28), 1)
        for p in range(1, people + 1)
        for n in range(5 + p % 4)
    ],
    "prid2011-stills": [
        f"prid_2011/single_shot/cam_{c}/person_{p + 1:04}.png"
        for c, people in (("a", 385), ("b", 749))
        for p in range(people)
    ],
    "ilids-vid-stills": [
        f"i-LIDS-VID/images/cam{c}/{p}/cam{c}_{p}.png" for c in (1, 2) for p in ILIDS_PEOPLE
    ],
}
# The data set and cameras, then the number of people in training, among the probes, and in the gallery.
PROTOCOLS = [
    ("viper", None, 316, 316, 316),
    ("caviar4reid", None, 36, 36, 36),
    ("caviar4reid", "1,2", 25, 25, 25),
    ("caviar4reid", "2,1", 25, 25, 25),
    ("ilids", None, 59, 60, 60),
    ("ethz", None, 73, 73, 73),
    ("prid2011-stills", None, 100, 100, 649),
    ("ilids-vid-stills", None, 150, 150, 150),
]


def write_tree(folder, names):
    """One-pixel bitmaps, whatever the suffix, whose colour is their position in `names`."""
    for i, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (1, 1), (i // 256, i % 256, 0)).save(folder / name, "BMP")
    return folder


@dataclass(frozen=True)
class Position(Descriptor):
    size, blocks = (1, 1), (1,)

    def _describe(self, images):
        return images[:, 0, 0] @ np.float32([[256], [1], [0]])


def pictures(samples):
    return samples.features[:, 0].astype(int).tolist()


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    root = tmp_path_factory.mktemp("data [1]")
    for name, names in NAMES.items():
        first = write_tree(root / name.removesuffix("-stills"), names) / names[0]
        for litter in ("Thumbs.db", f"._{first.name}"):
            (first.parent / litter).touch()
    write_tree(root / "ilids-vid", ["i-LIDS-VID/sequences/cam1/person001/cam1_person001_00317.png"])
    write_official(root, "train_test_splits_ilidsvid.mat", 300)
    return root


@pytest.fixture
def generated(trees, monkeypatch):
    monkeypatch.setenv("REIDLIB_DATA", str(trees))
    monkeypatch.delattr(Footage, "energy")  # stills have no optical flow
    monkeypatch.setattr("reidlib.cache.store.size_limit", lambda: 0)
    return lambda name, splits=2, **settings: Experiment(name, [Position()], splits=splits, **settings)


@pytest.mark.parametrize(("name", "cameras", "n_train", "n_probe", "n_gallery"), PROTOCOLS)
def test_the_standard_protocol_shares_no_person_or_picture(
    generated, name, cameras, n_train, n_probe, n_gallery
):
    experiment = generated(name, cameras=cameras)
    owner = {str(t.frames.paths[0]): t.person for t in experiment.dataset.tracklets}
    for i, rows in enumerate(["cycles", "frames"]):
        train, test = experiment.trial(i, rows)
        people = [set(side.people) for side in train + test]
        assert list(map(len, people)) == [n_train, n_train, n_probe, n_gallery]
        assert people[0] == people[1] and people[2] <= people[3] and not people[0] & people[3]
        assert len(test[1].features) == n_gallery
        used = [picture for side in train + test for picture in pictures(side)]
        assert len(used) == len(set(used)) == sum(map(len, train + test))
        paths = [str(benchmark_folder(name) / NAMES[name][picture]) for picture in used]
        assert [owner[path] for path in paths] == [person for side in train + test for person in side.people]
    assert experiment.used_whole() == 0


@pytest.mark.parametrize(
    ("name", "cameras", "probe", "gallery"),
    [
        ("viper", None, "cam_a", "cam_b"),
        ("prid2011-stills", None, "cam_a", "cam_b"),
        ("ilids-vid-stills", "2,1", "cam2", "cam1"),
    ],
)
def test_each_side_keeps_to_its_camera(generated, name, cameras, probe, gallery):
    for half in generated(name, 1, cameras=cameras).trial(0):
        for side, folder in zip(half, (probe, gallery), strict=True):
            assert all(f"/{folder}/" in NAMES[name][picture] for picture in pictures(side))


def test_caviar_has_ten_pictures_in_each_real_camera(generated):
    experiment = generated("caviar4reid", cameras="1,2")
    probe, gallery = (
        Counter(int(NAMES["caviar4reid"][picture][-7:-4]) for picture in pictures(side))
        for side in experiment.trial(0).train
    )
    assert (probe, gallery) == (dict.fromkeys(range(1, 11), 25), dict.fromkeys(range(11, 21), 25))
    assert experiment.settings()["views"] == "cameras"


def test_ilids_uses_every_picture_and_ethz_only_a_few(generated):
    train, test = generated("ilids").trial(0)
    assert sum(map(len, train + test)) == 476
    (a, b), (probe, _) = generated("ethz").trial(0)
    assert (set(Counter(a.people).values()), set(Counter(b.people).values()), len(probe)) == ({3}, {2, 3}, 73)


def test_a_draw_follows_the_seed_and_the_split_and_nothing_else(generated, tmp_path):
    dataset = load("ilids")
    split = {"train": dataset.people()[:59], "test": dataset.people()[59:]}
    (tmp_path / "two.json").write_text(json.dumps([split] * 2))
    (tmp_path / "one.json").write_text(json.dumps([split | {"train": split["train"][:5]}]))

    def gallery(dataset, file, index=0, seed=0):
        return pictures(generated(dataset, tmp_path / file, seed=seed).trial(index).test[1])

    first = gallery(dataset, "two.json")
    assert first == gallery(replace(dataset, tracklets=dataset.tracklets[::-1]), "one.json")[::-1]
    assert gallery(dataset, "two.json", index=1) != first != gallery(dataset, "two.json", seed=1)


def test_a_copy_of_a_picture_is_never_drawn_against_it(generated, tmp_path):
    write_tree(tmp_path, map(str, range(12)))
    files = [(str(i // 2), i, copy) for i in range(11) for copy in "ab"]  # person 5 has one picture, twice
    stills = tuple(Tracklet(f"{i}{c}", p, "any", ImageFiles((tmp_path / str(i),))) for p, i, c in files)
    experiment = generated(Dataset("copies", stills, DRAWN), 5)
    for i in range(5):
        used = [picture for half in experiment.trial(i) for side in half for picture in pictures(side)]
        assert sorted(used) == list(range(11))


def test_results_say_when_views_are_drawn(generated):
    command = ["evaluate", "--dataset", "ilids", "--method", "euclidean", "--splits", "1"]
    assert "views are a seeded draw" in CliRunner().invoke(cli, command).output
    record = json.loads(CliRunner().invoke(cli, [*command, "--json"]).output)
    assert (record["views"], record["used_whole"]) == ("seeded draw", None)
    assert plots.source(record) == "ilids (measured, views are a seeded draw)"
    assert plots.source(generated("ilids-vid-stills").settings()) == "ilids-vid-stills (measured)"


def test_ilids_vid_stills_take_the_official_splits(generated):
    assert list(generated("ilids-vid-stills").splits[0].train) == ILIDS_PEOPLE[:150]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("ilids", {"features": "whos+stfv3d"}, "stfv3d describes videos"),
        ("ilids", {"cameras": "1,2"}, "no camera '1'"),
        ("caviar4reid", {"cameras": "any,2"}, "two different cameras"),
        (simulate(n_people=4), {"cameras": DRAWN}, "has videos"),
    ],
)
def test_what_makes_no_sense_is_refused(generated, name, settings, message):
    with pytest.raises(ReidError, match=message):
        Experiment(name, **settings)


@pytest.mark.parametrize("name", NAMES)
def test_a_partial_copy_is_refused(generated, name):
    picture = benchmark_folder(name) / NAMES[name][-1]
    lost = picture.parent if name == "ethz" else picture
    aside = lost.rename(lost.with_name("aside"))
    try:
        with pytest.raises(ReidError, match=f"where the benchmark has.*fetch {name} --archive"):
            load(name)
    finally:
        aside.rename(lost)


def test_list_and_check_cover_stills(generated):
    states = dict(line.split()[:2] for line in listing().splitlines() if line)
    assert {states[name] for name in NAMES} == {"ready"} and states["prid2011"] == "incomplete"
    report = str(check(load("ilids")))
    assert "a seeded draw from 476 stills of 119 people" in report and "problems: none" in report


def test_a_folder_without_the_needed_part_skips_a_test(generated, real):
    with pytest.raises(pytest.skip.Exception):
        real("prid2011")


@pytest.mark.parametrize("name", ["viper", "caviar4reid", "prid2011-stills"])
def test_real_stills_are_matched_above_chance(real, name):
    experiment = Experiment(real(name), "histlbp", splits=1)
    record = record_evaluation(experiment, "euclidean", Euclidean())
    assert record["rank10"] > 1.5 * 100 * 10 / len(experiment.trial(0).test[1])
    assert not {f.digest for f in experiment.probes} & {f.digest for f in experiment.videos}
