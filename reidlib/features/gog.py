"""GOG: Gaussians of Gaussians (Matsukawa et al., CVPR 2016), fused over four colour spaces."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from reidlib.features.base import Descriptor
from reidlib.jit import compiled

RIDGE = 0.001
ROOT_2 = 1.4142  # as the release writes it
BANDS, LANES = 8, 192  # the 64 x 24 patches are handled in bands of 8 rows; a strip is two bands
SRGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
D65 = np.array([0.95047, 1, 1.08883])

kernel = compiled(error_model="numpy", fastmath={"contract"})


@dataclass(frozen=True)
class GOG(Descriptor):
    """27,622 numbers: seven strips in each of RGB, Lab, HSV and normalised RG, a block for each space.

    A pixel has its height, four oriented gradients and its colour. A 5 x 5 patch is the Gaussian of its
    pixels, and a strip is the Gaussian of its patches. A matrix logarithm flattens each into a vector.
    The blocks are raw: the paper centres them on the training mean and scales them, as a method does here.
    """

    size = (128, 48)
    blocks = (7567, 7567, 7567, 4921)

    def _describe(self, images: np.ndarray) -> np.ndarray:
        return np.stack([_row(image) for image in images], dtype=np.float32)


def _row(image: np.ndarray) -> np.ndarray:
    rgb = np.moveaxis(image, 2, 0).astype(np.int32, order="C")
    shared, row = _height_and_gradients(rgb), []
    for colours in (rgb / 255, _lab(rgb), _hsv(rgb), rgb[:2] / np.maximum(rgb.sum(axis=0), 1)):
        planes = np.concatenate([shared, colours], dtype=np.float32).reshape(-1, 128 * 48)
        row.append(_strips(_patches(planes)).T.ravel())
    return np.concatenate(row)


def _height_and_gradients(rgb: np.ndarray) -> np.ndarray:
    """Five planes. The luma's gradient is shared linearly between the nearest two of four directions."""
    luma = (65481 * rgb[0] + 128553 * rgb[1] + 24966 * rgb[2] + 127500) // 255000
    luma = np.pad(luma, 1).astype(np.float32)
    gx, gy = luma[1:-1, 2:] - luma[1:-1, :-2], luma[:-2, 1:-1] - luma[2:, 1:-1]
    away = np.abs(np.arctan2(gx, gy) * (2 / np.pi) + 2 - np.arange(4, dtype=np.float32)[:, None, None])
    shares = np.maximum(1 - np.minimum(away, 4 - away), 0)
    height = np.broadcast_to(np.arange(1, 129)[:, None] / 128, (1, 128, 48))
    return np.concatenate([height, shares * np.sqrt(gx**2 + gy**2) / 235], dtype=np.float32)


def _lab(rgb: np.ndarray) -> np.ndarray:
    """L / 100, (a + 50) / 100 and (b + 50) / 100."""
    levels = np.arange(256) / 255
    linear = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)
    xyz = np.tensordot(SRGB_TO_XYZ / D65[:, None], linear.take(rgb), 1)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * (841 / 108) + 4 / 29)
    return np.stack([1.16 * y - 0.16, 5 * (x - y) + 0.5, 2 * (y - z) + 0.5])


def _hsv(rgb: np.ndarray) -> np.ndarray:
    """Hue, saturation and value in [0, 1]. Whole numbers decide on which side of red a hue falls."""
    (r, g, b), top = rgb, rgb.max(axis=0)
    chroma = top - rgb.min(axis=0)
    turn = np.where(top == r, g - b, np.where(top == g, b - r + 2 * chroma, r - g + 4 * chroma))
    return np.stack([turn / np.maximum(6 * chroma, 1) + (turn < 0), chroma / np.maximum(top, 1), top / 255])


@cache
def _members() -> tuple[np.ndarray, np.ndarray]:
    """Each patch's pixel numbers, and 1 where the pixel is inside the picture: both (bands, 25, lanes)."""
    band, dy, dx, row, column = np.indices((BANDS, 5, 5, 8, 24)).reshape(5, BANDS, 25, LANES)
    y, x = 16 * band + 2 * row + dy - 2, 2 * column + dx - 2
    inside = (y >= 0) & (y < 128) & (x >= 0) & (x < 48)
    return np.where(inside, 48 * y + x, 0).astype(np.uint32), inside.astype(np.float32)


def _patches(planes: np.ndarray) -> np.ndarray:
    """The flattened Gaussian of every patch: (bands, numbers, lanes)."""
    bands = zip(*_members(), strict=True)
    return np.stack([flatten_gaussians(*_moments(planes, pixels, inside)) for pixels, inside in bands])


def _strips(patches: np.ndarray) -> np.ndarray:
    """The flattened Gaussian of each strip's patches, of which central ones count most: (7, numbers)."""
    n = patches.shape[1]
    weights = np.tile(np.exp(-((np.arange(1, 25) - 12) ** 2) / 72), 8)
    weights /= weights.sum()
    points = np.ones((BANDS, n + 1, LANES))
    points[:, :n] = patches
    points *= np.sqrt(weights)
    moments = points @ points.transpose(0, 2, 1)
    P = (moments[:-1] + moments[1:]) / 2  # [[S + m m', m], [m', 1]]
    i = np.arange(n)
    P[:, i, i] += RIDGE * (P[:, i, i] - P[:, i, n] ** 2).sum(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(P)
    logs = np.log(values)
    logs -= logs.mean(axis=1, keepdims=True)  # scales P to determinant 1
    log_P = (vectors * logs[:, None]) @ vectors.transpose(0, 2, 1)
    i, j = np.triu_indices(n + 1)
    return log_P[:, i, j] * np.where(i == j, 1, ROOT_2)


@kernel
def _moments(planes: np.ndarray, pixels: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means (d, lanes) and the lower triangles of the regularised covariances (d, d, lanes) of a band."""
    d, lanes, counts = len(planes), pixels.shape[1], inside.sum(axis=0)
    points = np.empty((d, 25, lanes), np.float32)
    m, S = np.zeros((d, lanes), np.float32), np.zeros((d, d, lanes), np.float32)
    for i in range(d):
        for k in range(25):
            for lane in range(lanes):
                points[i, k, lane] = planes[i, pixels[k, lane]]
            _add_product(m[i], points[i, k], inside[k])
        m[i] /= counts
        for k in range(25):
            for lane in range(lanes):
                points[i, k, lane] = (points[i, k, lane] - m[i, lane]) * inside[k, lane]
    trace = np.zeros(lanes, np.float32)
    for i in range(d):
        for j in range(i + 1):
            for k in range(25):
                _add_product(S[i, j], points[i, k], points[j, k])
            for lane in range(lanes):
                S[i, j, lane] /= counts[lane] - np.float32(1)
        trace += S[i, i]
    for i in range(d):
        for lane in range(lanes):
            S[i, i, lane] += RIDGE * max(trace[lane], 0.01)
    return m, S


def flatten_gaussians(m: np.ndarray, S: np.ndarray) -> np.ndarray:
    """The upper triangle of log P for many Gaussians: P is [[S + m m', m], [m', 1]] at determinant 1.

    The last axis counts the Gaussians, so every inner loop does one step for all of them in vector registers.
    P is never formed. Its factor's columns are rotated until they are orthogonal, which makes them P's
    eigenvectors, and keeps even the smallest eigenvalues accurate in float32 (Demmel and Veselic, 1992).
    """
    columns = _factor(m, S)
    values = _orthogonalise(columns)
    logs = np.log(values)
    return _upper_triangle(columns, (logs - logs.mean(axis=0)) / values)


@kernel
def _factor(m: np.ndarray, S: np.ndarray) -> np.ndarray:
    """The columns of [[cholesky(S), m], [0, 1]], whose product with its transpose is P."""
    d, lanes = m.shape
    columns = np.zeros((d + 1, d + 1, lanes), np.float32)
    for j in range(d):
        for i in range(j, d):
            known = columns[j, i]
            for k in range(j):
                _add_product(known, columns[k, i], columns[k, j])
            for lane in range(lanes):
                rest = S[i, j, lane] - known[lane]
                known[lane] = np.sqrt(rest) if i == j else rest / columns[j, j, lane]
        for lane in range(lanes):
            columns[d, j, lane] = m[j, lane]
    columns[d, d] = 1
    return columns


@kernel
def _orthogonalise(columns: np.ndarray) -> np.ndarray:
    """One-sided Jacobi sweeps, in place, until no cosine exceeds 1e-4. Returns the squared lengths."""
    n, _, lanes = columns.shape
    squares, dots = np.empty((n, lanes), np.float32), np.empty(lanes, np.float32)
    cos, sin = np.empty_like(dots), np.empty_like(dots)
    for _ in range(30):
        rotated = False
        for p in range(n):
            _dots(squares[p], columns[p], columns[p])
        for p in range(n):
            for q in range(p + 1, n):
                _dots(dots, columns[p], columns[q])
                if _oblique(squares[p], squares[q], dots):
                    rotated = True
                    _angles(squares[p], squares[q], dots, cos, sin)
                    _rotate(columns[p], columns[q], cos, sin)
        if not rotated:
            break
    return squares


@kernel
def _oblique(a: np.ndarray, b: np.ndarray, dots: np.ndarray) -> bool:
    found = False
    for lane in range(len(dots)):
        found |= dots[lane] * dots[lane] > np.float32(1e-8) * a[lane] * b[lane]
    return found


@kernel
def _angles(a: np.ndarray, b: np.ndarray, dots: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> None:
    """The smaller rotation that makes two columns orthogonal. Updates their squared lengths, a and b."""
    for lane in range(len(dots)):
        gap, dot = (b[lane] - a[lane]) * np.float32(0.5), dots[lane]
        dot = dot if abs(dot) > np.float32(1e-15) else np.float32(0)  # its square would be subnormal
        tan = dot / np.copysign(abs(gap) + np.sqrt(gap * gap + dot * dot) + np.float32(1e-30), gap)
        c = np.float32(1) / np.sqrt(np.float32(1) + tan * tan)
        cos[lane], sin[lane] = c, c * tan
        a[lane] -= tan * dot
        b[lane] += tan * dot


@kernel
def _rotate(u: np.ndarray, v: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> None:
    for k in range(len(u)):
        for lane in range(len(cos)):
            x, y, c, s = u[k, lane], v[k, lane], cos[lane], sin[lane]
            u[k, lane], v[k, lane] = c * x - s * y, s * x + c * y


@kernel
def _upper_triangle(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sum of the columns' outer products, row by row, with root 2 off the diagonal."""
    n, _, lanes = columns.shape
    flat, at = np.zeros((n * (n + 1) // 2, lanes), np.float32), 0
    for i in range(n):
        for j in range(i, n):
            scale = np.float32(1 if i == j else ROOT_2)
            for k in range(n):
                for lane in range(lanes):
                    flat[at, lane] += scale * weights[k, lane] * columns[k, i, lane] * columns[k, j, lane]
            at += 1
    return flat


@kernel
def _dots(out: np.ndarray, u: np.ndarray, v: np.ndarray) -> None:
    out[:] = 0
    for k in range(len(u)):
        for lane in range(len(out)):
            out[lane] += u[k, lane] * v[k, lane]


@kernel
def _add_product(out: np.ndarray, u: np.ndarray, v: np.ndarray) -> None:
    for lane in range(len(out)):
        out[lane] += u[lane] * v[lane]
