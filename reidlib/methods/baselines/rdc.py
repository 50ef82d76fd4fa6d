"""RDC: relative distance comparison (Zheng, Gong and Xiang, TPAMI 2013)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from reidlib.jit import compiled
from reidlib.methods.base import Matcher, require
from reidlib.methods.baselines.pairs import mismatches_in_order
from reidlib.methods.limits import require_room
from reidlib.methods.linalg import squared_distances
from reidlib.methods.samples import Samples


class RDC(Matcher):
    """The sum of (w . |x - y|)^2 over orthogonal vectors w, learned in turn so that matches come out nearer.

    An item of several rows stands as their mean.

    Parameters
    ----------
    n_components : int
        The most vectors to learn. It stops sooner once a vector no longer lowers the loss.
    n_negatives : int
        The wrong gallery items that each match is compared with. They are spread evenly from the nearest to
        the farthest, which stands in for a random sample.
    max_iter, tol : int and float
        A vector's descent stops after this many steps, or once a step that had to be shortened gains less
        than `tol` of the loss.
    scaling : {"view", "pooled", "none"}
        See `Matcher`.
    """

    max_rows, pairwise = 4096, True
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"n_negatives": (10, 20), "max_iter": (10, 30, 100)}

    def __init__(
        self,
        n_components: int = 20,
        *,
        n_negatives: int = 10,
        max_iter: int = 30,
        tol: float = 1e-3,
        scaling: str = "view",
    ) -> None:
        self.n_components = n_components
        self.n_negatives = n_negatives
        self.max_iter = max_iter
        self.tol = tol
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        counts = self.n_components, self.n_negatives, self.max_iter
        require(min(counts) >= 1, "n_components, n_negatives and max_iter must be at least 1")
        require(self.tol >= 0, f"tol must be at least 0, not {self.tol}")
        comparisons = Comparisons(probe, gallery, self.n_negatives)
        W, losses = np.empty((0, probe.features.shape[1])), [np.log(2)]
        while len(W) < min(self.n_components, W.shape[1]):
            w, loss = self._descend(comparisons, W)
            if len(W) and losses[-1] - loss < 1e-6:
                break
            comparisons.earlier = comparisons.margins(comparisons.differences @ w)
            W, losses = np.vstack([W, w]), [*losses, loss]
        self.vectors_, self.losses_ = W, np.array(losses[1:])

    def _descend(self, comparisons: "Comparisons", W: np.ndarray) -> tuple[np.ndarray, float]:
        """The next vector and its loss. Keeping it orthogonal to W is the same as deflating the data."""
        D, basis = comparisons.differences, np.linalg.qr(W.T)[0]

        def combine(weights: np.ndarray) -> np.ndarray:
            v = weights @ D
            return v - basis @ (v @ basis)

        w, step = combine(comparisons.start()), 0.1
        scores = D @ w
        loss = comparisons.loss(scores)
        for _ in range(self.max_iter):
            gradient, first = combine(comparisons.slopes(scores)), step
            change = D @ gradient
            while (new := comparisons.loss(scores - step * change)) >= loss:
                if (step := step / 2) < 1e-10:
                    return w, loss
            w, scores, gain, loss = w - step * gradient, scores - step * change, 1 - new / loss, new
            if step == first:
                step *= 2
            elif gain < self.tol:
                break
        return w, loss

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        return _absolute_distances(
            *map(np.ascontiguousarray, (probe.means(), gallery.means(), self.vectors_))
        )


@compiled(fastmath={"reassoc", "contract"})
def _absolute_distances(X: np.ndarray, Y: np.ndarray, W: np.ndarray) -> np.ndarray:
    """The sum over the rows w of W of (w . |x - y|)^2, for every row x of X and y of Y."""
    distances, difference = np.zeros((len(X), len(Y))), np.empty(X.shape[1])
    for start in range(0, len(X), 16):  # a block of X stays in the cache while Y streams past
        for j in range(len(Y)):
            for i in range(start, min(start + 16, len(X))):
                x, y = X[i], Y[j]
                for k in range(len(y)):
                    difference[k] = abs(x[k] - y[k])
                for row in range(len(W)):
                    w, score = W[row], 0.0
                    for k in range(len(y)):
                        score += w[k] * difference[k]
                    distances[i, j] += score * score
    return distances


class Comparisons:
    """Each match beside each of its probe's chosen mismatches. `scores` is `differences @ w` throughout."""

    def __init__(self, probe: Samples, gallery: Samples, n_negatives: int) -> None:
        require_room(len(probe), len(gallery))
        X, Y, matched = probe.means(), gallery.means(), probe.item_people[:, None] == gallery.item_people
        others = mismatches_in_order(squared_distances(X, Y), matched)
        k = min(n_negatives, others.shape[1])
        others = others[:, (2 * np.arange(k) + 1) * others.shape[1] // (2 * k)]
        anchors, partners = np.nonzero(matched)
        cure = "lower n_negatives, or keep fewer samples"
        require_room(len(anchors) + others.size, X.shape[1], cure, copies=1.5)
        self.p = np.arange(len(anchors)).repeat(k)
        self.n = len(anchors) + (k * anchors[:, None] + np.arange(k)).ravel()
        self.differences = Y[np.r_[partners, others.ravel()]]
        for row, anchor in zip(self.differences, np.r_[anchors, np.arange(len(X)).repeat(k)], strict=True):
            np.abs(row - X[anchor], out=row)
        self.earlier = np.zeros(len(self.p))  # the margins under the vectors already learned

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """The match's distance less the mismatch's."""
        return self.earlier + scores[self.p] ** 2 - scores[self.n] ** 2

    def loss(self, scores: np.ndarray) -> float:
        """The mean negative log probability that the match is the nearer."""
        return np.logaddexp(0, self.margins(scores)).mean()

    def slopes(self, scores: np.ndarray) -> np.ndarray:
        """The derivative of the loss by each score."""
        return 2 * scores * self._contrast(expit(self.margins(scores)))

    def start(self) -> np.ndarray:
        """The weights on `differences` that give the mean of mismatch less match."""
        return -self._contrast(np.ones(len(self.p)))

    def _contrast(self, weights: np.ndarray) -> np.ndarray:
        p, n = (np.bincount(rows, weights, len(self.differences)) for rows in (self.p, self.n))
        return (p - n) / len(weights)
