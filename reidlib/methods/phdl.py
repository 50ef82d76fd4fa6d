"""PHDL: a heterogeneous dictionary pair with a feature projection matrix (Zhu et al., AAAI 2017)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from reidlib.errors import ReidError, choose
from reidlib.methods.base import Grid, Matcher, require
from reidlib.methods.limits import require_room
from reidlib.methods.linalg import mean_distances, normalise_rows
from reidlib.methods.phdl_solver import (
    DIVERGED,
    TERMS,
    algorithm_1,
    default_lambda,
    ridge,
    smallest_safe_lambda,
)
from reidlib.methods.phdl_start import STARTS
from reidlib.methods.residual import explained_axes, residual_distances, with_residuals
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared

MAX_ATOMS = 5000  # and columns of W; neither is cut down to the size of the data
ALGORITHM_1 = {
    "residual": 0.0,
    "unit_codes": False,
    "start": "random",
    "dictionary_step": "admm",
    "max_iter": 20,
    "tol": 0.0,
}
UNREPAIRED = {"distance": "sum", "weighted_scatter": False, "allow_unbounded": True}
ILIDS_VID = {"n_atoms": 120, "n_components": 460, "alpha": 10.0, "beta": 0.8, "lam": 0.012, "eta": 0.12}
PRID_2011 = {"n_atoms": 180, "n_components": 380, "alpha": 12.0, "beta": 0.7, "lam": 0.01, "eta": 0.14}


class PHDL(Matcher):
    """Codes images and videos over two dictionaries, so that one person's codes lie close together.

    `PHDL.preset("published")` is the paper as printed, with its iLIDS-VID parameters. "repaired" is the same
    with an objective that has a minimum, and the mean distance. Neither has our additions.

    Parameters
    ----------
    n_atoms, n_components : int
        m, the size of each dictionary, and q1, the number of columns of W.
    alpha, beta, lam, eta : float
        The weights of Eq. 1. `lam=None` takes 0.1, or more where boundedness needs it.
    project : bool
        False leaves W out, which is the paper's PHDL-W.
    start : str
        The paper's "random" atoms, or atoms in the "span" of the samples, which ignore the features' axes.
    cycles : int or None
        Take this many evenly spaced cycles from every video, in place of all that it has.
    distance : str
        The "mean" over a video's cycles, or the printed "sum", which favours short videos.
    unit_codes : bool
        Scale each code to length 1 before comparing. Not in the paper.
    residual : float
        The weight of a second distance, between the parts of the samples that the training people do not
        explain. Not in the paper, and used only if the two sides share a descriptor (see `residual.py`).
    dictionary_step : str
        "descent" (three sweeps over the atoms), "exact" (sweeps to convergence), or "admm".
    weighted_scatter : bool
        False drops the 1 / n_i from P, as Eq. 12 is printed.
    allow_unbounded : bool
        Fit even where the objective has no minimum; `bounded_` then tells.
    max_iter, tol : int and float
        Stop once an iteration changes the objective by less than `tol` of its size.
    scaling : {"view", "pooled", "none"}
        See `Matcher`.
    random_state : int
        Of the start.

    Attributes
    ----------
    bounded_, converged_ : bool
        Whether the objective has a minimum, and whether the iterations settled.
    lam_, safe_lam_ : float
        The lambda in use, and the smallest that gives a minimum.

    Examples
    --------
    >>> from reidlib.data.simulator import simulate
    >>> from reidlib.evaluation import Experiment
    >>> train, test = Experiment(simulate(n_people=8)).trial(0)
    >>> PHDL(n_atoms=4).fit(*train).distances(*test).shape
    (4, 4)
    """

    heterogeneous, max_rows, pairwise = True, 4096, True
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "repaired": ALGORITHM_1,
        "published": ALGORITHM_1 | UNREPAIRED | ILIDS_VID,
        "published-prid2011": ALGORITHM_1 | UNREPAIRED | PRID_2011,
    }
    grid: ClassVar[Grid] = (  # the four weights that the paper cross-validates, one at a time
        {"alpha": (10.0, 1.0)},
        {"beta": (0.2, 3.2)},
        {"eta": (0.0,)},
        {"lam": (0.5,)},
    )

    def __init__(
        self,
        n_atoms: int = 120,
        *,
        n_components: int = 460,
        alpha: float = 10.0,
        beta: float = 0.8,
        lam: float | None = None,
        eta: float = 0.12,
        project: bool = True,
        start: str = "span",
        cycles: int | None = None,
        distance: str = "mean",
        unit_codes: bool = True,
        residual: float = 2.0,
        dictionary_step: str = "descent",
        weighted_scatter: bool = True,
        allow_unbounded: bool = False,
        max_iter: int = 100,
        tol: float = 0.05,
        scaling: str = "view",
        random_state: int = 0,
    ) -> None:
        self.n_atoms = n_atoms
        self.n_components = n_components
        self.alpha = alpha
        self.beta = beta
        self.lam = lam
        self.eta = eta
        self.project = project
        self.start = start
        self.cycles = cycles
        self.distance = distance
        self.unit_codes = unit_codes
        self.residual = residual
        self.dictionary_step = dictionary_step
        self.weighted_scatter = weighted_scatter
        self.allow_unbounded = allow_unbounded
        self.max_iter = max_iter
        self.tol = tol
        self.scaling = scaling
        self.random_state = random_state

    @property
    def projection_(self) -> np.ndarray:
        """W, (video dimensions, n_components). Its rank is at most n_atoms, so it is stored factored."""
        require(self.project, "PHDL-W has no projection; fit with project=True")
        return self.projection_left_ @ self.projection_right_

    @property
    def history_(self) -> pd.DataFrame:
        """The objective's weighted terms and their total, at the start and after each iteration."""
        table = pd.DataFrame(self.terms_, columns=list(TERMS)).rename_axis("iteration")
        return table.assign(total=self.terms_.sum(axis=1))

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        self._check_settings()
        gallery = self._cycles(gallery)
        samples = max(len(probe.items) + len(gallery), len(gallery.items))
        require_room(samples, samples)
        require_room(probe.width + gallery.width, self.n_atoms, "lower n_atoms", copies=2)
        self._settle_lambda(probe.row_people[:, None] == gallery.item_people, gallery.sizes)
        q1 = self.n_components if self.project else None
        start = STARTS[self.start](probe, gallery, self.n_atoms, q1, self.random_state)
        solver, self.terms_, self.converged_ = algorithm_1(
            start,
            step=self.dictionary_step,
            dimensions=(probe.width, q1 or gallery.width),
            max_iter=self.max_iter,
            tol=self.tol,
            alpha=self.alpha,
            beta=self.beta,
            lam=self.lam_,
            eta=self.eta,
            weighted_scatter=self.weighted_scatter,
        )
        cure = f"raise lam above {self.safe_lam_:.3g} or lower max_iter"
        self.n_iter_, self.admm_passes_ = len(self.terms_) - 1, np.array(solver.passes, int)
        require(not self.n_iter_ or abs(self.terms_[-1].sum()) < DIVERGED, f"PHDL diverged; {cure}")
        self.explained_ = explained_axes(probe, gallery) if self.residual else np.empty((0, 0))
        self.image_dictionary_ = start.image_span.lift(solver.D_I)
        if not self.project:
            self.video_dictionary_ = start.video_span.lift(solver.D_V)
        else:
            self.video_dictionary_ = solver.rotation @ solver.D_V
            first = solver.first_W
            self.projection_left_ = first.matrix() if first else start.video_span.lift(solver.projection())
            self.projection_right_ = solver.rotation.T

    def _cycles(self, videos: Samples) -> Samples:
        return videos if self.cycles is None else _evenly_spaced(videos, self.cycles)

    def _check_settings(self) -> None:
        choose("start", self.start, STARTS)
        require(self.cycles is None or self.cycles >= 1, f"cycles must be at least 1, not {self.cycles}")
        choose("distance", self.distance, dict.fromkeys(("mean", "sum")))
        choose("dictionary_step", self.dictionary_step, dict.fromkeys(("descent", "exact", "admm")))
        for name, size in (("n_atoms", self.n_atoms), ("n_components", self.n_components)):
            require(
                1 <= size <= MAX_ATOMS, f"{name} must be at least 1 and at most {MAX_ATOMS:,}, not {size}"
            )
        require(self.alpha >= 0 and self.beta > 0, "alpha must be at least 0, and beta above 0")
        require(0 <= self.eta <= 1, f"eta must lie between 0 and 1, not {self.eta}")
        require(self.lam is None or self.lam > 0, f"lam must be above 0, not {self.lam}")
        require(
            min(self.max_iter, self.tol, self.residual) >= 0, "max_iter, tol and residual must be at least 0"
        )

    def _settle_lambda(self, matched: np.ndarray, cycles: np.ndarray) -> None:
        self.safe_lam_ = smallest_safe_lambda(matched, cycles, self.beta, self.eta)
        self.lam_ = default_lambda(self.safe_lam_) if self.lam is None else self.lam
        self.bounded_ = self.lam_ >= self.safe_lam_
        if not (self.bounded_ or self.allow_unbounded):
            raise ReidError(
                f"PHDL's objective has no minimum on this data at lam={self.lam_:g}; use lam="
                f"{np.ceil(1e4 * self.safe_lam_) / 1e4:g} or more, or allow_unbounded=True to study it"
            )

    def _codes(self, probe: Samples, gallery: Samples) -> tuple[Samples, Samples]:
        D_I, D_V = self.image_dictionary_, self.video_dictionary_
        seen = self.projection_left_ @ (self.projection_right_ @ D_V) if self.project else D_V  # W D_V
        a = ridge(D_I, (probe.features @ D_I).T, self.lam_)  # Eq. 3
        g = ridge(D_V, (gallery.features @ seen).T, self.lam_)  # Eq. 4
        a, g = (normalise_rows(code.T) if self.unit_codes else code.T for code in (a, g))
        return probe.with_features(a), gallery.with_features(g)

    def _common_space(self, probe: Samples, gallery: Samples) -> tuple[Samples, ...]:
        sides = probe, self._cycles(gallery)
        return with_residuals(self._codes(*sides), sides, self.explained_, self.residual)

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        gallery = self._cycles(gallery)
        distances = mean_distances(*self._codes(probe, gallery))
        if self.explained_.size:
            distances += self.residual * residual_distances(probe, gallery, self.explained_)
        return distances * gallery.sizes if self.distance == "sum" else distances


@shared(kept=2)
def _evenly_spaced(videos: Samples, count: int) -> Samples:
    """So many of each video's cycles, evenly spaced. A video with fewer repeats some."""
    require_room(len(videos) * count, videos.width, "lower cycles", copies=1)
    places = ((np.arange(count) + 0.5) / count * videos.sizes[:, None]).astype(int)
    rows = np.argsort(videos.items, kind="stable")[
        (np.cumsum(videos.sizes) - videos.sizes)[:, None] + places
    ].ravel()
    return videos.take(rows)
