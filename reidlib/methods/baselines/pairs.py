"""Pairs of a probe row and a gallery row: their scatters and distances, found without a loop over pairs."""

import numpy as np
from scipy import sparse

from reidlib.methods.samples import Samples


def pair_scatters(probe: Samples, gallery: Samples) -> tuple[np.ndarray, np.ndarray]:
    """The mean of (x - z)(x - z)^T over the matched pairs, and over the mismatched ones."""
    X, Z = probe.features, gallery.features
    labels = np.unique(np.r_[probe.row_people, gallery.row_people], return_inverse=True)[1]
    members = sparse.csc_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))

    def total(A: sparse.sparray, B: sparse.sparray) -> tuple[np.ndarray, float]:
        """The sum over pairs within a group, and their number. A and B mark the rows of each group."""
        n, m = A.sum(axis=1), B.sum(axis=1)
        weighted = np.vstack([X * np.sqrt(m @ A)[:, None], Z * np.sqrt(n @ B)[:, None]])
        cross = (A @ X).T @ (B @ Z)
        return weighted.T @ weighted - cross - cross.T, n @ m

    everyone = sparse.csc_array(np.ones((1, len(labels))))
    (same, matched), (every, pairs) = (total(G[:, : len(X)], G[:, len(X) :]) for G in (members, everyone))
    return same / matched, (every - same) / (pairs - matched)


def project(side: Samples, W: np.ndarray) -> Samples:
    """The rows times W."""
    return side.with_features(np.vstack([rows @ W for rows in side.batches()]))


def metric_distances(probe: Samples, gallery: Samples, W: np.ndarray, M: np.ndarray) -> np.ndarray:
    """The mean of d^T M d, with d = W^T (x - z), over the rows of two items. M may be indefinite."""
    x, z = project(probe, W), project(gallery, W)
    a, b = (side.averager @ np.sum(side.features @ M * side.features, axis=1) for side in (x, z))
    return a[:, None] + b - 2 * (x.means() @ M @ z.means().T)


def mismatches_in_order(distances: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """The mismatched columns of each row, nearest first; as many as every row has."""
    order = np.argsort(np.where(matched, np.inf, distances), axis=1, kind="stable")
    return order[:, : (~matched).sum(axis=1).min()]
