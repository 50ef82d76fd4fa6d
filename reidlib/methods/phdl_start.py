"""Where PHDL's Algorithm 1 starts: Eq. 2 for W, and random atoms of length 1. Samples are columns.

No update leaves the span of the samples and the first atoms, so a start also gives coordinates for it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from reidlib.methods.limits import require_room
from reidlib.methods.linalg import (
    Span,
    TriangularSpan,
    WholeSpace,
    any_span,
    canonical_signs,
    normalise_rows,
)
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared

Coordinates = Span | TriangularSpan | WholeSpace


class FirstProjection(NamedTuple):
    """W of Eq. 2. It has so many orthonormal `columns`; any others see no data, and are zero."""

    columns: int
    matrix: Callable[[], np.ndarray]  # in feature space, which only a fit of no iterations asks for


@dataclass(frozen=True, eq=False)
class Start:
    """The samples and atoms in their spans' coordinates, and Z = W^T Y. PHDL-W has no W, and Z = Y."""

    image_span: Coordinates
    video_span: Coordinates
    images: Samples
    videos: Samples
    D_I: np.ndarray
    D_V: np.ndarray
    Z: np.ndarray
    W: FirstProjection | None


@shared()
def random_start(probe: Samples, gallery: Samples, m: int, q1: int | None, seed: int) -> Start:
    """The paper's: atoms drawn in feature space, and a W drawn from all that solve Eq. 2."""
    require_room(gallery.width, q1 or 0, "lower n_components", copies=1)
    D_I, D_V, G, gram = _draws(probe.width, gallery.width, m, q1, seed)
    image_span, images, D_I = _with_atoms(probe, D_I)
    if q1 is None:
        video_span, videos, D_V = _with_atoms(gallery, D_V)
        return Start(image_span, video_span, images, videos, D_I, D_V, videos.features.T, None)
    video_span, videos = _in_span(gallery, any_span)
    assert not isinstance(video_span, Span)
    columns = G.shape[1]
    V = _varying_axes(videos, gallery.width - columns)
    seen = gallery.features @ G
    along = V.T @ video_span.lower(G, seen)
    R = np.linalg.cholesky(gram - along.T @ along)  # W is G without those directions, made orthonormal

    def orthonormal(rows: np.ndarray) -> np.ndarray:
        return np.pad(solve_triangular(R, rows, lower=True), ((0, q1 - columns), (0, 0)))

    Z = orthonormal((seen - videos.features @ (V @ along)).T)
    W = FirstProjection(columns, lambda: orthonormal((G - video_span.lift(V @ along)).T).T)
    return Start(image_span, video_span, images, videos, D_I, D_V, Z, W)


@shared()
def span_start(probe: Samples, gallery: Samples, m: int, q1: int | None, seed: int) -> Start:
    """A start that does not depend on the features' axes: atoms drawn on the samples' principal axes.

    Where Eq. 2 ties, it stays in the span of the cycles, and takes most energy first.
    """
    (image_span, images), (video_span, videos) = (
        _in_span(probe, Span),
        _in_span(gallery, any_span if q1 else Span),
    )
    Z, W = videos.features.T, None
    if q1 is not None:
        axes = _steady_axes(videos)[:, :q1]
        columns, axes = axes.shape[1], axes * canonical_signs(videos.features @ axes)
        axes = np.pad(axes, ((0, 0), (0, q1 - columns)))
        Z, W = axes.T @ Z, FirstProjection(columns, lambda: video_span.lift(axes))
    rng = np.random.default_rng(seed)
    D_I, D_V = (normalise_rows(rng.normal(size=(m, height))).T for height in (images.width, len(Z)))
    return Start(image_span, video_span, images, videos, D_I, D_V, Z, W)


STARTS = {"random": random_start, "span": span_start}


@lru_cache(4)
def _draws(p: int, q: int, m: int, q1: int | None, seed: int) -> tuple[np.ndarray, ...]:
    """Both dictionaries, then the Gaussian G from which W comes, and G^T G. All splits draw the same."""
    rng = np.random.default_rng(seed)
    D_I, D_V = (normalise_rows(rng.normal(size=(height, m)).T).T for height in (p, q1 or q))
    G = rng.normal(size=(q, min(q, q1 or 0)))
    return D_I, D_V, G, G.T @ G


@shared(kept=2)
def _in_span(side: Samples, kind: Callable[[np.ndarray], Coordinates]) -> tuple[Coordinates, Samples]:
    span = kind(side.features)
    return span, side.with_features(span.coordinates)


def _with_atoms(side: Samples, D: np.ndarray) -> tuple[Coordinates, Samples, np.ndarray]:
    """The span of the samples and the atoms together, and both in it. Rows of one length keep it exact."""
    length = np.linalg.norm(side.features, axis=1).max()
    span = any_span(np.vstack([side.features, length * D.T]))
    rows, atoms = np.split(span.coordinates, [len(side.items)])
    return span, side.with_features(rows), atoms.T / length


@shared()
def _varying_axes(videos: Samples, most: int) -> np.ndarray:
    """An orthonormal basis for the directions in which videos vary, cut to the `most` that vary most."""
    P = scatter(videos, True)
    factor, pivots, rank, _ = lapack.dpstrf(P, tol=_rounding(videos), lower=True)
    if not 0 < rank <= most:
        values, V = np.linalg.eigh(P)
        return V[:, values > _rounding(videos)][:, ::-1][:, :most]
    return np.linalg.qr(np.tril(factor[:, :rank])[np.argsort(pivots)])[0]


@shared()
def _steady_axes(videos: Samples) -> np.ndarray:
    Y = videos.features.T
    values, V = np.linalg.eigh(scatter(videos, True))
    flat = values <= (rounding := _rounding(videos))
    seen = V[:, flat].T @ Y
    energies, axes = np.linalg.eigh(seen @ seen.T)
    return np.hstack([V[:, flat] @ axes[:, energies > rounding][:, ::-1], V[:, ~flat]])


def _rounding(videos: Samples) -> float:
    return 1e-12 * float(np.linalg.norm(videos.features)) ** 2


@shared(kept=2)
def scatter(videos: Samples, weighted: bool) -> np.ndarray:
    """P: the scatter of each video's cycles about their mean, with or without the 1 / n_i."""
    spread = deviations(videos, videos.features.T)
    if weighted:
        spread /= np.sqrt(videos.sizes[videos.items])
    return spread @ spread.T


def deviations(videos: Samples, S: np.ndarray) -> np.ndarray:
    """Each cycle's column of S, minus the mean of its video's."""
    return S - (videos.averager @ S.T).T[:, videos.items]
