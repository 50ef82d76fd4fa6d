"""What PHDL's codes and KVASL's embeddings cannot see, compared directly. Neither paper has this.

What they learn from n people lies in the span of those people, so a code says how a new person resembles
them and drops the rest. With few people the rest is most of the sample. Where both sides have the same
descriptor, that remainder can be compared as it is, and its errors are largely independent of the codes'.
"""

import numpy as np
from scipy.linalg import blas

from reidlib.methods.limits import require_room
from reidlib.methods.linalg import mean_distances, normalise_rows
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared

RIDGE = 1.0  # of the regression on the training samples, which have length 1
EVIDENCE = 4.0  # standard errors by which matched pairs must be more alike than mismatched ones


@shared()
def explained_axes(probe: Samples, gallery: Samples) -> np.ndarray:
    """U for which x U U^T is the ridge fit of x by the training items; empty if the sides are not comparable.

    The image's descriptors must open the video's. Equal widths do not prove that, so the data must agree.
    """
    if gallery.blocks[: len(probe.blocks)] == probe.blocks:
        T = normalise_rows(np.vstack([side.means()[:, : probe.width] for side in (probe, gallery)]))
        X, Y = np.split(T, [len(probe)])
        cosines, matched = X @ Y.T, probe.item_people[:, None] == gallery.item_people
        lead = cosines[matched].mean() - cosines[~matched].mean()
        if lead * np.sqrt(len(set(probe.item_people))) > EVIDENCE * cosines[~matched].std():
            return _ridge_axes(T)
    return np.empty((0, 0))


def _ridge_axes(T: np.ndarray) -> np.ndarray:
    """U U^T = T^T (T T^T + RIDGE I)^-1 T, by a Cholesky factor. It overwrites T."""
    require_room(min(T.shape), min(T.shape))
    if len(T) > T.shape[1]:
        T = np.asarray(np.linalg.qr(T, mode="r"))  # the same regression from fewer rows
    L = np.linalg.cholesky(T @ T.T + RIDGE * np.eye(len(T)))
    return blas.dtrsm(1, L.T, T.T, side=1, overwrite_b=True)  # T^T L^-T


@shared()
def residual_distances(probe: Samples, gallery: Samples, U: np.ndarray) -> np.ndarray:
    """Mean squared distances between the residuals of that fit, each scaled to length 1."""
    return mean_distances(_residuals(probe, U), _residuals(gallery, U))


def with_residuals(
    points: tuple[Samples, ...], sides: tuple[Samples, ...], U: np.ndarray, weight: float
) -> tuple[Samples, ...]:
    """Each side's `points` beside its residuals, which adds `weight` times `residual_distances`."""
    if not U.size:
        return points
    pairs = zip(points, sides, strict=True)
    return tuple(
        own.with_features(np.c_[own.features, weight**0.5 * _residuals(side, U).features])
        for own, side in pairs
    )


def _residuals(side: Samples, U: np.ndarray) -> Samples:
    X = side.features[:, : len(U)]
    fit = np.linalg.multi_dot([X, U, U.T])
    return side.with_features(normalise_rows(np.subtract(X, fit, out=fit)))
