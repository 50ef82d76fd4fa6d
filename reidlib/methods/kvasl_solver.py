"""KVASL's loss as a quadratic form, and its two solvers. They see a kernel matrix, never features.

The training rows are sorted by view, which is a camera, and Q = [Q_A Q_B ...] has a column for each. With the
kernel [[K_A, 0], [0, K_B]], each view has its own projection. With the full kernel they share one. The paper
has two views. With more, its loss is summed over every pair of them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag, eigvalsh

from reidlib.methods.base import require
from reidlib.methods.linalg import Span, positive_eigh

FLAT = "the kernel cannot tell the training samples apart; check the features, or leave width out"
CENTRINGS: dict[str, Callable[[int], np.ndarray]] = {  # how the views' means mix to give each view's origin
    "view": np.eye,
    "pooled": lambda views: np.full((views, views), 1 / views),
    "none": lambda views: np.zeros((views, views)),
}


class Embedding(NamedTuple):
    """In view v, a row x with kernel values k goes to k Q^T - offsets[v] + kept[v] x."""

    Q: np.ndarray
    offsets: np.ndarray
    kept: np.ndarray


class Problem:
    """kernel: among all training rows. people_A, people_B and `further`: the person of each row of each view.

    Every person counts equally, however many rows they have. `K` is the kernel once it is centred as
    `centring` says, and scaled to a mean square of 1, so that one `mu` suits every kernel.
    """

    def __init__(
        self,
        kernel: np.ndarray,
        people_A: np.ndarray,
        people_B: np.ndarray,
        shared: bool,
        centring: str = "view",
        further: Sequence[np.ndarray] = (),
    ) -> None:
        labels = people_A, people_B, *further
        people = np.unique(np.concatenate(labels))
        self.views = tuple(slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, labels)])))
        self.parts = (slice(0, len(kernel)),) if shared else self.views  # the columns of each projection
        members = [people[:, None] == ids for ids in labels]
        self.seen = np.array([rows.any(axis=1) for rows in members], float)  # (views, people)
        self.averagers = [rows / rows.sum(axis=1, keepdims=True).clip(1) for rows in members]
        self.weights = np.concatenate(
            [P.sum(axis=0) / n for P, n in zip(self.averagers, self.seen.sum(axis=1), strict=True)]
        )
        each = block_diag(*(self.weights[view] for view in self.views))
        self.origins = CENTRINGS[centring](len(labels)) @ each  # the mix of rows that is each view's origin
        self.means = self.origins @ kernel
        self.K = self.centre(self.centre(kernel).T)
        self.scales = np.ones(len(kernel))
        for part in self.parts:
            variance = np.average(self.K.diagonal()[part], weights=self.weights[part])
            require(variance > 1e-12 * kernel[part, part].max(), FLAT)
            self.scales[part] = 1 / variance
        self.K *= self.scales
        # The embedded training rows are `inputs @ Q.T`, and the size of the projections is tr(Q size Q^T).
        self.inputs, self.size = self.K, self.K
        self.columns: tuple[slice, ...] = self.parts
        self.start = np.hstack(self.averagers)  # a sample's likeness to each person: I, with one image each

    def centre(self, rows: np.ndarray) -> np.ndarray:
        """Subtract each view's origin from its rows."""
        return np.vstack(
            [rows[view] - mean for view, mean in zip(self.views, self.origins @ rows, strict=True)]
        )

    def embedding(self, Q: np.ndarray) -> Embedding:
        """A solution, for the kernel as it was given."""
        Q = Q * self.scales
        Q -= np.column_stack([Q[:, view].sum(axis=1) for view in self.views]) @ self.origins
        return Embedding(Q, self.means @ Q.T, np.zeros(len(self.views)))

    def hessian(self, lam: float, mu: float) -> np.ndarray:
        """The H for which Eq. 1 is tr(Q H Q^T), and Eq. 2 is 2 Q H."""
        means = [P @ self.inputs[view] for P, view in zip(self.averagers, self.views, strict=True)]
        cross, degrees = self._pair_sums(means, lam)
        rows = np.concatenate([own @ P for own, P in zip(degrees, self.averagers, strict=True)])
        return (self.inputs.T * rows) @ self.inputs + mu * self.size - cross - cross.T

    def _pair_sums(self, means: list[np.ndarray], lam: float) -> tuple[np.ndarray, np.ndarray]:
        """The weighted sum of x^T y over pairs from two views, and each person's total weight in each view.

        `means` has a row for each person in each view. Matched pairs share a weight of 1 for every two views,
        and mismatched ones -lam.
        """
        seen, half = self.seen, len(self.views) / 2
        others, counts = seen.sum(axis=0) - seen, seen.sum(axis=1, keepdims=True)
        matched, mismatched = seen * others, seen * (counts.sum() - counts - others)
        pull, push = 2 * half / matched.sum(), 2 * half * lam / mismatched.sum()
        laters = np.cumsum(means[:0:-1], axis=0)[::-1] if means[2:] else means[1:]
        cross = sum(
            A.T @ ((pull + push) * B - push * B.sum(axis=0)) for A, B in zip(means, laters, strict=False)
        )
        return np.asarray(cross), pull * matched - push * mismatched

    def step(self, lam: float, mu: float) -> np.ndarray:
        """The M for which Eq. 3, on Q_A and then on Q_B, is Q M. Each rate is 1 / (largest curvature)."""
        H, M = self.hessian(lam, mu), np.eye(len(self.size))
        for part in self.columns:
            M[:, part] -= M @ H[:, part] / (abs(eigvalsh(H[part, part])).max() or 1)
        return M

    def descend(self, lam: float, mu: float, counts: Iterable[int]) -> Iterator[np.ndarray]:
        """Q after each of the rising step counts, by repeated squaring, at length 1 to stay finite."""
        counts, power = [int(count) for count in counts], self.step(lam, mu)
        partial = dict.fromkeys(counts, self.start)  # each takes the powers in its binary digits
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
        embedded = _unit(Q @ self.inputs.T)
        return 1 / float(np.sum((embedded @ embedded.T) ** 2) or np.inf)

    def solve(self, mus: Iterable[float]) -> Iterator[np.ndarray]:
        """For each mu, the Q of least loss among those that whiten each projection's regularised scatter.

        This is kernel CCA, of two sets or of several. Each row of Q is then multiplied by its correlation.
        """
        bases, energies = zip(*map(self._principal, self.parts), strict=True)
        owners = [i % len(self.parts) for i in range(len(self.views))]
        means = [
            P @ self.K[view, self.parts[i]] @ bases[i]
            for P, view, i in zip(self.averagers, self.views, owners, strict=True)
        ]
        if len(self.parts) > 2:  # in the coordinates of all the projections, side by side
            means = np.split(block_diag(*means), len(means))
        cross = self._pair_sums(means, 0)[0]
        for mu in mus:
            whiten = [(values + mu) ** -0.5 for values in energies]
            left, right = whiten if len(whiten) == 2 else [np.concatenate(whiten)] * 2
            rho, axes = _correlations(left[:, None] * cross * right, [*map(len, whiten)])
            require(len(rho), "the views' training samples have nothing in common; check the person ids")
            rows = [basis @ (w[:, None] * V) for basis, w, V in zip(bases, whiten, axes, strict=True)]
            yield (np.vstack(rows) * rho).T

    def _principal(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """Kernel PCA: the coefficients of orthonormal axes, and the scatter along each."""
        root = np.sqrt(self.weights[part])[:, None]
        energies, vectors = positive_eigh(root * self.K[part, part] * root.T)
        return root * vectors / np.sqrt(energies), energies


class LinearProblem(Problem):
    """The same loss and descent on the matrices L_A and L_B themselves, from the identity.

    `rows` are the training rows in any orthonormal coordinates. A projection changes only on the span of its
    own rows, so the unknown is its image of that span's axes. One more axis, which no row has, stands for the
    rest of the space, where the projection stays a multiple of the identity.
    """

    def __init__(self, rows: np.ndarray, kernel: np.ndarray, *labels: Any) -> None:
        super().__init__(kernel, *labels)
        self.row_means, centred = self.origins @ rows, self.centre(rows)
        self.spans = [Span(centred[part]) for part in self.parts]
        self.axes = [span.lift(np.eye(len(span.energies))) for span in self.spans]
        self.inputs = block_diag(*(np.pad(span.coordinates, ((0, 0), (0, 1))) for span in self.spans))
        self.start = np.hstack([block_diag(axes, 1) for axes in self.axes])
        self.size = np.eye(self.start.shape[1])
        ends = np.cumsum([0, *(len(span.energies) + 1 for span in self.spans)])
        self.columns = tuple(slice(*pair) for pair in pairwise(ends))

    def embedding(self, Q: np.ndarray) -> Embedding:
        changes, kept = [], []
        for part, span, axes in zip(self.columns, self.spans, self.axes, strict=True):
            L = Q[:, part]
            kept.append(L[-1, -1])
            changes.append((L[:-1, :-1] - kept[-1] * axes) @ (span.coordinates / span.energies).T)
        Q, offsets, _ = super().embedding(np.hstack(changes) / self.scales)
        each = np.resize(kept, len(self.views))
        return Embedding(Q, offsets + each[:, None] * self.row_means, each)


def _correlations(T: np.ndarray, sizes: list[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The positive correlations of a whitened cross-scatter, and each projection's directions for them.

    For two projections, T is only the block between them, which halves the size of the eigenproblem.
    """
    if len(sizes) != 2:
        rho, V = positive_eigh(T + T.T)
        return rho, np.split(V * np.sqrt(len(sizes)), np.cumsum(sizes)[:-1])
    squares, U = positive_eigh(T @ T.T)
    return np.sqrt(squares), [U, T.T @ U / np.sqrt(squares)]


def _unit(M: np.ndarray) -> np.ndarray:
    return M / (np.linalg.norm(M) or 1)
