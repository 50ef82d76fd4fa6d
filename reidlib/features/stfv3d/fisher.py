"""Fisher vectors (Perronnin et al., ECCV 2010): PCA, a diagonal Gaussian mixture, and its gradients.

Points are the columns of a float32 array. One kernel, `moments`, serves both EM and the encoding.
"""

import numpy as np

from reidlib.jit import compiled

DIMENSIONS, COMPONENTS, EM_STEPS = 12, 32, 50
VARIANCE_FLOOR = 1e-6  # about that of rounding to 8 bits
BLOCK = 512  # points that stay in the processor's cache, and that single precision can sum

kernel = compiled(error_model="numpy", fastmath=True)


def fit_pca(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre, and the leading axes as rows, each with its largest entry positive."""
    axes = np.linalg.eigh(np.cov(points))[1].T[::-1][:DIMENSIONS]
    axes *= np.sign(axes[np.arange(DIMENSIONS), np.abs(axes).argmax(axis=1)])[:, None]
    return points.mean(axis=1, dtype=float).astype(np.float32), axes.astype(np.float32, order="C")


def fit_mixture(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, means and variances after a fixed number of EM steps from evenly spaced points."""
    weights = np.full(COMPONENTS, 1 / COMPONENTS)
    means = points.T[np.arange(COMPONENTS) * points.shape[1] // COMPONENTS].astype(float)
    variances = np.tile(points.var(axis=1, dtype=float) + VARIANCE_FLOOR, (COMPONENTS, 1))
    for _ in range(EM_STEPS):
        mass, first, second = moments(points, weights, means, variances)
        mass += 1e-10  # a component may lose every point
        weights = mass[:, 0] / points.shape[1]
        means = means + np.sqrt(variances) * first / mass
        variances = variances * np.maximum(second / mass - (first / mass) ** 2, 0) + VARIANCE_FLOOR
    return weights, means, variances


def fisher_vector(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From summed `moments`, the gradients by the means and deviations: signed roots, of length 1."""
    mass, first, second = sums
    gradient = (np.stack([first, (second - mass) / np.sqrt(2)]) / np.sqrt(weights)[:, None]).ravel()
    return np.sign(gradient) * np.sqrt(np.abs(gradient) / np.abs(gradient).sum())


@kernel
def project(points: np.ndarray, centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """`axes @ (points - centre)`, summed in an order that no BLAS decides. The rows come in fours."""
    projected = np.zeros((DIMENSIONS, points.shape[1]), np.float32)
    for d in range(DIMENSIONS):
        for first in range(0, len(points), 4):  # four rows at once spare three passes over the result
            for i in range(points.shape[1]):
                total = projected[d, i]
                for j in range(4):
                    total += axes[d, first + j] * (points[first + j, i] - centre[first + j])
                projected[d, i] = total
    return projected


@kernel
def moments(points: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The sums over points of g, g z and g z^2: (3, components, dimensions).

    g is a component's responsibility for a point, and z is (point - mean) / deviation.
    """
    scales, centres = (1 / np.sqrt(variances)).astype(np.float32), means.astype(np.float32)
    priors = (np.log(weights) - np.log(variances).sum(axis=1) / 2).astype(np.float32)
    sums = np.zeros((3, COMPONENTS, DIMENSIONS))
    block, shares = np.zeros((DIMENSIONS, BLOCK), np.float32), np.empty((COMPONENTS, BLOCK), np.float32)
    for start in range(0, points.shape[1], BLOCK):
        n = min(BLOCK, points.shape[1] - start)
        for d in range(DIMENSIONS):
            source = points[d, start:]
            for i in range(n):
                block[d, i] = source[i]
        padded = (n + 63) // 64 * 64  # whole vectors; the extra points get no share
        _responsibilities(block, n, padded, priors, centres, scales, shares)
        _accumulate(block, padded, shares, centres, scales, sums)
    return sums


@kernel
def _responsibilities(
    block: np.ndarray,
    n: int,
    padded: int,
    priors: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    shares: np.ndarray,
) -> None:
    best, total = np.full(padded, -1e30, np.float32), np.zeros(padded, np.float32)
    for k in range(COMPONENTS):
        for i in range(padded):
            distance = np.float32(0)
            for d in range(DIMENSIONS):
                z = (block[d, i] - centres[k, d]) * scales[k, d]
                distance += z * z
            shares[k, i] = priors[k] - np.float32(0.5) * distance
        for i in range(padded):
            best[i] = max(best[i], shares[k, i])
    for k in range(COMPONENTS):
        for i in range(padded):
            shares[k, i] = _exp(shares[k, i] - best[i])
            total[i] += shares[k, i]
    for i in range(padded):
        total[i] = np.float32(i < n) / total[i]
    for k in range(COMPONENTS):
        for i in range(padded):
            shares[k, i] *= total[i]


@kernel
def _accumulate(
    block: np.ndarray, n: int, shares: np.ndarray, centres: np.ndarray, scales: np.ndarray, sums: np.ndarray
) -> None:
    for k in range(COMPONENTS):
        mass = np.float32(0)
        for i in range(n):
            mass += shares[k, i]
        for d in range(DIMENSIONS):
            first = second = np.float32(0)
            for i in range(n):
                offset = block[d, i] - centres[k, d]
                first += shares[k, i] * offset
                second += shares[k, i] * offset * offset
            sums[0, k, d] += mass
            sums[1, k, d] += first * scales[k, d]
            sums[2, k, d] += second * scales[k, d] * scales[k, d]


@kernel
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, as a Taylor polynomial to the 32nd power. `np.exp` is not vectorised."""
    y, value = max(x, np.float32(-32)) * np.float32(1 / 32), np.float32(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        value = value * y + np.float32(coefficient)
    for _ in range(5):
        value *= value
    return value if x > -32 else np.float32(0)
