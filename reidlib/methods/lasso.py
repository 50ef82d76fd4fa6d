"""An exact non-negative lasso on a Gram matrix, by Lawson and Hanson's active sets.

scikit-learn's coordinate descent crawls on a video's nearly equal rows, and ISR reads which coefficients
are exactly zero, so it needs the true minimiser.
"""

import numpy as np
from numba import njit

JITTER = 1e-9  # on the diagonal, so that linearly dependent atoms can be factored
kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


@kernel
def nonnegative_minimum(G: np.ndarray, b: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The a >= 0 that minimises a^T G a / 2 - b^T a, sought from `start`.

    For the lasso on atoms D (rows) with penalties w, G = D D^T and b = D y - w.
    """
    a, L, active = start.copy(), np.empty_like(G), np.empty(len(b), np.int64)
    size = factored = 0
    for j in np.flatnonzero(a):
        active[size] = j
        size += 1
    for _ in range(30 * len(b)):
        z = _solve(G, b, L, active[:size], factored)
        factored, step, blocker = size, 1.0, -1
        for i in range(size):
            old = a[active[i]]
            if z[i] < 0 and old < step * (old - z[i]):
                step, blocker = old / (old - z[i]), i
        for i in range(size):
            a[active[i]] += step * (z[i] - a[active[i]])
        if blocker >= 0:  # a coefficient reached zero on the way to z
            a[active[blocker]] = 0
            size, factored = size - 1, blocker
            for i in range(blocker, size):
                active[i] = active[i + 1]
            continue
        best = _steepest(G, b, a, active[:size])
        if best < 0:
            break
        active[size] = best
        size += 1
    return a


@kernel
def _solve(G: np.ndarray, b: np.ndarray, L: np.ndarray, active: np.ndarray, factored: int) -> np.ndarray:
    """Solve G z = b on the active atoms, after extending the first `factored` rows of the Cholesky factor."""
    for i in range(factored, len(active)):
        for j in range(i):
            L[i, j] = (G[active[i], active[j]] - _dot(L[i], L[j], j)) / L[j, j]
        L[i, i] = np.sqrt(max(G[active[i], active[i]] - _dot(L[i], L[i], i), 0) + JITTER)
    z = np.empty(len(active))
    for i in range(len(z)):
        z[i] = (b[active[i]] - _dot(L[i], z, i)) / L[i, i]
    for i in range(len(z) - 1, -1, -1):
        z[i] /= L[i, i]
        _subtract(z, z[i], L[i], i)
    return z


@kernel
def _steepest(G: np.ndarray, b: np.ndarray, a: np.ndarray, active: np.ndarray) -> int:
    """The unused atom along which the objective falls fastest, or -1 at the minimum."""
    descent = b.copy()
    for j in active:
        _subtract(descent, a[j], G[j], len(b))
        descent[j] = -np.inf
    best = int(descent.argmax())
    return best if descent[best] > 10 * JITTER else -1


@kernel
def _dot(x: np.ndarray, y: np.ndarray, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += x[i] * y[i]
    return total


@kernel
def _subtract(x: np.ndarray, factor: float, y: np.ndarray, n: int) -> None:
    for i in range(n):
        x[i] -= factor * y[i]
