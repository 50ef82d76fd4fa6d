"""KVASL: kernelized view adaptive subspace learning (Zhou et al., BMVC 2015)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import block_diag

from reidlib.errors import choose
from reidlib.methods.base import Grid, require
from reidlib.methods.folds import person_folds
from reidlib.methods.kernels import KernelMatcher, kernel_matrix, training_kernel
from reidlib.methods.kvasl_solver import CENTRINGS, LinearProblem, Problem
from reidlib.methods.linalg import any_span, mean_distances, normalise_rows
from reidlib.methods.residual import explained_axes, residual_distances
from reidlib.methods.room import require_room
from reidlib.methods.samples import Samples

MUS = (0.003, 0.001, 0.01, 0.0003, 0.03)  # the closed form's candidates, in order of preference
ON_L = "descent-L"
BLIND = {"shared": True, "centring": "pooled", "scaling": "pooled"}  # it never learns which camera is which
FOLDS = 3
NO_ADDITIONS: dict[str, Any] = {"unit_length": False, "residual": 0.0}
FEWEST_TO_VALIDATE = 8  # with fewer people, luck would choose; the first candidate stands


class KVASL(KernelMatcher):
    """Projects each camera's samples, through a kernel, into one space where a person's samples lie close.

    kernel, width: "linear", "rbf", "chi2" or "rbf-chi2". By default each view's training rows give its width.
    solver: "closed" fixes the scale and solves an eigenproblem. "descent" is Eq. 3, stopped early.
        "descent-L" is the linear model, descended on L_A and L_B themselves from the identity.
    shared: True gives both views one projection, which is the paper's baseline.
    centring: of the kernel, on each "view"'s mean, on their "pooled" mean, or "none".
    mu: the penalty on the projections. By default "closed" chooses it on held-out people; "descent" takes 0.
    lam: the weight of mismatched pairs in the descent. In the closed form it would only rescale `mu`.
    max_steps: the descent stops at or before this, wherever held-out people are matched best.
    steps: take exactly this many steps instead. For diagnosis: too many collapse the model.
    unit_length: scale each embedding to length 1 before Eq. 4 compares them. Not in the paper.
    residual: the weight of a second distance, between the parts of the samples that the training people do
        not explain. Not in the paper, and used only if the two sides share a descriptor (see `residual.py`).

    A fit leaves its choices in `mu_` and `steps_`. `KVASL.preset("published")` is the paper's descent and
    distance, and "published-linear" its linear model. "repaired" is the closed form with that distance.
    "blind" is the published descent with one projection and one mean for both cameras.
    """

    heterogeneous = True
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
        """Both sides in the learned space. Eq. 4 is the mean squared distance between their rows."""
        return self._embed(*self.scale(probe, gallery))

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        self._check(probe, gallery)
        people = np.intersect1d(probe.item_people, gallery.item_people)
        probe, gallery = (
            s if np.isin(s.item_people, people).all() else s.of(people) for s in (probe, gallery)
        )
        require_room(len(probe) + len(gallery), len(probe) + len(gallery), copies=8)
        self.probe_rows_, self.gallery_rows_ = probe.features, gallery.features
        groups = [self._anchors(0)] if self.shared else [probe.features, gallery.features]
        kernels, widths = zip(*(training_kernel(self.kernel, X, self.width) for X in groups), strict=True)
        self.widths_ = np.array([widths[0], widths[-1]])
        kernel = block_diag(*kernels)
        span = any_span(np.vstack([probe.features, gallery.features])) if self.solver == ON_L else None
        rows = np.empty((len(kernel), 0)) if span is None else span.coordinates
        problem = self._problem(rows, kernel, probe, gallery)

        def best(candidates: Sequence[Any], path: Callable[[Problem], Iterable[np.ndarray]]) -> Any:
            if len(candidates) == 1 or len(people) < FEWEST_TO_VALIDATE:
                return candidates[0]
            return candidates[_first_as_good(self._validate(rows, kernel, probe, gallery, path))]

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

    def _problem(self, rows: np.ndarray, kernel: np.ndarray, probe: Samples, gallery: Samples) -> Problem:
        labels = probe.row_people, gallery.row_people, self.shared, self.centring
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
    ) -> np.ndarray:
        """The reciprocal rank of each training probe (columns), held out from each Q of `path` (rows)."""
        scores: list[list[np.ndarray]] = []
        for (A, B), held in person_folds(probe, gallery, FOLDS):
            out = np.isin(np.r_[probe.row_people, gallery.row_people], held[0].item_people)
            fold = self._problem(rows[~out], kernel[np.ix_(~out, ~out)], A, B)
            columns, own = (np.split(M, [len(held[0].items)]) for M in (kernel[np.ix_(out, ~out)], rows[out]))
            scores.append([])
            for Q, offsets, kept in map(fold.embedding, path(fold)):
                points = (
                    columns[v] @ Q.T - offsets[v] + (kept[v] * own[v] if rows.size else 0) for v in (0, 1)
                )
                sides = map(self._place, held, points)
                scores[-1].append(_reciprocal_ranks(*sides))
        return np.hstack(scores)

    def _anchors(self, view: int) -> np.ndarray:
        """The training rows that a sample of view 0 (probe) or 1 (gallery) is compared with."""
        rows = self.probe_rows_, self.gallery_rows_
        return np.vstack(rows) if self.shared else rows[view]

    def _place(self, side: Samples, points: np.ndarray) -> Samples:
        return side.with_features(normalise_rows(points) if self.unit_length else points)

    def _embed(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        Qs = [self.Q_] * 2 if self.shared else np.hsplit(self.Q_, [len(self.probe_rows_)])

        def embed(view: int, side: Samples) -> Samples:
            k = kernel_matrix(self.kernel, side.features, self._anchors(view), self.widths_[view])
            own = self.kept_[view] * side.features if self.solver == ON_L else 0
            return self._place(side, k @ Qs[view].T - self.offsets_[view] + own)

        return embed(0, probe), embed(1, gallery)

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
