"""An exact non-negative lasso on a Gram matrix, by Lawson and Hanson's active sets.

scikit-learn's coordinate descent crawls on a video's nearly equal rows, and ISR reads which coefficients
are exactly zero, so it needs the true minimiser.
"""

import numpy as np

from reidlib.jit import compiled

JITTER = 1e-9  # on the diagonal, so that linearly dependent atoms can be factored
GROWTH = 8  # a step adds one atom, and another for every so many in use
kernel = compiled(fastmath={"reassoc", "contract"})


@kernel
def nonnegative_minimum(G: np.ndarray, b: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The a >= 0 that minimises a^T G a / 2 - b^T a, sought from `start`.

    For the lasso on atoms D (rows) with penalties w, G = D D^T and b = D y - w.
    """
    a, U, active = start.copy(), np.empty_like(G), np.empty(len(b), np.int64)
    entering, size = np.flatnonzero(a), 0
    for _ in range(30 * len(b)):
        for atom in entering:
            active[size] = atom
            size += 1
            _extend(G, U, active[:size])
        z, step, blocker = _solve(U, b[active[:size]]), 1.0, -1
        for i in range(size):
            old = a[active[i]]
            if z[i] < 0 and old < step * (old - z[i]):
                step, blocker = old / (old - z[i]), i
        for i in range(size):
            a[active[i]] += step * (z[i] - a[active[i]])
        if blocker >= 0:  # a coefficient reached zero on the way to z
            a[active[blocker]] = 0
            _remove(U, active[:size], blocker)
            entering, size = entering[:0], size - 1
            continue
        entering = _steepest(G, b, a, active[:size])
        if not len(entering):
            break
    return a


@kernel
def _extend(G: np.ndarray, U: np.ndarray, active: np.ndarray) -> None:
    """Add the last active atom's column to the Cholesky factor, U^T U = G."""
    last = len(active) - 1
    column = _forward(U, G[active[last]][active[:last]])
    U[:last, last] = column
    U[last, last] = np.sqrt(max(G[active[last], active[last]] - _dot(column, column), 0) + JITTER)


@kernel
def _remove(U: np.ndarray, active: np.ndarray, gone: int) -> None:
    """Drop one atom's column, and make the factor triangular again by Givens rotations."""
    size = len(active) - 1
    for i in range(size + 1):
        row = U[i, max(gone, i - 1) : size + 1]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(gone, size):
        active[i] = active[i + 1]
        upper, lower = U[i, i:size], U[i + 1, i:size]
        length = np.hypot(upper[0], lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]


@kernel
def _forward(U: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Solve U^T x = z, in place."""
    for i in range(len(z)):
        z[i] /= U[i, i]
        _subtract(z[i + 1 :], z[i], U[i, i + 1 :])
    return z


@kernel
def _solve(U: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Solve U^T U x = z, in place."""
    _forward(U, z)
    for i in range(len(z) - 1, -1, -1):
        z[i] = (z[i] - _dot(z[i + 1 :], U[i, i + 1 :])) / U[i, i]
    return z


@kernel
def _steepest(G: np.ndarray, b: np.ndarray, a: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The unused atoms along which the objective falls fastest. There is none at the minimum."""
    descent = b.copy()
    for j in active:
        _subtract(descent, a[j], G[j])
        descent[j] = -np.inf
    falling = np.flatnonzero(descent > 10 * JITTER)
    return falling[np.argsort(-descent[falling])[: 1 + len(active) // GROWTH]]


@kernel
def _dot(x: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@kernel
def _subtract(x: np.ndarray, factor: float, y: np.ndarray) -> None:
    for i in range(len(x)):
        x[i] -= factor * y[i]
