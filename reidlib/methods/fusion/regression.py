"""Fusion's learner for many pictures: say how much a sample resembles each training person.

1. Long rows are folded into `SKETCH` numbers with random signs, which keeps their cosines (Weinberger et al.,
   2009).
2. Ridge regression with an RBF kernel maps a row to a score for each training person.
3. A root evens out the scores. The axes along which they vary among strangers then count most. Each training
   person stands in for a stranger, by the scores that they would get if they were left out of step 2.

The constants were chosen on 300 held-out training people of Market-1501.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from reidlib.methods.linalg import normalise_rows, positive_eigh
from reidlib.methods.samples import Samples
from reidlib.parallel import parallel_map

SKETCH, RIDGE, ROOT, EMPHASIS, AXES = 16_384, 0.1, 0.6, 0.75, 512
BLOCK = 1024  # rows in one job


class Regression(NamedTuple):
    """`coefficients` give the scores and `axes` the embedding.

    `strangers` embeds each training row left out.
    """

    coefficients: np.ndarray
    axes: np.ndarray
    strangers: np.ndarray


def sketch_plan(width: int) -> np.ndarray:
    """For each feature, its place in the sketch counted from 1, with a sign. Short rows stay as they are."""
    if width <= SKETCH:
        return np.arange(1, width + 1)
    rng = np.random.default_rng(0)
    return rng.choice([-1, 1], width) * (1 + rng.permutation(width) % SKETCH)


def sketch(side: Samples, plan: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """The sketch of each row, in float32 and of length 1."""
    fold = sparse.csc_array((np.sign(plan).astype(np.float32), (abs(plan) - 1, np.arange(len(plan)))))
    sketches = np.empty((len(side.items), fold.shape[0]), np.float32) if out is None else out

    def fill(block: slice) -> None:
        batches = side.take(np.arange(len(sketches))[block]).batches()
        folded = ((fold @ normalise_rows(rows.copy()).T.astype(np.float32, order="C")).T for rows in batches)
        sketches[block] = normalise_rows(np.vstack([*folded]))

    in_blocks(fill, len(sketches), "sketching")
    return sketches


def in_blocks(function: Callable[[slice], object], count: int, label: str) -> list:
    """Apply a function to fixed blocks of rows on all cores, so that the result is the same on any number."""
    return parallel_map(function, [slice(start, start + BLOCK) for start in range(0, count, BLOCK)], label)


def gram_matrix(rows: np.ndarray) -> np.ndarray:
    """The cosines between all rows."""
    gram = np.empty((len(rows), len(rows)), np.float32)

    def fill(block: slice) -> None:
        gram[block, : block.stop] = products = rows[block] @ rows[: block.stop].T
        gram[: block.start, block] = products[:, : block.start].T

    in_blocks(fill, len(rows), "comparing training pictures")
    return gram


def regress(gram: np.ndarray, people: np.ndarray) -> Regression:
    """Steps 2 and 3, from the cosines among the training rows, which it overwrites."""
    _, person, counts = np.unique(people, return_inverse=True, return_counts=True)
    rows = np.arange(len(person))
    targets = np.zeros((len(person), len(counts)), np.float32, order="F")
    targets[rows, person] = 1
    targets = (targets - targets.mean(axis=0)) / counts.astype(np.float32) ** 0.25
    kernel = _rbf(gram)
    kernel[rows, rows] += RIDGE
    factor, failed = lapack.spotrf(kernel.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    root = lapack.strtri(factor, lower=True, overwrite_c=True)[0]  # the kernel's inverse is root^T root
    coefficients = blas.strmm(1, root, blas.strmm(1, root, targets, lower=True), lower=True, trans_a=True)
    left_out = np.array(targets, order="C")
    for own in np.split(np.argsort(person, kind="stable"), np.cumsum(counts)[:-1]):
        left_out[own] -= np.linalg.solve(root[:, own].T @ root[:, own], coefficients[own])
    left_out[rows, person] = 0  # a stranger has no score of their own
    left_out = _evened(left_out)
    energies, axes = positive_eigh((left_out.T @ left_out).astype(float), AXES)
    axes = (axes * (energies / energies.mean() + 0.1) ** EMPHASIS).astype(np.float32)
    return Regression(np.ascontiguousarray(coefficients), axes, normalise_rows(left_out @ axes))


def embed(cosines: np.ndarray, coefficients: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Rows of length 1, from their cosines with the training rows, which it overwrites."""
    return normalise_rows(_evened(_rbf(cosines) @ coefficients) @ axes)


def _rbf(cosines: np.ndarray) -> np.ndarray:
    cosines -= 1
    return np.exp(cosines, out=cosines)


def _evened(scores: np.ndarray) -> np.ndarray:
    return normalise_rows(np.sign(scores) * abs(scores) ** np.float32(ROOT))
