"""KVASL's loss as a quadratic form, and its two solvers. They see a kernel matrix, never features.

The training rows are those of view A and then those of view B, and Q = [Q_A Q_B] has a column for each.
With the kernel [[K_A, 0], [0, K_B]], each view has its own projection. With the full kernel they share one.
"""

from collections.abc import Iterable, Iterator
from itertools import takewhile

import numpy as np
from scipy.linalg import eigvalsh

from reidlib.methods.base import require
from reidlib.methods.linalg import positive_eigh

FLAT = "the kernel cannot tell the training samples apart; check the features, or leave width out"


class Problem:
    """kernel: among all training rows. people_A, people_B: the person of each row.

    Every person counts equally, however many rows they have. `K` is the kernel once each view is centred on
    its own mean, and scaled to a mean square of 1, so that one `mu` suits every kernel.
    """

    def __init__(self, kernel: np.ndarray, people_A: np.ndarray, people_B: np.ndarray, shared: bool) -> None:
        people = np.unique(people_A)
        self.n_people = len(people)
        self.views = slice(0, len(people_A)), slice(len(people_A), len(kernel))
        self.parts = (slice(0, len(kernel)),) if shared else self.views  # the columns of each projection
        members = (people[:, None] == ids for ids in (people_A, people_B))
        self.averagers = [rows / rows.sum(axis=1, keepdims=True) for rows in members]
        self.weights = np.concatenate([P.mean(axis=0) for P in self.averagers])
        self.means = [self.weights[view] @ kernel[view] for view in self.views]
        self.K = self.centre(self.centre(kernel).T)
        self.scales = np.ones(len(kernel))
        for part in self.parts:
            variance = np.average(self.K.diagonal()[part], weights=self.weights[part])
            require(variance > 1e-12 * kernel[part, part].max(), FLAT)
            self.scales[part] = 1 / variance
        self.K *= self.scales

    def centre(self, rows: np.ndarray) -> np.ndarray:
        """Subtract each view's mean from its rows."""
        return np.vstack([rows[view] - self.weights[view] @ rows[view] for view in self.views])

    def uncentre(self, Q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Q for the kernel as it was given, and the offset to subtract from each view's embeddings."""
        Q = Q * self.scales
        for view in self.views:
            Q[:, view] -= np.outer(Q[:, view].sum(axis=1), self.weights[view])
        return Q, np.array([Q @ mean for mean in self.means])

    def hessian(self, lam: float, mu: float) -> np.ndarray:
        """The H for which Eq. 1 is tr(Q H Q^T), and Eq. 2 is 2 Q H."""
        N = self.n_people
        pairs = np.eye(N) / N - lam * (1 - np.eye(N)) / (N * (N - 1))
        A, B = (P @ self.K[view] for P, view in zip(self.averagers, self.views, strict=True))
        cross = A.T @ pairs @ B
        return (1 - lam) * (self.K * self.weights) @ self.K + mu * self.K - cross - cross.T

    def step(self, lam: float, mu: float) -> np.ndarray:
        """The M for which Eq. 3, on Q_A and then on Q_B, is Q M. Each rate is 1 / (largest curvature)."""
        H, M = self.hessian(lam, mu), np.eye(len(self.K))
        for part in self.parts:
            M[:, part] -= M @ H[:, part] / (abs(eigvalsh(H[part, part])).max() or 1)
        return M

    def descend(self, lam: float, mu: float, counts: Iterable[int]) -> Iterator[np.ndarray]:
        """Q after each of the rising step counts, by repeated squaring, at length 1 so that it stays finite.

        The start describes a sample by its likeness to each person: Q_A = Q_B = I, with one image each.
        """
        counts, power = [int(count) for count in counts], self.step(lam, mu)
        partial = dict.fromkeys(
            counts, np.hstack(self.averagers)
        )  # each takes the powers in its binary digits
        bit = 0
        for count in counts:
            while count >> bit:
                power = _unit(power @ power) if bit else power
                partial = {
                    n: _unit(Q @ power) if n >> bit & 1 else Q for n, Q in partial.items() if n >= count
                }
                bit += 1
            yield _unit(partial[count])

    def checkpoints(self, lam: float, mu: float, max_steps: int) -> list[int]:
        """The step counts worth validating: 0, 1, 2, 4 and so on, ending before the embedding collapses.

        It has collapsed once it fills fewer than 3 dimensions, and is halfway from its start to 1.
        """
        counts = sorted({0, max_steps, *(2**bit for bit in range(int(max_steps).bit_length()))})
        sizes = map(self.dimensions, self.descend(lam, mu, counts))
        floor = min(3, (1 + next(sizes)) / 2)
        return counts[: 1 + len(list(takewhile(lambda size: size > floor, sizes)))]

    def dimensions(self, Q: np.ndarray) -> float:
        """How many dimensions the embedded training rows fill: (sum of variances)^2 / sum of squares."""
        embedded = _unit(Q @ self.K)
        return 1 / float(np.sum((embedded @ embedded.T) ** 2) or np.inf)

    def solve(self, mus: Iterable[float]) -> Iterator[np.ndarray]:
        """For each mu, the Q of least loss among those that whiten each projection's regularised scatter.

        This is kernel CCA. Each row of Q is then multiplied by its correlation.
        """
        bases, energies = zip(*map(self._principal, self.parts), strict=True)
        A, B = (
            P @ self.K[view, self.parts[i]] @ bases[i]
            for P, view, i in zip(self.averagers, self.views, (0, -1), strict=True)
        )
        cross = A.T @ B / self.n_people
        for mu in mus:
            whiten = [(values + mu) ** -0.5 for values in energies]
            T = whiten[0][:, None] * cross * whiten[-1]
            rho, axes = _correlations(T, shared=len(self.parts) == 1)
            require(len(rho), "the two views' training samples have nothing in common; check the person ids")
            rows = [basis @ (w[:, None] * V) for basis, w, V in zip(bases, whiten, axes, strict=True)]
            yield (np.vstack(rows) * rho).T

    def _principal(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """Kernel PCA: the coefficients of orthonormal axes, and the scatter along each."""
        root = np.sqrt(self.weights[part])[:, None]
        energies, vectors = positive_eigh(root * self.K[part, part] * root.T)
        return root * vectors / np.sqrt(energies), energies


def _correlations(T: np.ndarray, shared: bool) -> tuple[np.ndarray, list[np.ndarray]]:
    """The positive correlations of a whitened cross-scatter, and each projection's directions for them."""
    if shared:
        rho, V = positive_eigh(T + T.T)
        return rho, [V]
    squares, U = positive_eigh(T @ T.T)
    return np.sqrt(squares), [U, T.T @ U / np.sqrt(squares)]


def _unit(M: np.ndarray) -> np.ndarray:
    return M / (np.linalg.norm(M) or 1)
