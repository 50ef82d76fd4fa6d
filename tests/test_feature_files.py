"""Precomputed features and manifests as other tools save them. The same labels give the same splits."""

import h5py
import numpy as np
import pandas as pd
import pytest
from made_up import looks, score, write
from scipy.io import savemat

from reidlib.data import load
from reidlib.errors import ReidError
from reidlib.evaluation import Experiment, evaluate, paired, per_query
from reidlib.evaluation.check import check
from reidlib.methods import ISR, XQDA, Euclidean

IDS = np.r_[np.tile(np.arange(1, 13), 5), [0] * 7, [-1] * 3]
CAMERAS = np.r_[np.repeat([1, 1, 2, 3, 3], 12), [1, 2] * 5]
ROLES = np.where((IDS > 0) & (IDS < 6), "train", np.where(np.arange(70) < 12, "query", "gallery"))
X = looks(IDS, noise=1)
PLAIN = {"features": X, "ids": IDS, "cameras": CAMERAS, "role": ROLES}
TABLE = pd.DataFrame(X).add_prefix("f").assign(person=IDS, camera=CAMERAS, role=ROLES)


def parts(names, roles=("train", "query", "gallery"), words=("train", "query", "gallery")):
    return {
        name.format(word): array[role == ROLES]
        for role, word in zip(roles, words, strict=False)
        for name, array in zip(names, (X, IDS, CAMERAS), strict=True)
    }


def save_v73(path, arrays):
    """As MATLAB does: HDF5 after a header, matrices transposed, and a cell of text as references."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def put(name, array, kind):
            file.create_dataset(name, data=np.atleast_2d(array).T).attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        for name, array in arrays.items():
            if array.dtype.kind == "U":
                cells = [
                    put(f"#refs#/{name}{i}", np.array([*map(ord, text)], "u2"), "char")
                    for i, text in enumerate(array)
                ]
                put(name, np.array(cells, h5py.ref_dtype), "cell")
            else:
                put(name, array.astype(float), "double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def save(path, content):
    if callable(content):
        content(path)
    else:
        savemat(path, content) if path.suffix == ".mat" else np.savez(path, **content)
    return path


def outcome(path):
    found = score(path)
    return found["split_digests"], found["queries"], found["gallery"], round(found["map"], 3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("shuffled.npz", {name: a[np.random.default_rng(0).permutation(70)] for name, a in PLAIN.items()}),
        (
            "text.npz",
            {
                "X": X.T.astype(float),
                "pids": np.char.zfill(IDS.astype(str), 4),
                "camids": CAMERAS - 1,
                "split": ROLES,
            },
        ),
        ("pytorch_result.mat", parts(("{}_f", "{}_label", "{}_cam"))),
        ("torchreid.npz", parts(("{}f", "{}_pids", "{}_camids"), words=("train_", "q", "g"))),
        ("mars.mat", parts(("feat_{}", "label_{}", "cam_{}"), words=("train", "query", "test"))),
        ("v73.mat", lambda path: save_v73(path, PLAIN)),
        ("pandas.csv", TABLE.to_csv),
        (
            "excel.csv",
            lambda path: TABLE.astype({"person": float}).to_csv(path, sep=";", decimal=",", index=False),
        ),
        (
            "named.tsv",
            lambda path: TABLE.rename(columns={"person": "pid", "camera": "camid"}).to_csv(path, sep="\t"),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_format_gives_the_same_split_and_score(tmp_path, name, content):
    if name == "torchreid.npz":
        content = {key.replace("train__", "train_"): array for key, array in content.items()}
    expected = outcome(save(tmp_path / "plain.npz", PLAIN))
    assert outcome(save(tmp_path / name, content)) == expected and expected[1:3] == (7, 35)


def test_a_manifest_with_roles_has_the_same_split(tmp_path):
    names = {f"{i}.png": 100 + i if p < 1 else p for i, p in enumerate(IDS)}
    TABLE[["person", "camera", "role"]].assign(path=list(names)).to_csv(write(tmp_path, names) / "list.csv")
    assert outcome(tmp_path / "list.csv") == (*outcome(save(tmp_path / "a.npz", PLAIN))[:3], 100)


def test_without_a_training_part_only_some_methods_run(tmp_path):
    order = np.r_[np.flatnonzero(ROLES == "query"), np.flatnonzero(ROLES == "gallery")]
    path = save(
        tmp_path / "a.npz",
        {"feats": looks(IDS)[order], "pids": IDS[order], "camids": CAMERAS[order], "num_query": 7},
    )
    for method in (Euclidean(), ISR()):
        assert [score(path, method)[key] for key in ("rank1", "queries", "gallery", "trained")] == [
            100,
            7,
            35,
            False,
        ]
    with pytest.raises(ReidError, match=r"no training part.*euclidean or isr"):
        score(path, XQDA())


def test_kissmes_viper_file_lists_positions(tmp_path):
    order, rows = np.random.default_rng(0).permutation(24), looks(np.tile(np.arange(1, 13), 2), width=30)
    positions = np.argsort(order) + 1.0
    path = save(tmp_path / "a.mat", {"ux": rows[order].T, "idxa": positions[:12], "idxb": positions[12:]})
    assert (len(load(path).people()), score(path)["rank1"]) == (12, 100)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"descriptors": X}, r"no array named ids.*np\.tile"),
        (PLAIN | {"ids": IDS.astype(object)}, r"ids\.astype\(str\)"),
        (PLAIN | {"role": np.where(IDS == 3, "spare", ROLES)}, "sample 3 .* the role 'spare'"),
        ({"features": X, "ids": IDS, "cameras": CAMERAS, "query_idx": [1]}, "query_idx seems to state"),
        ({"features": X, "ids": IDS, "split": np.where(IDS < 0, "x", ROLES)}, "the role 'x'"),
        ({"features": X, "ids": IDS, "view": CAMERAS}, "but view has a value for each sample"),
        (parts(("{}_f", "{}_label", "{}_cam")) | {"query_f": X[:7, :5]}, "query_f has 5"),
        (parts(("{}_f", "{}_label", "{}_cam")) | PLAIN, "keep one or the other"),
        (
            {"features": X, "ids": np.where(IDS < 3, 0, IDS), "cameras": CAMERAS},
            r'distractors = \["0"\].*distractors = \[\]',
        ),
    ],
)
def test_doubtful_arrays_are_refused(tmp_path, content, message):
    with pytest.raises(ReidError, match=message):
        load(save(tmp_path / "a.npz", content))


def test_id_zero_is_distractors_or_a_person_alike_in_every_format(tmp_path):
    ids = np.r_[np.repeat(np.arange(1, 13), 4), [0] * 40, [-1] * 6]
    cameras = np.arange(len(ids)) % 2 + 1
    names = {
        f"f/{p:04}_c{c}s1_{i:06}_00.png".replace("-001", "-1"): p if p > 0 else 100 + i
        for i, (p, c) in enumerate(zip(ids, cameras, strict=True))
    }
    pd.DataFrame({"path": list(names), "person": ids, "camera": cameras}).to_csv(
        write(tmp_path, names) / "a.csv"
    )
    (tmp_path / "a.toml").write_text("stills = true")
    arrays = save(tmp_path / "b.npz", {"features": looks(ids), "ids": ids, "cameras": cameras})
    (found,) = {repr(outcome(path)) for path in (tmp_path / "f", tmp_path / "a.csv", arrays)}
    assert found.endswith("12, 26, 100.0)")
    zero_based = save(
        tmp_path / "c.npz", {"features": looks(ids[:48]), "ids": ids[:48] - 1, "cameras": cameras[:48]}
    )
    assert len(load(zero_based).people()) == 12 and not load(zero_based).notes


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "options", [{}, {"cameras": "all"}, {"cameras": "any,any"}, {"query": "video"}, "tracks"]
)
def test_row_order_and_leading_zeros_change_no_sample(tmp_path, seed, options):
    rng = np.random.default_rng(seed)
    ids, cameras = rng.integers(1, 14, 150), rng.integers(1, 4, 150)
    arrays = {"features": looks(ids, seed, 2), "ids": ids, "cameras": cameras}
    arrays, options = (arrays | {"tracks": ids}, {}) if options == "tracks" else (arrays, options)
    order = rng.permutation(150)
    other = {name: array[order] for name, array in arrays.items()} | {
        "ids": np.char.zfill(ids[order].astype(str), 5)
    }
    a, b = (
        evaluate(
            Experiment(save(tmp_path / f"{name}.npz", content), splits=2, **options), {name: Euclidean()}
        )
        for name, content in (("a", arrays), ("b", other))
    )
    np.testing.assert_allclose(per_query(a)["ap"], per_query(b)["ap"])
    assert paired(pd.concat([a, b]), "a", "map")[["mean", "low", "high"]].abs().max(axis=None) < 1e-4


@pytest.mark.parametrize("change", [{"cameras": "1,3"}, {"cameras": "all"}, {"query": "video"}, {"seed": 1}])
def test_paired_refuses_other_splits(tmp_path, change):
    path = save(tmp_path / "a.npz", {"features": X[:60], "ids": IDS[:60], "cameras": CAMERAS[:60]})
    a, b = (
        evaluate(Experiment(path, splits=2, **options), {name: Euclidean()})
        for name, options in (("a", {}), ("b", change))
    )
    with pytest.raises(ReidError, match="different splits"):
        paired(pd.concat([a, b]), "a")


@pytest.mark.parametrize(
    ("row", "column", "text", "message"),
    [
        (0, "camera", "Door", "'Door' and 'door' differ only in case"),
        (0, "camera", "dor", "looks like 'door' mistyped"),
        (0, "person", "P0", "'P0' and 'p0' differ only in case"),
        (4, "track", "", "line 6: the track is empty"),
    ],
)
def test_a_slip_in_a_manifest_is_a_problem(tmp_path, row, column, text, message):
    rows = [(f"{c}{p}{f}.png", f"p{p}", c, "1") for p in range(6) for c in ("door", "hall") for f in (1, 2)]
    table = pd.DataFrame(rows, columns=["path", "person", "camera", "track"])
    path = write(tmp_path, {name: int(person[1]) for name, person, *_ in rows}) / "list.csv"
    table.to_csv(path, index=False)
    assert not check(load(path)).problems
    table.loc[row, column] = text
    table.to_csv(path, index=False)
    assert message in "\n".join(check(load(path, strict=False)).problems)


def test_a_query_with_no_match_in_another_camera_is_counted(tmp_path):
    ids, cameras = np.array([1, 1, 2, 1, 2]), [1, 2, 1, 1, 2]
    arrays = {"features": looks(ids), "ids": ids, "cameras": cameras, "num_query": 3}
    found = score(save(tmp_path / "a.npz", arrays))
    assert found["queries"] == 2 and "no true match in another camera: 1 ('1/1/query/0')" in found["notes"][0]


def test_ids_from_a_column_of_floats(tmp_path):
    names = {f"{i}.png": p for i, p in enumerate(IDS[:60])}
    table = pd.DataFrame({"path": list(names), "person": IDS[:60], "camera": CAMERAS[:60]})
    table.to_csv(write(tmp_path, names) / "a.csv")
    table.astype({"person": float}).to_csv(tmp_path / "b.csv")
    assert outcome(tmp_path / "a.csv") == outcome(tmp_path / "b.csv")
    table.assign(person=table["person"].mask(table.index < 3)).to_csv(tmp_path / "c.csv", na_rep="NaN")
    with pytest.raises(ReidError, match="'NaN' among numbers looks like a missing value"):
        load(tmp_path / "c.csv")
