"""PHDL's Algorithm 1, in the paper's symbols. Samples are columns here, as they are in the paper."""

from collections import defaultdict
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.csgraph import connected_components

from reidlib.methods.dictionary import admm, coordinate_descent
from reidlib.methods.linalg import canonical_signs, normalise_rows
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

    `images` and `videos` hold no more coordinates than samples, so no matrix is larger than
    their number. `n_components=None` leaves W out (the paper's PHDL-W).
    """

    def __init__(
        self,
        images: Samples,
        videos: Samples,
        *,
        n_atoms: int,
        n_components: int | None,
        alpha: float,
        beta: float,
        lam: float,
        eta: float,
        weighted_scatter: bool,
        seed: int,
    ) -> None:
        self.videos, self.alpha, self.beta, self.lam = videos, alpha, beta, lam
        self.X, self.Y = images.features.T, videos.features.T
        self.C = coupling(images.row_people[:, None] == videos.item_people, eta)
        self.weights = 1 / videos.sizes[videos.items]  # the 1 / n_i of each cycle
        self.project = n_components is not None
        self.Z = self.Y  # W^T Y
        self.start: np.ndarray | None = None  # W, until Eq. 12 replaces it
        if n_components is not None:
            self.P_weights = self.weights if weighted_scatter else np.ones_like(self.weights)
            scatter = _scatter(videos, weighted=True)
            P = scatter if weighted_scatter else _scatter(videos, weighted=False)
            self.L, self.half, self.G = _eq12_factors(videos, P, alpha, lam)
            self.start, self.Z = _start_projection(videos, scatter, n_components)
        self.rotation = np.eye(len(self.Z))  # W and D_V are held in these axes; see update_projection
        rng = np.random.default_rng(seed)
        self.D_I, self.D_V = (normalise_rows(rng.normal(size=(n_atoms, len(S)))).T for S in (self.X, self.Z))
        self.A = ridge(self.D_I, self.D_I.T @ self.X, lam)  # Eq. 3
        self.B = ridge(self.D_V, self.D_V.T @ self.Z, lam)  # Eq. 4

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
                return admm(D, *products, entries=height * len(codes))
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
        self.start, self.Z = None, self.D_V @ reduce(np.matmul, self.G, self.B)

    def projection(self) -> np.ndarray:
        """W. The iterations need only W^T Y, so it is formed on request."""
        if self.start is not None:
            return self.start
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
            spread = (_deviations(self.videos, self.Z) ** 2).sum(axis=0)
            congregating = spread @ self.weights
            if self.start is not None:
                size_of_W = self.lam * _square(self.start)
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
    images: Samples,
    videos: Samples,
    step: str,
    dimensions: tuple[int, int],
    max_iter: int,
    tol: float,
    **settings: Any,
) -> tuple[Solver, np.ndarray, bool]:
    """The last state, the objective's terms at the start and after each iteration, and whether it settled."""
    solver = Solver(images, videos, **settings)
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


@shared(kept=2)
def _start_projection(videos: Samples, scatter: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """W of Eq. 2, and W^T Y."""
    W = _steady_axes(videos, scatter)[:, :size]
    Z = W.T @ videos.features.T
    signs, spare = canonical_signs(Z.T), size - len(Z)  # further columns would see no data
    return np.pad(W * signs, ((0, 0), (0, spare))), np.pad(Z * signs[:, None], ((0, spare), (0, 0)))


@shared()
def _steady_axes(videos: Samples, scatter: np.ndarray) -> np.ndarray:
    """Eq. 2, made unique: stay in the span, and where videos do not vary, take most energy first."""
    Y = videos.features.T
    values, V = np.linalg.eigh(scatter)
    flat = values <= (rounding := 1e-12 * _square(Y))
    seen = V[:, flat].T @ Y
    energies, axes = np.linalg.eigh(seen @ seen.T)
    return np.hstack([V[:, flat] @ axes[:, energies > rounding][:, ::-1], V[:, ~flat]])


@shared()
def _gram(videos: Samples) -> np.ndarray:
    return videos.features.T @ videos.features


@shared(kept=2)
def _scatter(videos: Samples, weighted: bool) -> np.ndarray:
    """P: the scatter of each video's cycles about their mean, with or without the 1 / n_i."""
    deviations = _deviations(videos, videos.features.T)
    if weighted:
        deviations /= np.sqrt(videos.sizes[videos.items])
    return deviations @ deviations.T


def _means(videos: Samples, S: np.ndarray) -> np.ndarray:
    return (videos.averager @ S.T).T


def _deviations(videos: Samples, S: np.ndarray) -> np.ndarray:
    return S - _means(videos, S)[:, videos.items]


def _square(matrix: np.ndarray) -> float:
    return float(np.linalg.norm(matrix)) ** 2
