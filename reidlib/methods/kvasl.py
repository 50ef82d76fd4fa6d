"""KVASL: kernelized view adaptive subspace learning (Zhou et al., BMVC 2015)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from reidlib.errors import choose
from reidlib.methods.base import Grid, require
from reidlib.methods.cameras import camera_numbers, several_cameras
from reidlib.methods.folds import person_folds
from reidlib.methods.kernels import KernelMatcher, kernel_matrix, training_kernel
from reidlib.methods.kvasl_solver import CENTRINGS, LinearProblem, Problem
from reidlib.methods.limits import require_room
from reidlib.methods.linalg import any_span, mean_distances, normalise_rows
from reidlib.methods.residual import explained_axes, residual_distances, with_residuals
from reidlib.methods.samples import Samples

MUS = (0.003, 0.001, 0.01, 0.0003, 0.03)  # the closed form's candidates, in order of preference
ON_L = "descent-L"
BLIND = {"shared": True, "centring": "pooled", "scaling": "pooled"}  # it never learns which camera is which
FOLDS = 3
FEWEST_FOR_A_VIEW = 4  # people; a camera with fewer gets no projection of its own
NO_ADDITIONS: dict[str, Any] = {"unit_length": False, "residual": 0.0}
FEWEST_TO_VALIDATE = 8  # with fewer people, luck would choose; the first candidate stands


class KVASL(KernelMatcher):
    """Projects each camera's samples, through a kernel, into one space where a person's samples lie close.

    `KVASL.preset("published")` is the paper's descent and distance, and "published-linear" its linear model.
    "repaired" is the closed form with that distance. "blind" is the published descent with one projection and
    one mean for both cameras.

    Parameters
    ----------
    kernel, width : str and float or None
        "linear", "rbf", "chi2" or "rbf-chi2". By default each view's training rows give its width.
    solver : str
        "closed" fixes the scale and solves an eigenproblem. "descent" is Eq. 3, stopped early. "descent-L" is
        the linear model, descended on L_A and L_B themselves from the identity.
    shared : bool
        True gives both views one projection, which is the paper's baseline.
    centring : str
        Of the kernel, on each "view"'s mean, on their "pooled" mean, or "none".
    mu : float or None
        The penalty on the projections. By default "closed" chooses it on held-out people; "descent" takes 0.
    lam : float
        The weight of mismatched pairs in the descent. In the closed form it would only rescale `mu`.
    max_steps : int
        The descent stops at or before this, wherever held-out people are matched best.
    steps : int or None
        Take exactly this many steps instead. For diagnosis: too many collapse the model.
    unit_length : bool
        Scale each embedding to length 1 before Eq. 4 compares them. Not in the paper.
    residual : float
        The weight of a second distance, between the parts of the samples that the training people do not
        explain. Not in the paper, and used only if the two sides share a descriptor (see `residual.py`).
    scaling : {"view", "pooled", "none"}
        See `Matcher`.

    Attributes
    ----------
    mu_, steps_ : float and int
        The penalty and the number of steps in use.
    view_cameras_ : ndarray
        The cameras that have a projection, if the sides mixed cameras. Otherwise each side has one.

    Examples
    --------
    >>> from reidlib.data.simulator import simulate
    >>> from reidlib.evaluation import Experiment
    >>> train, _ = Experiment(simulate(n_people=8, n_cameras=3), cameras="all").trial(0)
    >>> KVASL().fit(*train).view_cameras_.tolist()
    ['1', '2', '3']
    """

    heterogeneous = True
    view_cameras_ = np.empty(0, str)
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "published": NO_ADDITIONS | {"solver": "descent"},
        "published-linear": NO_ADDITIONS | {"kernel": "linear", "solver": ON_L, "lam": 0.1},
        "blind": NO_ADDITIONS | {"solver": "descent"} | BLIND,
        "repaired": NO_ADDITIONS,
    }
    grid: ClassVar[Grid] = {"kernel": ("rbf", "linear", "rbf-chi2"), "solver": ("closed", "descent")}

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        solver: str = "closed",
        shared: bool = False,
        centring: str = "view",
        width: float | None = None,
        mu: float | None = None,
        lam: float = 0.001,
        max_steps: int = 1_000_000,
        steps: int | None = None,
        unit_length: bool = True,
        residual: float = 2.0,
        scaling: str = "view",
    ) -> None:
        self.kernel = kernel
        self.solver = solver
        self.shared = shared
        self.centring = centring
        self.width = width
        self.mu = mu
        self.lam = lam
        self.max_steps = max_steps
        self.steps = steps
        self.unit_length = unit_length
        self.residual = residual
        self.scaling = scaling

    def embed(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        """The `probe` and the `gallery` in the learned space.

        Eq. 4 is the mean squared distance between their rows.
        """
        return self._embed(*self.scale(probe, gallery))

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        self._check(probe, gallery)
        probe, gallery = self._find_views(probe, gallery)
        require_room(len(probe) + len(gallery), len(probe) + len(gallery), copies=8)
        self.probe_rows_, self.gallery_rows_ = probe.features, gallery.features
        groups = map(self._anchors, range(1 if self.shared else self._row_views.max() + 1))
        kernels, widths = zip(*(training_kernel(self.kernel, X, self.width) for X in groups), strict=True)
        self.widths_ = np.resize(widths, self._row_views.max() + 1)
        kernel, order = block_diag(*kernels), np.argsort(self._row_views, kind="stable")
        span = any_span(np.vstack([probe.features, gallery.features])) if self.solver == ON_L else None
        rows = np.empty((len(kernel), 0)) if span is None else span.coordinates[order]
        people, views = np.r_[probe.row_people, gallery.row_people][order], self._row_views[order]
        problem = self._problem(rows, kernel, people, views)

        def best(candidates: Sequence[Any], path: Callable[[Problem], Iterable[np.ndarray]]) -> Any:
            if (
                len(candidates) == 1
                or len(np.intersect1d(probe.item_people, gallery.item_people)) < FEWEST_TO_VALIDATE
            ):
                return candidates[0]
            scores = self._validate(rows, kernel, probe, gallery, path)
            return candidates[_first_as_good(np.hstack(scores)) if scores else 0]

        if self.solver == "closed":
            self.mu_ = best(MUS if self.mu is None else [self.mu], lambda fold: fold.solve(MUS))
            self.steps_, Q = 0, next(problem.solve([self.mu_]))
        else:
            self.mu_ = mu = self.mu or 0.0
            counts = problem.checkpoints(self.lam, mu, self.max_steps) if self.steps is None else [self.steps]
            self.steps_ = best(counts, lambda fold: fold.descend(self.lam, mu, counts))
            Q = next(problem.descend(self.lam, mu, [self.steps_]))
        self.Q_, self.offsets_, kept = problem.embedding(Q)
        if span is not None:
            self.Q_, self.offsets_, self.kept_ = span.lift(self.Q_), span.lift(self.offsets_.T).T, kept
        self.explained_ = explained_axes(probe, gallery) if self.residual else np.empty((0, 0))

    def _find_views(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        """The rows that can be paired. A view is a side, or a camera if the sides mix cameras."""
        if several_cameras(probe, gallery) and probe.blocks == gallery.blocks:
            people, cameras = (
                np.r_[probe.row_people, gallery.row_people],
                np.hstack([s.item_cameras[s.items] for s in (probe, gallery)]),
            )
            seen = pd.crosstab(people, cameras) > 0
            seen = seen.loc[:, seen[seen.sum(axis=1) > 1].sum() >= FEWEST_FOR_A_VIEW]
            seen = seen[seen.sum(axis=1) > 1]
            keep = np.split(np.isin(people, seen.index) & np.isin(cameras, seen.columns), [len(probe.items)])
            if seen.shape[1] > 1 and seen.sum().min() > 1 and all(map(np.any, keep)):
                probe, gallery, self.view_cameras_ = (
                    probe.take(keep[0]),
                    gallery.take(keep[1]),
                    np.array(seen.columns, str),
                )
                self.row_views_ = np.hstack(
                    [camera_numbers(side, self.view_cameras_) for side in (probe, gallery)]
                )
                return probe, gallery
        people = np.intersect1d(probe.item_people, gallery.item_people)
        probe, gallery = (
            s if np.isin(s.item_people, people).all() else s.of(people) for s in (probe, gallery)
        )
        return probe, gallery

    @property
    def _row_views(self) -> np.ndarray:
        """The view of each training row: the probe's, and then the gallery's."""
        return (
            self.row_views_
            if len(self.view_cameras_)
            else np.repeat([0, 1], [len(self.probe_rows_), len(self.gallery_rows_)])
        )

    def _problem(
        self, rows: np.ndarray, kernel: np.ndarray, people: np.ndarray, views: np.ndarray
    ) -> Problem:
        first, second, *further = (people[views == view] for view in range(views.max() + 1))
        labels = first, second, self.shared, self.centring, further
        return LinearProblem(rows, kernel, *labels) if self.solver == ON_L else Problem(kernel, *labels)

    def _check(self, probe: Samples, gallery: Samples) -> None:
        choose("solver", self.solver, dict.fromkeys(("closed", "descent", ON_L)))
        choose("centring", self.centring, CENTRINGS)
        require(self.shared or self.centring != "pooled", "centring='pooled' needs shared=True; set that too")
        require(
            self.solver != ON_L or (self.kernel == "linear" and probe.blocks == gallery.blocks),
            f"solver='{ON_L}' starts from the identity; give it kernel='linear' and one descriptor",
        )
        require(0 <= self.lam < 1, f"lam must be at least 0 and below 1, not {self.lam}")
        for name in ("mu", "max_steps", "steps", "residual"):
            require((value := getattr(self, name) or 0) >= 0, f"{name} must be at least 0, not {value}")
        require(self.steps is None or self.solver != "closed", "steps needs solver='descent'; set that too")
        require(
            not self.shared or probe.blocks == gallery.blocks,
            "shared=True needs the same descriptor on both sides; use one, or leave shared out",
        )

    def _validate(
        self,
        rows: np.ndarray,
        kernel: np.ndarray,
        probe: Samples,
        gallery: Samples,
        path: Callable[[Problem], Iterable[np.ndarray]],
    ) -> list[np.ndarray]:
        """For each fold, the reciprocal rank of its probes (columns) under each Q of `path` (rows)."""
        order, scores = np.argsort(self._row_views, kind="stable"), []
        people, views = np.r_[probe.row_people, gallery.row_people][order], self._row_views[order]
        for _, held in person_folds(probe, gallery, FOLDS):
            out = np.isin(people, held[0].item_people)
            if all(len(set(people[~out & (views == view)])) > 1 for view in set(views)):
                fold = self._problem(rows[~out], kernel[np.ix_(~out, ~out)], people[~out], views[~out])
                by_side = np.flatnonzero(out)[np.argsort(order[out])]
                columns, own, view, ranks = kernel[np.ix_(by_side, ~out)], rows[by_side], views[by_side], []
                for Q, offsets, kept in map(fold.embedding, path(fold)):
                    points = columns @ Q.T - offsets[view] + (kept[view, None] * own if rows.size else 0)
                    ranks.append(
                        _reciprocal_ranks(*map(self._place, held, np.split(points, [len(held[0].items)])))
                    )
                scores.append(np.array(ranks))
        return scores

    def _anchors(self, view: int) -> np.ndarray:
        """The training rows that a sample of one view is compared with."""
        rows, views = (self.probe_rows_, self.gallery_rows_), self._row_views
        if len(self.view_cameras_):
            return np.vstack(rows)[np.argsort(views, kind="stable") if self.shared else views == view]
        return np.vstack(rows) if self.shared else rows[view]

    def _place(self, side: Samples, points: np.ndarray) -> Samples:
        return side.with_features(normalise_rows(points) if self.unit_length else points)

    def _embed(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        sizes = np.bincount(self._row_views)
        Qs = [self.Q_] * len(sizes) if self.shared else np.hsplit(self.Q_, np.cumsum(sizes)[:-1])

        def project(view: int, X: np.ndarray) -> np.ndarray:
            k = kernel_matrix(self.kernel, X, self._anchors(view), self.widths_[view])
            return k @ Qs[view].T - self.offsets_[view] + (self.kept_[view] * X if self.solver == ON_L else 0)

        def by_camera(side: Samples) -> np.ndarray:
            """A camera that training did not see gets the mean of the projections."""
            views, points = (
                camera_numbers(side, self.view_cameras_),
                np.zeros((len(side.items), len(self.Q_))),
            )
            for view in range(len(sizes)):
                if (rows := np.isin(views, (view, -1))).any():
                    points[rows] += project(view, side.features[rows]) / np.where(
                        views[rows, None] < 0, len(sizes), 1
                    )
            return points

        if len(self.view_cameras_):
            return self._place(probe, by_camera(probe)), self._place(gallery, by_camera(gallery))
        return self._place(probe, project(0, probe.features)), self._place(
            gallery, project(1, gallery.features)
        )

    def _common_space(self, probe: Samples, gallery: Samples) -> tuple[Samples, ...]:
        return with_residuals(self._embed(probe, gallery), (probe, gallery), self.explained_, self.residual)

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        distances = mean_distances(*self._embed(probe, gallery))  # Eq. 4
        if self.explained_.size:
            distances += self.residual * residual_distances(probe, gallery, self.explained_)
        return distances


def _reciprocal_ranks(probe: Samples, gallery: Samples) -> np.ndarray:
    """1 / the rank of each probe's nearest true match. A tie counts against it."""
    distances, same = mean_distances(probe, gallery), probe.item_people[:, None] == gallery.item_people
    nearest = np.where(same, distances, np.inf).min(axis=1, keepdims=True)
    return 1 / (1 + np.sum(~same & (distances <= nearest), axis=1))


def _first_as_good(scores: np.ndarray) -> int:
    """The first row whose mean is within one standard error of the best row's, pairing the columns."""
    gaps = scores[scores.mean(axis=1).round(12).argmax()] - scores
    return int(np.argmax(gaps.mean(axis=1) <= gaps.std(axis=1) / np.sqrt(scores.shape[1]) + 1e-12))
