import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from reidlib.data import load
from reidlib.data.benchmarks import BENCHMARKS, listing
from reidlib.errors import ReidError
from reidlib.evaluation.check import check
from reidlib.evaluation.splits import make_splits

ILIDS_PEOPLE = [f"person{n:03}" for n in range(1, 320) if n % 16]  # 300 numbers, with gaps


def png(grey=0):
    buffer = io.BytesIO()
    Image.new("RGB", (4, 8), (grey,) * 3).save(buffer, "PNG")
    return buffer.getvalue()


def ward_names(frames=(1,)):
    return [f"{p:04}{c:04}{f:04}.png" for p in range(1, 71) for c in (1, 2, 3) for f in frames]


def ilids_names():
    videos = [f"sequences/cam{c}/{p}/cam{c}_{p}_00317.png" for c in (1, 2) for p in ILIDS_PEOPLE]
    return [f"i-LIDS-VID/{name}" for name in [*videos, "images/cam1/person001/cam1_person001.png"]]


def prid_names():
    return [f"multi_shot/cam_{c}/person_{p:04}/0001.png" for c in "ab" for p in range(1, 206)]


def write(folder, names):
    picture = png()
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture)
    return folder


def write_official(root, filename, n_people):
    folder = root / "ilids-vid" / "train-test people splits"
    folder.mkdir(parents=True, exist_ok=True)
    savemat(folder / filename, {"ls_set": np.tile(np.arange(n_people, 0, -1), (10, 1))})


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("REIDLIB_DATA", str(tmp_path / "data [1]"))
    return tmp_path / "data [1]"


@pytest.mark.parametrize(
    "nesting", ["", "WARD", "toolbox/Datasets/WARD", "CVPR2012-8f89/toolbox/Datasets/WARD"]
)
def test_ward_is_found_at_any_depth_among_litter(root, nesting):
    litter = ["Thumbs.db", ".DS_Store", "._000100010001.png"]
    write(root / "ward" / nesting, [*ward_names((10, 2)), *litter])
    ward = load("ward")
    assert (len(ward.tracklets), ward.cameras, ward.splits_file) == (210, ("1", "2"), None)
    assert ward.people(("3", "1")) == [f"{n:04}" for n in range(1, 71)]
    assert [path.name for path in ward.view("3")[0].frames.paths] == ["000100030002.png", "000100030010.png"]


def test_ilids_vid_has_its_frames_in_numeric_order_and_its_official_splits(root):
    first = write(root / "ilids-vid", ilids_names()) / "i-LIDS-VID/sequences/cam1/person001"
    write(first, ["cam1_person001_100000.png", "cam1_person001_99999.png"])
    write(first, ["Thumbs.db", ".DS_Store", "._cam1_person001_00317.png"])
    write_official(root, "train_test_splits_ilidsvid.mat", 300)
    dataset = load("ilids-vid")
    assert [path.stem[15:] for path in dataset.view("1")[0].frames.paths] == ["00317", "99999", "100000"]
    assert dataset.view("2")[0].frames.paths[0].name == "cam2_person001_00317.png"
    splits, source = make_splits(dataset)
    assert source == "official (train_test_splits_ilidsvid.mat)"
    assert (list(splits[0].train), list(splits[0].test)) == (ILIDS_PEOPLE[:150], ILIDS_PEOPLE[150:])


def test_prid_has_the_usual_people_and_finds_its_splits_in_ilids_vid(root):
    write(root / "prid2011" / "prid_2011", [*prid_names(), "single_shot/cam_a/person_0001.png"])
    dataset = load("prid2011")
    assert len(dataset.tracklets) == 2 * 178
    assert [dataset.people()[i] for i in (4, 5, -1)] == ["person_0005", "person_0007", "person_0198"]
    assert dataset.view("1")[0].frames.paths[0].parts[-3] == "cam_a"
    assert make_splits(dataset)[1] == "seeded halves (seed 0)"
    write_official(root, "train_test_splits_prid.mat", 178)
    assert make_splits(load("prid2011"))[1] == "official (train_test_splits_prid.mat)"


def test_prid_finds_torchreids_splits(root):
    write(root / "prid2011", prid_names())
    people = load("prid2011").people()
    halves = {"train": people[::2], "test": people[1::2]}
    (root / "prid2011/splits_prid2011.json").write_text(json.dumps([halves] * 10))
    splits, source = make_splits(load("prid2011"))
    assert source == "official (splits_prid2011.json)" and list(splits[0].test) == halves["test"]


def test_prid_with_only_stills_says_so(root):
    write(root / "prid2011", ["prid_2011/single_shot/cam_a/person_0001.png"])
    with pytest.raises(ReidError, match=r"not the videos \(multi_shot\).*fetch prid2011 --archive"):
        load("prid2011")


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_missing_set_gives_the_steps_on_one_line(root, name):
    with pytest.raises(ReidError, match=f"reidlib data fetch {name} --archive FILE") as caught:
        load(name)
    message = str(caught.value)
    assert str(root / name.removesuffix("-stills")) in message
    assert BENCHMARKS[name].page in message and "\n" not in message


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ReidError, match="choose from synthetic, ward, ilids-vid, prid2011"):
        load("wart")


def test_a_partial_copy_is_refused(root):
    sequences = write(root / "ilids-vid", ilids_names()) / "i-LIDS-VID/sequences"
    (sequences / "cam2/person007/cam2_person007_00317.png").unlink()
    with pytest.raises(ReidError, match=r"no frames of 'person007' in camera 2.*fetch ilids-vid"):
        load("ilids-vid")
    shutil.rmtree(sequences / "cam1/person007")
    with pytest.raises(ReidError, match="299 people where the benchmark has 300"):
        load("ilids-vid")


def test_listing_gives_the_state_of_each_set(root):
    write(root / "ward", ward_names())
    write(root / "prid2011", prid_names()[:3])
    states = dict(line.split()[:2] for line in listing().splitlines() if line)
    assert [states[name] for name in ("ward", "ilids-vid", "prid2011")] == ["ready", "missing", "incomplete"]


def test_check_counts_and_names_every_unreadable_file(root):
    folder = write(root / "ward", ward_names((1, 2, 3)))
    assert check(load("ward")).problems == []
    broken = ["000100010001.png", "000100010002.png", "007000030003.png"]
    for name, content in zip(broken, [b"", b"<html>", png()[:45]], strict=True):
        (folder / name).write_bytes(content)
    report = check(load("ward"))
    assert all(name in problem for name, problem in zip(broken, report.problems, strict=True))
    for line in ("ward: 70 people, 3 cameras", "70 tracklets, 210 frames", "seeded halves", "problems: 3"):
        assert line in str(report)


def test_check_reports_a_damaged_splits_file(root):
    write(root / "ward", [*ward_names(), "splits.mat"])
    (problem,) = check(replace(load("ward"), splits_file=root / "ward/splits.mat")).problems
    assert "ls_set" in problem


def test_real_ward_is_the_known_copy(real):
    ward = real("ward")
    assert (len(ward.people()), len(ward.tracklets), sum(map(len, ward.tracklets))) == (70, 210, 4786)
    assert ward.digest() == BENCHMARKS["ward"].digest
