import json
from dataclasses import replace

import pytest
from scipy.io import savemat

from reidlib.data import Dataset, Split, Tracklet
from reidlib.data.frames import ImageFiles
from reidlib.errors import ReidError
from reidlib.evaluation.splits import make_splits
from reidlib.files import data_root


def crowd(people, cameras="12"):
    tracklets = [Tracklet(f"{c}/{p}", p, c, ImageFiles(())) for c in cameras for p in people]
    return Dataset("crowd", tuple(tracklets), ("1", "2"))


def numbered(n):
    return crowd([f"person{i:03}" for i in range(1, n + 1)])


@pytest.mark.parametrize("n", [4, 5, 7, 70, 119])
@pytest.mark.parametrize("seed", range(3))
def test_seeded_halves_put_everyone_on_exactly_one_side(n, seed):
    splits, source = make_splits(numbered(n), seed=seed)
    assert (len(splits), source) == (10, f"seeded halves (seed {seed})")
    for split in splits:
        assert sorted(split.train + split.test) == numbered(n).people()
        assert len(split.train) == n // 2


def test_seeded_halves_depend_on_the_seed_but_not_on_their_number_or_the_order_of_tracklets():
    dataset = numbered(30)
    ten = make_splits(dataset)[0]
    assert len(set(ten)) == 10
    assert make_splits(dataset, 3)[0] == make_splits(dataset, "3")[0] == ten[:3]
    assert make_splits(replace(dataset, tracklets=dataset.tracklets[::-1]))[0] == ten
    assert not set(make_splits(dataset, seed=1)[0]) & set(ten)


def test_only_people_in_both_chosen_cameras_are_split():
    dataset = replace(crowd(""), tracklets=crowd("abcdef").tracklets + crowd("cdefg", "3").tracklets)
    (split,), _ = make_splits(dataset, 1, cameras=("3", "1"))
    assert sorted(split.train + split.test) == list("cdef")


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [
        (3, {}, "at least 4"),
        (4, {"splits": 0}, "1 or more"),
        (4, {"splits": "-2"}, "1 or more"),
        (4, {"splits": "ten"}, "no splits file ten"),
        (4, {"splits": 2.5}, "whole number"),
        (4, {"splits": __file__}, "choose from .mat, .json"),
        (4, {"seed": -1}, "0 or more"),
    ],
)
def test_bad_requests(n, options, message):
    with pytest.raises(ReidError, match=message):
        make_splits(numbered(n), **options)


def test_official_rows_are_positions_with_the_test_half_first(tmp_path):
    path = tmp_path / "official.mat"
    savemat(path, {"ls_set": [[4.0, 1, 2, 3], [1, 2, 3, 4]]})
    dataset = replace(crowd(["p9", "p2", "p5", "p7"]), splits_file=path)
    expected = [Split(train=("p5", "p7"), test=("p2", "p9")), Split(train=("p7", "p9"), test=("p2", "p5"))]
    assert make_splits(dataset, 1) == (expected[:1], "official (official.mat)")
    assert make_splits(dataset, path) == (expected, "file (official.mat)")
    with pytest.raises(ReidError, match="holds 2 splits, not 3"):
        make_splits(dataset, 3)


def test_official_positions_follow_numbers_that_have_no_leading_zeros(tmp_path):
    savemat(path := tmp_path / "official.mat", {"ls_set": [[1, 2, 3, 4]]})
    assert make_splits(crowd(["8", "9", "10", "11"]), path)[0] == [Split(train=("10", "11"), test=("8", "9"))]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"ls_set": [[1, 2, 3, 4, 5, 6]]}, "splits 6 people, not 4"),
        ({"ls_set": [[0, 1, 2, 3]]}, "1 to 4 once"),
        ({"ls_set": [[1, 2, 2, 4]]}, "1 to 4 once"),
        ({"other": [[1, 2, 3, 4]]}, "cannot read a matrix `ls_set`"),
    ],
)
def test_bad_mat_files(tmp_path, content, message):
    savemat(tmp_path / "splits.mat", content)
    with pytest.raises(ReidError, match=message):
        make_splits(numbered(4), tmp_path / "splits.mat")


def test_json_lists_folder_names(tmp_path):
    path = tmp_path / "splits.json"
    path.write_text(json.dumps([{"train": ["person004", "person001"], "test": ["person002", "person005"]}]))
    expected = Split(("person001", "person004"), ("person002", "person005"))
    assert make_splits(numbered(5), str(path)) == ([expected], "file (splits.json)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"train": ["a", "b"], "test": ["c", "z"]}]', "no person 'z'"),
        ('[{"train": ["a", "b"], "test": ["c", 4]}]', 'the id 4 is not text; quote each id, as in "a"'),
        ('[{"train": ["a", "b"], "test": ["b", "c"]}]', "'b' is in both halves"),
        ('[{"train": ["a", "a"], "test": ["c", "d"]}]', "'a' is twice"),
        ('[{"train": ["a", "b"], "test": []}]', "fewer than 2"),
        ('[{"train": "ab", "test": "cd"}]', "not a list"),
        ('[{"train": ["a", "b"]}]', "write it as"),
        ('{"train": ["a", "b"], "test": ["c", "d"]}', "write it as"),
        ("<html>", "write it as"),
        ("[]", "no splits"),
        ('[{"train": ["Zoë"]}]', "save it as UTF-8"),
    ],
)
def test_bad_json_files(tmp_path, text, message):
    (tmp_path / "splits.json").write_text(text, encoding="cp1252")
    with pytest.raises(ReidError, match=f"splits.json: .*{message}"):
        make_splits(crowd("abcd"), tmp_path / "splits.json")


@pytest.mark.parametrize(("name", "n"), [("ilidsvid", 300), ("prid", 178)])
def test_the_real_official_files_hold_ten_even_splits(name, n):
    path = data_root() / "splits" / f"train_test_splits_{name}.mat"
    if not path.is_file():
        pytest.skip(f"splits/{path.name} is not under REIDLIB_DATA")
    splits, _ = make_splits(numbered(n), path)
    assert [(len(split.train), len(split.test)) for split in set(splits)] == [(n // 2, n // 2)] * 10
