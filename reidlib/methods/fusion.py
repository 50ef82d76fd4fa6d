"""Fusion: one closed-form learner on several descriptors, for images and videos alike.

1. The kernel is the mean cosine of the descriptor blocks. Between the two cameras it is multiplied by
   `coupling`, which gives each camera dimensions of its own (Chen, Zheng and Lai, IJCAI 2015).
2. The directions in which one person's samples differ are shrunk, by whitening with a `ridge`.
3. The whitened training people span a subspace, whose strongest axes are damped. What lies outside it counts
   with the weight `residual`: with few people, that is most of a sample.
4. Samples are compared by cosine. A gallery item that resembles the training probes resembles everyone, and
   loses `hubness` times its likeness to the nearest of them.

Steps 2 and 3 amount to one matrix M: the inner product is residual k(x, y) + k(x, X) M k(X, y).
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import ClassVar

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from reidlib.methods.base import Matcher, require
from reidlib.methods.folds import held_out_people
from reidlib.methods.kernels import few_rows
from reidlib.methods.linalg import normalise_rows, positive_eigh
from reidlib.methods.room import require_room
from reidlib.methods.samples import Samples

COUPLINGS, RESIDUALS = (1.0, 0.75, 0.5), (1.0, 0.5, 0.2)  # the first of each serves when people are too few
FOLDS, FEWEST = 4, 12  # of the validation, and the people that it needs
DAMPING = 3.0  # an axis with this many times the mean energy has half the weight of a faint one
NEIGHBOURS = 5  # the training probes that measure a hub
BATCH = 256  # training rows that are widened to float64 at a time


class Fusion(Matcher):
    """`coupling` and `residual` left at None are chosen on folds of the training people.

    The values in use are `coupling_` and `residual_`. `coupling=1`, `residual=0` and `hubness=0` each switch
    one part off, and a huge `ridge` switches off the whitening.
    """

    video_rows: ClassVar[str] = "sample"
    default_features: ClassVar[str] = "whos+lomo+gog"
    row_copies: ClassVar[int] = 2

    def __init__(
        self,
        coupling: float | None = None,
        residual: float | None = None,
        ridge: float = 0.02,
        hubness: float = 0.3,
        scaling: str = "view",
    ) -> None:
        self.coupling = coupling
        self.residual = residual
        self.ridge = ridge
        self.hubness = hubness
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        require(self.coupling is None or 0 < self.coupling <= 1, "coupling must be above 0 and at most 1")
        require(self.residual is None or 0 <= self.residual <= 1, "residual must lie between 0 and 1")
        require(self.ridge >= 1e-6, f"ridge must be at least 1e-6, not {self.ridge}")
        require(0 <= self.hubness <= 1, f"hubness must lie between 0 and 1, not {self.hubness}")
        probe, gallery = few_rows(probe, gallery)
        X, Y, people = probe.features, gallery.features, np.r_[probe.row_people, gallery.row_people]
        gram = np.block([[X @ X.T, cross := X @ Y.T], [cross.T, Y @ Y.T]])
        lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        gram /= np.outer(lengths, lengths)
        self.in_gallery_ = np.arange(len(gram)) >= len(X)
        self.rows_ = np.empty((len(gram), probe.width), np.float32)
        for row, given, length in zip(self.rows_, chain(X, Y), lengths, strict=True):
            np.divide(given, length, out=row)
        self.coupling_, self.residual_ = self._choose(gram, people, probe, gallery)
        K = _couple(gram, self.in_gallery_, self.coupling_)
        (self.metric_,) = metrics(K, people, self.ridge, [self.residual_])
        self.cohort_ = K[~self.in_gallery_]

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        require_room(len(self.rows_), len(probe) + len(gallery), "pass fewer samples at a time", copies=6)
        X, Y = normalise_rows(probe.means()), normalise_rows(gallery.means())
        batches = np.split(self.rows_, range(BATCH, len(self.rows_), BATCH))
        a, b = (np.hstack([Z @ rows.T for rows in batches]) for Z in (X, Y))
        direct = self.coupling_ * np.vstack([X @ Y.T, b[:, ~self.in_gallery_].T])
        a[:, self.in_gallery_] *= self.coupling_
        b[:, ~self.in_gallery_] *= self.coupling_
        cosines = _cosines(direct, np.vstack([a, self.cohort_]), b, self.metric_, self.residual_)
        nearest = np.sort(cosines[len(X) :], axis=0)[-NEIGHBOURS:]
        return 1 - cosines[: len(X)] + self.hubness * nearest.mean(axis=0)

    def _choose(
        self, gram: np.ndarray, people: np.ndarray, probe: Samples, gallery: Samples
    ) -> tuple[float, float]:
        """The coupling and residual under which held-out people rank best."""
        couplings = COUPLINGS if self.coupling is None else (self.coupling,)
        residuals = RESIDUALS if self.residual is None else (self.residual,)
        losses = np.zeros((len(couplings), len(residuals)))
        if losses.size > 1 and len(np.intersect1d(probe.item_people, gallery.item_people)) >= FEWEST:
            for held in held_out_people(probe, gallery, FOLDS):
                out = np.isin(people, held)
                p, g = out & ~self.in_gallery_, out & self.in_gallery_
                for i, coupling in enumerate(couplings):
                    K = _couple(gram, self.in_gallery_, coupling)
                    for j, M in enumerate(metrics(K[~out][:, ~out], people[~out], self.ridge, residuals)):
                        cosines = _cosines(K[p][:, g], K[p][:, ~out], K[g][:, ~out], M, residuals[j])
                        losses[i, j] += _log_ranks(cosines, people[p], people[g]).sum()
        row, column = divmod(int(losses.argmin()), len(residuals))
        return couplings[row], residuals[column]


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


def _couple(gram: np.ndarray, in_gallery: np.ndarray, coupling: float) -> np.ndarray:
    return np.where(in_gallery[:, None] == in_gallery, gram, coupling * gram)


def _cosines(direct: np.ndarray, a: np.ndarray, b: np.ndarray, M: np.ndarray, residual: float) -> np.ndarray:
    """From k(x, y), k(x, X) and k(y, X), for samples x and y of length 1."""
    aM, bM = a @ M, b @ M
    squares = np.outer(residual + (aM * a).sum(axis=1), residual + (bM * b).sum(axis=1))
    return (residual * direct + aM @ b.T) / np.sqrt(np.maximum(squares, 1e-24))


def _log_ranks(cosines: np.ndarray, probes: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    """The logarithm of each probe's rank, softened so that it still tells settings apart when all are 1."""
    candidates = Samples(cosines.T, gallery, items=gallery)
    scores, matches = candidates.means().T, probes[:, None] == candidates.item_people
    leads = (scores - scores[matches][:, None]) / (scores.std() + 1e-12)
    return np.log(0.5 + expit(4 * leads).sum(axis=1))
