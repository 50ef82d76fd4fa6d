"""k-reciprocal re-ranking (Zhong et al., CVPR 2017), on sparse matrices.

Two items are reciprocal neighbours if each is among the other's nearest. An item is described by weights on
its reciprocal neighbours, and two items are near if those descriptions overlap.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from reidlib.jit import compiled
from reidlib.methods import Euclidean, Samples
from reidlib.methods.base import require
from reidlib.methods.joint import Joint
from reidlib.methods.limits import require_room
from reidlib.methods.transformer import as_method


class Reranked(BaseEstimator):
    """A method whose distances are re-ranked. It reads the whole test set, but none of its labels.

    Parameters
    ----------
    method : Matcher, Tuned or transformer
        Its distances are taken as squared ones.
    k1, k2, lam : int, int and float
        As for `rerank`.
    """

    reads_test_set = True

    def __init__(self, method: Any, k1: int = 20, k2: int = 6, lam: float = 0.3) -> None:
        self.method = method
        self.k1 = k1
        self.k2 = k2
        self.lam = lam

    @property
    def video_rows(self) -> str:
        return as_method(self.method).video_rows

    @property
    def needs_training(self) -> bool:
        return getattr(self.method, "needs_training", True)

    @property
    def bounded_(self) -> bool:
        return getattr(self.fitted_, "bounded_", True)

    def fit(self, probe: Samples, gallery: Samples) -> Self:
        """As `Matcher.fit`."""
        _check(self.k1, self.k2, self.lam)
        self.fitted_ = as_method(clone(self.method)).fit(probe, gallery)
        return self

    def untrained(self, blocks: tuple[int, ...]) -> Self:
        """As `Matcher.untrained`."""
        self.fitted_ = clone(self.method).untrained(blocks)
        return self

    def distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        """As `Matcher.distances`, except that each distance depends on every item."""
        require(hasattr(self, "fitted_"), "this Reranked has not been fitted; call fit(probe, gallery) first")
        fitted = getattr(self.fitted_, "best_", self.fitted_)
        require(
            hasattr(fitted, "joint"), f"cannot re-rank a {type(fitted).__name__}; give a Matcher or a Tuned"
        )
        return _rerank(fitted.joint(probe, gallery), len(probe), self.k1, self.k2, self.lam)


def rerank(query: ArrayLike, gallery: ArrayLike, k1: int = 20, k2: int = 6, lam: float = 0.3) -> np.ndarray:
    """Re-rank the Euclidean distances between two sets of features, as torchreid's `re_ranking` does.

    Parameters
    ----------
    query, gallery : array_like
        A row for each item.
    k1 : int
        The neighbours among which reciprocal ones are sought.
    k2 : int
        The nearest items whose descriptions are averaged.
    lam : float
        The weight of the original distance, beside the Jaccard distance of the descriptions.

    Returns
    -------
    ndarray of shape (queries, gallery)

    Examples
    --------
    >>> rerank([[0.0], [10.0]], [[11.0], [1.0]], k1=1, k2=1).argmin(axis=1).tolist()
    [1, 0]
    """
    sides = Samples(query), Samples(gallery)
    return Reranked(Euclidean(scaling="none"), k1, k2, lam).untrained(sides[0].blocks).distances(*sides)


def _check(k1: int, k2: int, lam: float) -> None:
    require(
        min(k1, k2) >= 1 and 0 <= lam <= 1, "k1 and k2 must be at least 1, and lam must lie between 0 and 1"
    )


def _rerank(joint: Joint, queries: int, k1: int, k2: int, lam: float) -> np.ndarray:
    _check(k1, k2, lam)
    n = joint.count
    require_room(queries, n - queries, "re-rank fewer queries at a time", copies=0.75)
    nearest, (low, high) = np.empty((n, min(n, max(k1 + 1, k2))), np.int32), np.empty((2, n), np.float32)
    result = np.empty((queries, n - queries), np.float32)
    for start, block in joint.blocks():
        own = slice(start, start + len(block))
        low[own], high[own] = (
            np.minimum(block.min(axis=1), 0),
            block.max(axis=1),
        )  # a learned metric can be negative
        require(
            np.isfinite(high[own] - low[own]).all(), "the distances hold NaN or infinity; check the features"
        )
        _nearest(block, start, nearest[own])
        result[own] = block[: max(0, queries - start), queries:]
    spans = np.where(high > low, high - low, 1)
    result -= low[:queries, None]
    result *= (lam / spans[:queries])[:, None]
    weights = _expanded_neighbours(nearest, k1)
    i, j = np.repeat(np.arange(n), np.diff(weights.indptr)), weights.indices
    weights.data = np.exp(-(joint.at(i, j) - low[i]) / spans[i])
    weights.data /= np.bincount(i, weights.data)[i]
    averaging = _first(nearest, k2)
    weights = (averaging @ weights / min(k2, n)).tocsr()
    asking, listed = weights[:queries], weights[queries:].tocsc()
    _add_jaccard(
        result,
        1 - lam,
        asking.indptr,
        asking.indices,
        asking.data,
        listed.indptr,
        listed.indices,
        listed.data,
    )
    return result


def _first(nearest: np.ndarray, count: int) -> sparse.csr_array:
    """A 1 for each of an item's `count` nearest, itself included."""
    own = nearest[:, :count]
    return sparse.csr_array(
        (np.ones(own.size, np.float32), own.flatten(), np.arange(0, own.size + 1, own.shape[1])),
        (len(own),) * 2,
    )


def _expanded_neighbours(nearest: np.ndarray, k1: int) -> sparse.csr_array:
    """Each item's reciprocal neighbours, and theirs at half the range if over two thirds are shared."""
    near, close = (_first(nearest, k + 1) for k in (k1, round(k1 / 2)))
    wide, narrow = near.multiply(near.T).tocsr(), close.multiply(close.T).tocsr()
    shared = (wide @ narrow.T).multiply(wide).tocsr()
    shared.data = (3 * shared.data > 2 * np.diff(narrow.indptr)[shared.indices]).astype(np.float32)
    expanded = (wide + shared @ narrow).tocsr()
    expanded.eliminate_zeros()
    return expanded


@compiled()
def _nearest(block: np.ndarray, start: int, out: np.ndarray) -> None:
    """For each row, the columns of its smallest values in order. An item is its own nearest."""
    values = np.empty(out.shape[1], np.float32)
    for i in range(len(block)):
        row, best = block[i], out[i]
        values[:] = np.inf
        values[0], best[0], worst = -np.inf, start + i, np.float32(np.inf)
        for j in range(len(row)):
            if row[j] < worst and j != start + i:
                place = len(values) - 1
                while values[place - 1] > row[j]:
                    values[place], best[place] = values[place - 1], best[place - 1]
                    place -= 1
                values[place], best[place] = row[j], j
                worst = values[-1]


@compiled()
def _add_jaccard(
    result: np.ndarray,
    weight: float,
    starts: np.ndarray,
    neighbours: np.ndarray,
    shares: np.ndarray,
    list_starts: np.ndarray,
    owners: np.ndarray,
    listed: np.ndarray,
) -> None:
    """Each query's neighbours lead, through inverted lists, to the few gallery items that share any."""
    overlap = np.empty(result.shape[1], np.float32)
    for i in range(len(result)):
        overlap[:] = 0
        for k in range(starts[i], starts[i + 1]):
            for m in range(list_starts[neighbours[k]], list_starts[neighbours[k] + 1]):
                overlap[owners[m]] += min(shares[k], listed[m])
        for j in range(len(overlap)):
            result[i, j] += weight * (1 - overlap[j] / (2 - overlap[j]))
