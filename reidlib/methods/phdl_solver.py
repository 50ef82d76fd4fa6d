"""PHDL's Algorithm 1, in the paper's symbols. Samples are columns here, as they are in the paper."""

from collections import defaultdict
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.csgraph import connected_components

from reidlib.methods.dictionary import admm, coordinate_descent
from reidlib.methods.phdl_start import Start, deviations, scatter
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared

TERMS = ("image", "video", "congregating", "discriminant", "regulariser")
SWEEPS = 3  # of the "descent" dictionary step
DIVERGED = 1e100  # an objective of this size is about to overflow


def coupling(matched: np.ndarray, eta: float) -> np.ndarray:
    """The (images, videos) weights C for which sum C_ij dis(a_i, B_j) is n d(A, B), with n images.

    Eqs. 5 and 6 descend Eq. 1 with this factor of n. With one image and one video a person, a matched pair
    weighs 1 and a mismatched pair -eta / (n - 1).
    """
    return len(matched) * np.where(matched, 1 / matched.sum(), -eta / (~matched).sum())


def smallest_safe_lambda(matched: np.ndarray, cycles: np.ndarray, beta: float, eta: float) -> float:
    """The objective is bounded below exactly when lambda is at least this; `cycles` counts each video's.

    Zero dictionaries are feasible, and leave a quadratic form in the image codes and the videos' mean codes:
    beta L + lambda diag(1, cycles), where L is the Laplacian of the signed graph C. It must be semidefinite.
    People with the same numbers of images and cycles are interchangeable, so two of each kind, weighted,
    give the same eigenvalues as all of them.
    """
    C, (images, videos) = coupling(matched, eta), np.split(_stand_ins(matched, cycles), [len(matched)])
    i, j = np.flatnonzero(images), np.flatnonzero(videos)
    few = C[np.ix_(i, j)] + C.min() * (np.sqrt(np.outer(images[i], videos[j])) - 1)  # the others mismatch
    L = np.block([[np.diag(C.sum(axis=1)[i]), -few], [-few.T, np.diag(C.sum(axis=0)[j])]])
    scale = np.concatenate([np.ones(len(i)), cycles[j] ** -0.5])
    return max(0.0, -beta * float(np.linalg.eigvalsh(scale[:, None] * L * scale)[0]))


def _stand_ins(matched: np.ndarray, cycles: np.ndarray) -> np.ndarray:
    """How many people each image, then each video, stands for: 1, the rest of its person's kind, or none."""
    edges = sparse.csr_array(matched)
    _, people = connected_components(sparse.block_array([[None, edges], [edges.T, None]]))
    sizes, kinds = np.r_[np.zeros(len(matched)), cycles], defaultdict(list)
    for nodes in np.split(np.argsort(people), np.cumsum(np.bincount(people))[:-1]):
        kinds[np.sort(sizes[nodes]).tobytes()].append(nodes)
    counts = np.zeros(len(people))
    for first, *others in kinds.values():
        counts[first] = 1
        if others:
            counts[others[0]] = len(others)
    return counts


def default_lambda(safe: float) -> float:
    """0.1, or a quarter above the smallest safe lambda."""
    return max(0.1, 1.25 * safe)


def ridge(D: np.ndarray, rhs: np.ndarray, shifts: np.ndarray | float) -> np.ndarray:
    """Solve (D^T D + shift I) code = rhs for each column, which may have a shift of its own."""
    if np.ptp(shifts) < 1e-14:
        return np.linalg.inv(D.T @ D + np.mean(shifts) * np.eye(D.shape[1])) @ rhs
    values, V = np.linalg.eigh(D.T @ D)
    return V @ (V.T @ rhs / (values[:, None] + shifts))


class Solver:
    """The variables of Eq. 1, and one method for each update.

    It works in the coordinates of `start`, so no matrix is larger than the number of samples and atoms.
    """

    def __init__(
        self, start: Start, *, alpha: float, beta: float, lam: float, eta: float, weighted_scatter: bool
    ) -> None:
        images, videos = start.images, start.videos
        self.videos, self.alpha, self.beta, self.lam = videos, alpha, beta, lam
        self.X, self.Y = images.features.T, videos.features.T
        self.C = coupling(images.row_people[:, None] == videos.item_people, eta)
        self.weights = 1 / videos.sizes[videos.items]  # the 1 / n_i of each cycle
        self.project = start.W is not None
        self.D_I, self.D_V, self.Z = start.D_I, start.D_V, start.Z  # Z is W^T Y
        self.first_W = start.W  # until Eq. 12 replaces it
        if self.project:
            self.P_weights = self.weights if weighted_scatter else np.ones_like(self.weights)
            self.L, self.half, self.G = _eq12_factors(videos, scatter(videos, weighted_scatter), alpha, lam)
        self.rotation = np.eye(len(self.Z))  # W and D_V are held in these axes; see update_projection
        self.A = ridge(self.D_I, self.D_I.T @ self.X, lam)  # Eq. 3
        self.B = ridge(self.D_V, self.D_V.T @ self.Z, lam)  # Eq. 4
        self.passes: list[int] = []  # of each run of ADMM

    def update_codes(self) -> None:
        """Eqs. 5 and 6, for all samples at once."""
        C, beta, video = self.C, self.beta, self.videos.items
        pull = _means(self.videos, self.B) @ C.T
        self.A = ridge(self.D_I, self.D_I.T @ self.X + beta * pull, beta * C.sum(axis=1) + self.lam)
        pull, strength = (self.A @ C)[:, video] * self.weights, C.sum(axis=0)[video] * self.weights
        self.B = ridge(self.D_V, self.D_V.T @ self.Z + beta * pull, beta * strength + self.lam)

    def update_dictionaries(self, step: str, dimensions: tuple[int, int]) -> None:
        """Eqs. 7 and 8. `dimensions` are the dictionaries' full heights, for ADMM's stopping test."""

        def update(D: np.ndarray, S: np.ndarray, codes: np.ndarray, height: int) -> np.ndarray:
            products = S @ codes.T, codes @ codes.T
            if step == "admm":
                D, passes = admm(D, *products, entries=height * len(codes))
                self.passes.append(passes)
                return D
            if step == "exact":
                return coordinate_descent(D, *products)
            return coordinate_descent(D, *products, max_sweeps=SWEEPS)

        self.D_I = update(self.D_I, self.X, self.A, dimensions[0])
        self.D_V = update(self.D_V, self.Z, self.B, dimensions[1])

    def update_projection(self) -> None:
        """Eq. 12. From here on, W^T Y and D_V never leave the m axes that D_V spans, so keep only those."""
        if not self.project:
            return
        if self.D_V.shape[0] > self.D_V.shape[1]:
            self.rotation, self.D_V = np.linalg.qr(self.D_V)
        self.first_W, self.Z = None, self.D_V @ reduce(np.matmul, self.G, self.B)

    def projection(self) -> np.ndarray:
        """W of Eq. 12. The iterations need only W^T Y, so it is formed on request."""
        return solve_triangular(self.L, self.half @ self.B.T @ self.D_V.T, lower=True, trans="T")

    def terms(self) -> tuple[float, ...]:
        """The five weighted terms of the objective that the updates descend, in the order of TERMS."""
        A, B, C = self.A, self.B, self.C
        discriminant = (
            C.sum(axis=1) @ (A * A).sum(axis=0)
            + C.sum(axis=0) @ (self.videos.averager @ (B * B).sum(axis=0))
            - 2 * np.sum(A @ C * _means(self.videos, B))
        )
        fitted, congregating, size_of_W = self.D_V @ B, 0.0, 0.0
        if self.project:
            spread = (deviations(self.videos, self.Z) ** 2).sum(axis=0)
            congregating = spread @ self.weights
            if self.first_W is not None:
                size_of_W = self.lam * self.first_W.columns
            else:  # Eq. 12's normal equations give lambda |W|^2 without W
                size_of_W = np.sum(self.Z * (fitted - self.Z)) - self.alpha * spread @ self.P_weights
        return (
            _square(self.X - self.D_I @ A),
            _square(self.Z - fitted),
            self.alpha * congregating,
            self.beta * discriminant,
            self.lam * (_square(A) + _square(B)) + size_of_W,
        )


@shared()
def algorithm_1(
    start: Start,
    step: str,
    dimensions: tuple[int, int],
    max_iter: int,
    tol: float,
    **settings: Any,
) -> tuple[Solver, np.ndarray, bool]:
    """The last state, the objective's terms at the start and after each iteration, and whether it settled."""
    solver = Solver(start, **settings)
    terms, converged = [solver.terms()], False
    while len(terms) <= max_iter and not converged:
        solver.update_codes()
        solver.update_dictionaries(step, dimensions)
        solver.update_projection()
        terms.append(solver.terms())
        before, after = sum(terms[-2]), sum(terms[-1])
        if not abs(after) < DIVERGED:
            break
        converged = bool(abs(before - after) < tol * abs(before))
    return solver, np.array(terms), converged


@shared()
def _eq12_factors(
    videos: Samples, P: np.ndarray, alpha: float, lam: float
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """L L^T = Y Y^T + alpha P + lambda I, then L^-1 Y, and the G for which Eq. 12 gives W^T Y = D_V B G."""
    Y = videos.features.T
    L = np.linalg.cholesky(_gram(videos) + alpha * P + lam * np.eye(len(P)))
    half = solve_triangular(L, Y, lower=True, check_finite=False)
    many = Y.shape[1] > 2 * len(Y)  # cycles, which make G cheaper as two factors
    return L, half, [half.T, half] if many else [half.T @ half]


@shared()
def _gram(videos: Samples) -> np.ndarray:
    return videos.features.T @ videos.features


def _means(videos: Samples, S: np.ndarray) -> np.ndarray:
    return (videos.averager @ S.T).T


def _square(matrix: np.ndarray) -> float:
    return float(np.linalg.norm(matrix)) ** 2
