"""Score made-up features on a benchmark's real labels, with reidlib and with torchreid's evaluator.

    python benchmarks/against_torchreid.py TORCHREID/metrics/rank.py [MARS/info]

Market-1501 comes from `$REIDLIB_DATA`. The features go through a .npz file and `evaluate`, as a user's would.
"""

import runpy
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from reidlib.data.benchmarks import benchmark_folder
from reidlib.evaluation import Experiment, evaluate
from reidlib.methods import Euclidean
from reidlib.methods.linalg import squared_distances


def market_labels() -> tuple[np.ndarray, ...]:
    """Ids, cameras and whether each is a query, read from the names without reidlib's reader."""
    root = next(benchmark_folder("market1501").rglob("query")).parent
    files = [path for part in ("query", "bounding_box_test") for path in sorted((root / part).glob("*.jpg"))]
    rows = [
        (int(p.name.split("_")[0]), int(p.name.split("_")[1][1]), p.parent.name == "query") for p in files
    ]
    return tuple(map(np.array, zip(*rows, strict=True)))


def mars_labels(info: Path) -> tuple[np.ndarray, ...]:
    tracks = loadmat(info / "tracks_test_info.mat")["track_test_info"].astype(int)
    queries = np.isin(np.arange(1, len(tracks) + 1), loadmat(info / "query_IDX.mat")["query_IDX"])
    return tracks[:, 2], tracks[:, 3], queries


def compare(name: str, peer: dict, ids: np.ndarray, cameras: np.ndarray, queries: np.ndarray) -> None:
    rng = np.random.default_rng(0)
    features = rng.normal(size=(ids.max() + 1, 32))[ids] * (ids > 0)[:, None] + rng.normal(
        size=(len(ids), 32)
    )
    with tempfile.TemporaryDirectory() as folder:
        role = np.where(queries, "query", "gallery")
        np.savez(path := Path(folder, "features.npz"), features=features, ids=ids, cameras=cameras, role=role)
        ours = evaluate(Experiment(path), {"": Euclidean(scaling="none")}).iloc[0]
    q, g = queries, ~queries & (ids != -1)
    distances = squared_distances(features[q], features[g])
    cmc, mean_ap = peer["evaluate_rank"](distances, ids[q], ids[g], cameras[q], cameras[g], use_cython=False)
    gaps = [*(ours[f"rank{k}"] - 100 * cmc[k - 1] for k in range(1, 51)), ours["map"] - 100 * mean_ap]
    print(
        f"{name}: {q.sum():,} queries and {g.sum():,} in the gallery; rank 1 {ours['rank1']:.2f}, "
        f"mAP {ours['map']:.2f}; the largest difference from torchreid is {np.abs(gaps).max():.0e} points"
    )


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):  # that its Cython evaluator is not built
        torchreid = runpy.run_path(sys.argv[1])
    compare("Market-1501", torchreid, *market_labels())
    if sys.argv[2:]:
        compare("MARS", torchreid, *mars_labels(Path(sys.argv[2])))
