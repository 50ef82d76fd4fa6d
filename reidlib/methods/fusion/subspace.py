"""Fusion's learner for few pictures: whiten the differences within a person, and keep what is left over.

1. The kernel is the mean cosine of the descriptor blocks. Between the two cameras it is multiplied by
   `coupling`, which gives each camera dimensions of its own (Chen, Zheng and Lai, IJCAI 2015).
2. The directions in which one person's samples differ are shrunk, by whitening with a `ridge`.
3. The whitened training people span a subspace, whose strongest axes are damped. What lies outside it counts
   with the weight `residual`: with few people, that is most of a sample.

Steps 2 and 3 amount to one matrix M: the inner product is residual k(x, y) + k(x, X) M k(X, y).
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from reidlib.methods.linalg import positive_eigh
from reidlib.methods.samples import Samples

DAMPING = 3.0  # an axis with this many times the mean energy has half the weight of a faint one


def metrics(
    K: np.ndarray, people: np.ndarray, ridge: float, residuals: Sequence[float]
) -> Iterator[np.ndarray]:
    """The matrix M for each residual weight, from the kernel K among training rows."""
    groups = Samples(K, items=people)

    def deviations(rows: np.ndarray) -> np.ndarray:
        return rows - (groups.averager @ rows)[groups.items]

    eye = np.eye(len(K))
    within = deviations(solve(deviations(deviations(K).T) + ridge * eye, deviations(eye), assume_a="pos"))
    means = groups.averager.T.toarray() - within @ groups.means().T  # k(x, X) @ means: x . each whitened mean
    energies, vectors = positive_eigh(groups.means() @ means)
    keep = energies > 1e-9
    energies, axes = energies[keep], means @ vectors[:, keep] / np.sqrt(energies[keep])
    weights = (1 + DAMPING) / (energies * len(energies) / energies.sum() + DAMPING)
    for residual in residuals:
        yield (axes * (weights - residual)) @ axes.T - residual * within


def couple(gram: np.ndarray, in_gallery: np.ndarray, coupling: float) -> np.ndarray:
    """Step 1's kernel, from the cosines."""
    return np.where(in_gallery[:, None] == in_gallery, gram, coupling * gram)


def lengths(k: np.ndarray, kM: np.ndarray, residual: float) -> np.ndarray:
    """The learned length of each sample x of length 1, from k(x, X) and its product with M."""
    return np.sqrt(np.maximum(residual + (kM * k).sum(axis=1), 1e-12))


def cosines(direct: np.ndarray, a: np.ndarray, b: np.ndarray, M: np.ndarray, residual: float) -> np.ndarray:
    """From k(x, y), k(x, X) and k(y, X), for samples x and y of length 1."""
    aM = a @ M
    return (residual * direct + aM @ b.T) / np.outer(lengths(a, aM, residual), lengths(b, b @ M, residual))


def log_ranks(
    likeness: np.ndarray, probes: np.ndarray, gallery: np.ndarray, sharpness: float = 4
) -> np.ndarray:
    """The logarithm of each probe's rank, softened so that it still tells settings apart when all are 1."""
    candidates = Samples(likeness.T, gallery, items=gallery)
    scores, matches = candidates.means().T, probes[:, None] == candidates.item_people
    leads = (scores - scores[matches][:, None]) / (scores.std() + 1e-12)
    return np.log(0.5 + expit(sharpness * leads).sum(axis=1))
