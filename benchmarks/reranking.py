"""Time re-ranking at Market-1501's size beside torchreid's, each in a process of its own, on one thread.

    python benchmarks/reranking.py [TORCHREID/utils/rerank.py]

torchreid is given its three matrices of distances ready. Our time includes computing them from the features.
"""

import resource
import runpy
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

QUERIES, GALLERY, PEOPLE, WIDTH = 3368, 15_913, 750, 512


def measure(peer: str | None) -> tuple[float, float, np.ndarray]:
    """CPU seconds, the process's peak in GB, and the first rows of the result."""
    from reidlib.evaluation import rerank
    from reidlib.methods.linalg import squared_distances

    rng = np.random.default_rng(1)
    rows = rng.normal(size=(PEOPLE, WIDTH))[rng.integers(PEOPLE, size=QUERIES + GALLERY)]
    query, gallery = np.split((rows + 2.2 * rng.normal(size=rows.shape)).astype("f4"), [QUERIES])
    rerank(query[:9], gallery[:9])  # compiles
    sides = [(query, gallery), (query, query), (gallery, gallery)]
    given = [np.sqrt(squared_distances(*pair)) for pair in sides] if peer else [query, gallery]
    work = runpy.run_path(peer)["re_ranking"] if peer else rerank
    with threadpool_limits(1):
        start = time.process_time()
        result = work(*given)
        seconds = time.process_time() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, result[:200].copy()


if __name__ == "__main__":
    results = []
    for name, path in zip(("reidlib", "torchreid"), [None, *sys.argv[1:]], strict=False):
        with ProcessPoolExecutor(1) as pool:
            seconds, peak, first = pool.submit(measure, path).result()
        print(f"{name}: {seconds:.1f} s, {peak:.2f} GB")
        results.append(first)
    if results[1:]:
        print(f"distances that differ by over 1e-4: {np.mean(abs(results[0] - results[1]) > 1e-4):.4%}")
